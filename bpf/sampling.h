/* Choosing the events that get a stack. */
#pragma once

#include "maps.h"

/* Returns the interval that the event was picked at, or 0. */
static __always_inline int draw_sample(struct sampler *sampler, __u64 size)
{
	__u64 draw = bpf_get_prandom_u32(), interval;

	interval = sampler__count(sampler, size);
	if (sampler->max_parts && (draw * interval >> 32) < size) {
		__u64 backoff =
			sampler__backoff(bpf_ringbuf_query(&sample_ring, BPF_RB_RING_SIZE),
					 bpf_ringbuf_query(&sample_ring, BPF_RB_AVAIL_DATA));

		backoff = backoff > sampler->backoff ? backoff : sampler->backoff;
		/* Spare samples too must give way. */
		if (backoff > 1)
			interval = sampler->interval * backoff;
		interval = interval < MAX_INTERVAL ? interval : MAX_INTERVAL;
	}
	return (draw * interval >> 32) < size ? (int)interval : 0;
}
