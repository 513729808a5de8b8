/*
 * Counting requests at an allocator's entry points.
 *
 * One entry point often calls another, or jumps to it, and the request must count once. A return
 * probe would tell, but it rewrites the target's stack. So each thread remembers its last request,
 * and a hit is the same request if it asks for the same size from within that call.
 */
#pragma once

#include "lanes.h"
#include "maps.h"
#include "samples.h"

/* How much stack an allocator may use between two of its entry points. */
#define MAX_INNER_FRAMES 1024

static __always_inline __u64 read_operand(const struct hit *hit, const struct operand *operand,
					  __u64 otherwise)
{
	__u64 reg = operand->reg;
	__u64 value;

	if (operand->kind == OPERAND_CONSTANT)
		return operand->value;
	if (operand->kind == OPERAND_NONE || reg >= REGISTER_COUNT)
		return otherwise;
	value = hit->sample.registers[reg];
	if (operand->kind == OPERAND_MEMORY)
		value = read_word(value + operand->value);
	return value & ~0ULL >> ((64 - operand->size * 8) & 63);
}

static __always_inline __u64 digest_preserved(const __u64 *registers)
{
	return registers[DWARF_RBX] * 3 + registers[DWARF_RBP] * 0x9e3779b1 +
	       registers[DWARF_R12] * 0x7feb352d + registers[DWARF_R13] * 0x346ca68b +
	       registers[DWARF_R14] * 0x2c1b3c6d + registers[DWARF_R15] * 0x297a2d39;
}

static __always_inline bool is_passed_on(const struct hit *hit, const struct last_request *now)
{
	const struct last_request *last = &hit->thread->request;

	if (now->channel != last->channel || now->entry == last->entry || now->size < last->size ||
	    (now->size > last->size && !(last->flags & SITE_ROUNDS_UP)))
		return false;
	/* A jump leaves everything as the caller set it up. */
	if (now->frame == last->frame)
		return now->return_address == last->return_address &&
		       now->preserved == last->preserved && now->entry != last->inner_entry;
	/* A call comes from the allocator's own code, with the first return address still above. */
	return last->frame - now->frame < MAX_INNER_FRAMES &&
	       now->return_address > hit->channel->code_start &&
	       now->return_address <= hit->channel->code_end &&
	       read_word(last->frame) == last->return_address;
}

static __always_inline bool is_new_request(struct hit *hit, __u64 size)
{
	struct last_request now = {
		.frame = frame_of(hit),
		.preserved = digest_preserved(hit->sample.registers),
		.size = size,
		.channel = hit->sample.header.channel,
		.entry = hit->site->index,
		.inner_entry = hit->site->index,
		.flags = hit->site->flags,
	};

	if (hit->site->flags & SITE_IN_BODY)
		return true;
	now.return_address = read_word(now.frame);
	if (is_passed_on(hit, &now)) {
		hit->thread->request.inner_entry = now.entry;
		return false;
	}
	hit->thread->request = now;
	return true;
}

static __always_inline void sample_request(struct hit *hit, __u64 size)
{
	struct channel *channel = hit->channel;
	__u64 weight = size ?: 1; /* or empty blocks would never be seen */
	__u64 interval = pick(&channel->sampler, weight);

	if (!interval)
		return;
	hit->sample.size = size;
	hit->sample.interval = interval;
	if (send_sample(hit, EVENT_ALLOC_SAMPLE) || hit->sample.window)
		return;
	add(&channel->lost_bytes, weight < interval ? interval : size);
	add(&channel->lost_objects, weight < interval ? interval / weight : 1);
}

/* `lane` is NULL outside a burst. */
static __always_inline void count_request(struct hit *hit, struct lane *lane)
{
	const struct site_spec *site = hit->site;
	struct channel *channel = hit->channel;
	__u64 size = read_operand(hit, &site->size, 0);
	__u64 count = read_operand(hit, &site->count, 1);

	channel->last_entry = site->index;
	channel->entry_seen[site->index % MAX_ENTRY_POINTS] = true;
	if (!count)
		size = 0;
	else
		size = size > hit->control->max_request / count ? ~0ULL : size * count;
	if ((!size && read_operand(hit, &site->resized, 0)) || !is_new_request(hit, size))
		return;
	if (size == ~0ULL) {
		add(&channel->impossible, 1);
		return;
	}
	if (!lane) {
		add(&channel->bytes, size);
		add(&channel->objects, 1);
	} else if (size < LARGE_BLOCK) {
		add(&lane->tally.bytes, size);
		add(&lane->tally.objects, 1);
	}
	sample_request(hit, size);
}

static __always_inline void on_allocator(struct hit *hit)
{
	struct lane *lane = NULL;

	hit->sample.window = hit->channel->window;
	if (hit->sample.window) {
		hit->sample.cpu = bpf_get_smp_processor_id();
		lane = array_at(&lanes, hit->sample.cpu);
		if (!lane)
			return;
		lane_enter(hit, lane);
	}
	if (hit->site->action == ACTION_ALLOC)
		count_request(hit, lane);
	if (lane)
		lane_leave(lane);
}
