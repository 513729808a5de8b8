/*
 * Following blocks until they are freed. These events share the samples' ring, whose order is then
 * that of cause and effect: a block is reported after it exists, and its end before it is reused.
 */
#pragma once

#include "maps.h"
#include "returns.h"

static __always_inline void send_block_of(struct hit *hit, __u32 channel, enum event_type type,
					  __u64 address)
{
	struct block_event event = {
		.header = hit->header,
		.address = address,
		.tid = hit->thread->tid,
	};

	event.header.type = type;
	event.header.channel = channel;
	if (bpf_ringbuf_output(&sample_ring, &event, sizeof(event), wakeup_flags(&sample_ring)))
		add(&hit->channel->lost_frees, 1);
}

static __always_inline void send_block(struct hit *hit, enum event_type type, __u64 address)
{
	send_block_of(hit, hit->header.channel, type, address);
}

static __always_inline void on_free(struct hit *hit)
{
	__u64 block = hit->reading->operands[OPERAND_OLD_BLOCK];

	if (!hit->channel->follows_blocks)
		return;
	if (!(hit->spec->flags & PROBE_IN_BODY))
		add(&hit->channel->entry_free_ns, hit->spec->flags & PROBE_STEPPED
							  ? hit->control->stepped_trap_ns
							  : hit->control->trap_ns);
	if (hit->spec->flags & PROBE_RESIZES)
		send_block(hit, block ? EVENT_RESIZE : EVENT_RESULT, block);
	else if (block)
		send_block(hit, EVENT_FREE, block);
}

/* Before a new request. The last may have thrown, or have left by a jump to code with no probes. */
static __always_inline void abandon_return(struct hit *hit)
{
	const struct last_request *request = &hit->thread->request;

	if (request->awaits_return && request->reports_return)
		send_block_of(hit, request->channel, EVENT_RESULT, BLOCK_UNSEEN);
}

/* At an entry point whose exits are probed. */
static __always_inline void await_return(struct hit *hit, bool is_sampled)
{
	struct last_request *request = &hit->thread->request;
	__u64 old_block = hit->reading->operands[OPERAND_OLD_BLOCK];

	request->awaits_return = true;
	request->result_at = hit->reading->operands[OPERAND_RESULT];
	request->reports_return = is_sampled || old_block;
	if (old_block)
		send_block(hit, EVENT_RESIZE, old_block);
}

static __always_inline void on_return(struct hit *hit)
{
	struct last_request *request = &hit->thread->request;
	__u64 result = hit->reading->operands[OPERAND_RESULT];

	if (!request->awaits_return || request->channel != hit->header.channel ||
	    !is_exit_of(hit, request->frame, request->return_address))
		return;
	request->awaits_return = false;
	request->channel = 0;
	/* posix_memalign() returns an error number, and stores the block. */
	if (request->result_at)
		result = (__u32)result ? 0 : read_word(request->result_at);
	if (request->reports_return)
		send_block(hit, EVENT_RESULT, result);
}
