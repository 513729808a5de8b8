/*
 * Counting requests at an allocator's entry points.
 *
 * One entry point often calls another, or jumps to it, and the request must count once. A return
 * probe would tell, but it rewrites the target's stack. So each thread remembers its last request,
 * and a hit is the same request if it asks for the same size from within that call.
 */
#pragma once

#include "blocks.h"
#include "burst_clock.h"
#include "maps.h"
#include "samples.h"

/* How much stack an allocator may use between two of its entry points. */
#define MAX_INNER_FRAMES 1024

static __always_inline bool is_passed_on(const struct hit *hit, const struct last_request *now)
{
	const struct last_request *last = &hit->thread->request;

	if (now->channel != last->channel || now->entry == last->entry || now->size < last->size ||
	    (now->size > last->size && !(last->flags & PROBE_ROUNDS_UP)))
		return false;
	/* A jump leaves everything as the caller set it up. */
	if (now->frame == last->frame)
		return now->return_address == last->return_address &&
		       now->preserved == last->preserved && now->entry != last->inner_entry;
	/* A call comes from the allocator's own code, with the first return address still above. */
	return last->frame - now->frame < MAX_INNER_FRAMES &&
	       now->return_address > hit->channel->code_start &&
	       now->return_address <= hit->channel->code_end &&
	       is_within_call(last->frame, last->return_address, now->frame);
}

static __always_inline bool is_new_request(struct hit *hit, __u64 size)
{
	struct last_request *now = &hit->thread->new_request;

	*now = (struct last_request){
		.frame = frame_of(hit),
		.preserved = digest_preserved(hit->reading->registers),
		.size = size,
		.channel = hit->header.channel,
		.entry = hit->spec->index,
		.inner_entry = hit->spec->index,
		.flags = hit->spec->flags,
	};
	if (hit->spec->flags & PROBE_IN_BODY)
		return true;
	now->return_address = return_address_at(hit->reading);
	if (is_passed_on(hit, now)) {
		hit->thread->request.inner_entry = now->entry;
		return false;
	}
	abandon_return(hit);
	hit->thread->request = *now;
	return true;
}

/* `weight` is the bytes that it stands for; `cpu` is NULL outside a burst. True if sampled. */
static __always_inline bool count_block(struct hit *hit, struct burst_cpu *cpu, __u64 size,
					__u64 weight)
{
	struct sample_event *sample = &hit->thread->sample;
	struct channel *channel = hit->channel;
	__u64 objects = size && weight > size ? weight / size : 1;
	__u64 nonzero_weight = weight ?: 1; /* or empty blocks would never be seen */
	__u64 interval;

	if (!cpu) {
		add(&channel->bytes, weight);
		add(&channel->objects, objects);
	} else if (size < LARGE_BLOCK) {
		add(&cpu->tally.bytes, weight);
		add(&cpu->tally.objects, objects);
	}
	interval = pick(&channel->sampler, nonzero_weight);
	if (!interval)
		return false;
	sample->size = size;
	sample->weight = weight;
	sample->interval = interval;
	if (hit->spec->flags & PROBE_WEIGHTED)
		sample->block = hit->reading->operands[OPERAND_RESULT];
	else
		sample->block = hit->spec->flags & PROBE_RETURNS ? BLOCK_TO_COME : 0;
	if (send_sample(hit, EVENT_ALLOC_SAMPLE))
		return true;
	if (cpu)
		return false;
	add(&channel->lost_bytes, nonzero_weight < interval ? interval : weight);
	add(&channel->lost_objects,
	    nonzero_weight < interval ? objects * interval / nonzero_weight : objects);
	return false;
}

/* Fills in `found`, as a reader would. */
static __always_inline void read_request(struct hit *hit)
{
	const __u64 *operands = hit->reading->operands;
	__u64 count = hit->spec->operands[OPERAND_COUNT].kind ? operands[OPERAND_COUNT] : 1;
	struct found_values *found = &hit->reading->found;
	__u64 size = 0;

	if (hit->spec->flags & PROBE_WEIGHTED) {
		found->size = operands[OPERAND_SIZE];
		found->weight = count;
		return;
	}
	if (count)
		size = operands[OPERAND_SIZE] > hit->control->max_request / count
			       ? ~0ULL
			       : operands[OPERAND_SIZE] * count;
	found->size = found->weight = size;
	if (!size && operands[OPERAND_OLD_BLOCK]) {
		on_free(hit);
		found->flags |= FOUND_NOTHING;
	} else if (!is_new_request(hit, size)) {
		found->flags |= FOUND_NOTHING;
	}
}

static __always_inline void on_request(struct hit *hit, struct burst_cpu *cpu)
{
	const struct found_values *found = &hit->reading->found;
	struct channel *channel = hit->channel;
	bool is_sampled = false;

	channel->last_entry = hit->spec->index;
	channel->entry_seen[hit->spec->index % MAX_ENTRY_POINTS] = true;
	if (!hit->spec->id)
		read_request(hit);
	if (found->flags & FOUND_NOTHING)
		return;
	if (found->size > hit->control->max_request)
		add(&channel->impossible, 1);
	else
		is_sampled = count_block(hit, cpu, found->size, found->weight);
	if (hit->spec->flags & PROBE_RETURNS)
		await_return(hit, is_sampled);
}

static __always_inline void on_allocator(struct hit *hit)
{
	struct burst_cpu *cpu = NULL;

	if (hit->window) {
		cpu = array_at(&burst_cpus, bpf_get_smp_processor_id());
		if (!cpu)
			return;
		burst_cpu_enter(hit, cpu);
	}
	if (hit->spec->action == ACTION_ALLOC)
		on_request(hit, cpu);
	if (cpu)
		burst_cpu_leave(cpu);
}
