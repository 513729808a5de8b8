/*
 * The handler: the program that works out what a hit means, and sends its events.
 *
 * It is built once for each runtime, around that runtime's reader, and is loaded when the runtime
 * is met. All the builds share their maps. The attached programs reach one by a tail call, so a
 * channel changes its reader by a number: malloc's probes stay in place when an interpreter turns
 * up.
 *
 * A file of runtime/ includes this last, once it has defined READER.
 */
#pragma once

#include "allocs.h"
#include "pauses.h"

/* Global, so that it is verified once. */
__noinline int read_operands(struct reading *reading, const struct probe_spec *spec)
{
	for (int i = 0; reading && spec && i < MAX_OPERANDS; i++) {
		const struct operand *operand = &spec->operands[i];
		__u64 reg = operand->reg;
		__u64 value = (__u64)(__s64)operand->value;

		if (operand->kind >= OPERAND_REGISTER && reg < REGISTER_COUNT)
			value += reading->registers[reg];
		if (operand->kind == OPERAND_MEMORY)
			value = read_word(value);
		reading->operands[i] = value & ~0ULL >> ((64 - operand->size * 8) & 63);
	}
	return 0;
}

static __always_inline bool take_hit(struct hit *hit)
{
	struct thread *thread = bpf_task_storage_get(&threads, bpf_get_current_task_btf(), NULL, 0);

	if (!thread)
		return false;
	*hit = (struct hit){
		.thread = thread,
		.control = array_at(&controls, 0),
		.channel = array_at(&channels, CHANNEL_INDEX(thread->header.channel)),
		.spec = &thread->spec,
		.reading = &thread->reading,
		.header = thread->header,
		.window = thread->reading.in_burst,
	};
	__builtin_memset(&thread->reading.found, 0, sizeof(thread->reading.found));
	return hit->control && hit->channel;
}

static __always_inline void consult_reader(struct hit *hit)
{
	const struct found_values *found = &hit->reading->found;
	struct channel *channel = hit->channel;
	__u64 kind;

	call_reader(hit->thread, channel, hit->spec->id);
	kind = (found->flags & FOUND_KIND ? found->kind : hit->spec->index) % MAX_PAUSE_KINDS;
	add(&channel->nonsense, found->flags / FOUND_NONSENSE & 1);
	add(&channel->allocated, found->allocated);
	add(&channel->copied[kind], found->copied);
	channel->knows_allocated |= found->flags / FOUND_ALLOCATED & 1;
	channel->knows_copied[kind] |= found->flags / FOUND_COPIED & 1;
}

static __always_inline void on_collector(struct hit *hit)
{
	switch (hit->spec->action) {
	case ACTION_PAUSE_BEGIN:
	case ACTION_PAUSE_CALL:
		begin_pause(hit);
		break;
	case ACTION_PAUSE_STOPPED:
		note_stopped(hit);
		break;
	case ACTION_PAUSE_END:
	case ACTION_PAUSE_RETURN:
		end_pause(hit);
		break;
	default:
		break;
	}
}

SEC("uprobe")
int handle_probe(void *context __attribute__((unused)))
{
	struct hit hit;

	if (!take_hit(&hit))
		return 0;
	read_operands(hit.reading, hit.spec);
	if (hit.spec->id)
		consult_reader(&hit);
	if (hit.spec->action == ACTION_ALLOC || hit.spec->action == ACTION_ECHO)
		on_allocator(&hit);
	else if (hit.spec->action == ACTION_ALLOC_RETURN)
		on_return(&hit);
	else if (hit.spec->action == ACTION_FREE)
		on_free(&hit);
	else if (!(hit.reading->found.flags & FOUND_NOTHING))
		on_collector(&hit);
	return 0;
}

/* For a page that faults.bpf.c has counted, and has picked for a sample. */
SEC("raw_tp")
int handle_page(void *context __attribute__((unused)))
{
	struct hit hit;
	__u64 size, interval;

	if (!take_hit(&hit) || send_sample(&hit, EVENT_FAULT_SAMPLE))
		return 0;
	size = hit.thread->sample.size;
	interval = hit.thread->sample.interval;
	add(&hit.channel->lost_bytes, size < interval ? interval : size);
	add(&hit.channel->lost_objects, size < interval ? interval / size : 1);
	return 0;
}
