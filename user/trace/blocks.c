#include "trace/blocks.h"

/* With its index, about 80 MiB. */
#define MAX_BLOCKS 1500000
#define MAX_CALLS 65536

struct call {
	bool is_sampled;
	struct live_block block;
	/*
	 * The old block is out of the index meanwhile, since another thread may be given its
	 * place.
	 */
	uint64_t old_address;
	uint32_t old_record;
};

struct blocks *blocks__new(struct blocks *first)
{
	struct blocks *blocks = xcalloc(1, sizeof(*blocks));

	blocks->first = first ?: blocks;
	blocks->tracker = first ? first->tracker : live_tracker__new();
	return blocks;
}

void blocks__free(struct blocks *blocks)
{
	if (!blocks)
		return;
	hashmap_for_each(entry, &blocks->calls)
		free(entry->pointer);
	hashmap__clear(&blocks->calls);
	hashmap__clear(&blocks->by_address);
	vec_free(&blocks->records);
	vec_free(&blocks->spare_records);
	if (blocks->first == blocks)
		live_tracker__free(blocks->tracker);
	free(blocks);
}

static bool detach(struct blocks *blocks, uint64_t address, uint32_t *record)
{
	const struct hashmap_entry *entry = hashmap__find(&blocks->by_address, address);

	if (!entry)
		return false;
	*record = (uint32_t)entry->value;
	hashmap__remove(&blocks->by_address, address);
	return true;
}

static void release(struct blocks *blocks, uint32_t record, uint64_t time_ns)
{
	live_tracker__remove(blocks->tracker, &blocks->records.items[record], time_ns);
	vec_push(&blocks->spare_records, record);
}

static bool end_block(struct blocks *blocks, uint64_t address, uint64_t time_ns)
{
	uint32_t record;
	bool found = detach(blocks, address, &record);

	if (found)
		release(blocks, record, time_ns);
	return found;
}

static void begin_block(struct blocks *blocks, uint64_t address, struct live_block block)
{
	uint32_t record = (uint32_t)blocks->records.count;

	blocks->missed_frees += end_block(blocks, address, block.born_ns);
	if (blocks->spare_records.count) {
		record = blocks->spare_records.items[--blocks->spare_records.count];
	} else if (record < MAX_BLOCKS) {
		vec_push(&blocks->records, block);
	} else {
		blocks->unfollowed_bytes += block.bytes;
		return;
	}
	live_tracker__add(blocks->tracker, &block);
	blocks->records.items[record] = block;
	hashmap__insert(&blocks->by_address, address)->value = record;
}

/* NULL if too many threads are in calls whose returns were never seen. */
static struct call *call_of(struct blocks *blocks, int tid)
{
	struct call *call = hashmap__pointer(&blocks->calls, (uint64_t)tid);

	if (!call && blocks->calls.count < MAX_CALLS) {
		call = xcalloc(1, sizeof(*call));
		hashmap__insert(&blocks->calls, (uint64_t)tid)->pointer = call;
	}
	return call;
}

void blocks__on_sample(struct blocks *blocks, const struct sample_event *sample, uint32_t stack,
		       struct weight weight)
{
	struct live_block block = { .bytes = weight.amount,
				    .objects = (float)weight.objects,
				    .site = stack,
				    .born_ns = sample->header.time_ns,
				    .is_exact = weight.objects == 1 };
	struct call *call = sample->block == BLOCK_TO_COME ? call_of(blocks, sample->tid) : NULL;

	if (call) {
		blocks->unfollowed_bytes += call->is_sampled ? call->block.bytes : 0;
		call->is_sampled = true;
		call->block = block;
	} else if (sample->block > BLOCK_TO_COME) {
		begin_block(blocks, sample->block, block);
	} else {
		blocks->unfollowed_bytes += block.bytes;
	}
}

static void begin_resize(struct blocks *blocks, const struct block_event *event)
{
	struct call *call;
	uint32_t record;

	if (!detach(blocks, event->address, &record))
		return;
	call = call_of(blocks, event->tid);
	if (!call || call->old_address)
		release(blocks, call ? call->old_record : record, event->header.time_ns);
	if (call) {
		call->old_address = event->address;
		call->old_record = record;
	}
}

static void end_call(struct blocks *blocks, const struct block_event *event)
{
	struct call *call = hashmap__pointer(&blocks->calls, (uint64_t)event->tid);

	if (!call)
		return;
	if (call->old_address && event->address)
		release(blocks, call->old_record, event->header.time_ns);
	else if (call->old_address)
		hashmap__insert(&blocks->by_address, call->old_address)->value = call->old_record;
	if (call->is_sampled && event->address == BLOCK_UNSEEN)
		blocks->unfollowed_bytes += call->block.bytes;
	else if (call->is_sampled && event->address)
		begin_block(blocks, event->address, call->block);
	hashmap__remove(&blocks->calls, (uint64_t)event->tid);
	free(call);
}

static void on_free(struct blocks *blocks, const struct block_event *event)
{
	const struct call *call = hashmap__pointer(&blocks->calls, (uint64_t)event->tid);

	/* This ends the thread's resize. The address may be another block's by now. */
	if (call && call->old_address == event->address && !call->is_sampled)
		end_call(blocks, event);
	else
		end_block(blocks, event->address, event->header.time_ns);
}

void blocks__on_event(struct blocks *blocks, const struct block_event *event)
{
	if (event->header.type == EVENT_FREE)
		on_free(blocks, event);
	else if (event->header.type == EVENT_RESIZE)
		begin_resize(blocks, event);
	else
		end_call(blocks, event);
}

void blocks__renumber(struct blocks *blocks, struct copier *copier)
{
	hashmap_for_each(entry, &blocks->calls) {
		struct call *call = entry->pointer;

		if (call->is_sampled)
			call->block.site = copier__stack(copier, call->block.site);
	}
	if (blocks->first == blocks)
		live_tracker__renumber(blocks->tracker, copier);
}
