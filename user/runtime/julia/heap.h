/* The heap of Julia's stock collector, for a census. The layouts are from src/gc-stock.h. */
#pragma once

#include "gctrace/runtime/julia.h"
#include "runtime/julia/objects.h"
#include "walk/walker.h"

#define JULIA_POOL_COUNT 51

/* In jl_tls_states_t */
#define JULIA_THREAD_BIG_OBJECTS 64
#define JULIA_THREAD_PAGES 1560
#define JULIA_THREAD_BUFFERS 2688

/* bigval_t. Each list starts with one that is no object. */
struct julia_big_object {
	uint64_t next;
	uint64_t previous;
	uint64_t size; /* this included */
	uint64_t unused[4];
	uint64_t header;
};

/* small_arraylist_t */
struct julia_list {
	uint64_t count;
	uint64_t capacity;
	uint64_t items;
};

struct julia_heap {
	/* The addresses of the runtime's variables. */
	uint64_t threads;
	uint64_t thread_capacity;
	uint64_t gc_running;
	uint64_t gc_num;
	uint64_t live_bytes;
	uint64_t old_big_objects;
	uint64_t sentinel_tag;
	uint64_t spare_pages;
	uint64_t small_typeof;
	struct memory_range buffer_tag;

	/* As the last walk found them, to tell later whether a tag still means the same type. */
	struct hashmap fingerprints; /* by tag */
	uint32_t collections;
};

extern const struct heap_walker julia_walker;

/* Its keys are tags. */
void julia_walk_heap(struct julia_heap *heap, struct heap_walk *walk);
/* False if they are not pools at all. */
bool julia_walk_pools(struct heap_walk *walk, uint64_t thread);

/* Ends a walk. `unfinished` objects may have been allocated, and have no header yet. */
void julia_heap__note_types(struct julia_heap *heap, struct heap_walk *walk, uint64_t unfinished);
/* Types can be collected. This reads one, if it is still what the last walk saw under `tag`. */
bool julia_heap__recall_type(const struct julia_heap *heap, struct heap_memory memory, uint64_t tag,
			     struct datatype *type);

static inline bool julia_heap__is_buffer(const struct julia_heap *heap, uint64_t tag)
{
	return tag >= heap->buffer_tag.start && tag < heap->buffer_tag.end;
}

/* Only between marking and sweeping do the marks tell. */
static inline bool julia_is_dead(const struct heap_walk *walk, uint64_t header)
{
	return walk->arguments && !(header & HEADER_MARKED);
}
