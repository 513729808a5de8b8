/*
 * Each thread has pools, a list of big objects, and a list of the arrays that own a buffer from
 * malloc. All stay where they are when the thread ends.
 */
#include "runtime/julia/heap.h"

#include <math.h>

#define MAX_THREADS 65536 /* their numbers have 16 bits, and the table grows by doubling */
#define BUFFER_ALIGNMENT 64
#define OWNER_IS_ALIGNED 1 /* a bit of its address in the list */
/* Sweeps shuffle the list. So many are sorted at a time, so that neighbours share a read. */
#define BATCH_OWNERS 65536

/* Big objects this close are cheaper to read whole, many at once, than by a call for each. */
#define NEIGHBOURHOOD UINT64_C(8192)
#define WINDOW_SIZE (UINT64_C(128) << 10)
#define MIN_STREAK 4

struct read_ahead {
	uint64_t last;
	uint64_t streak; /* of steps to a neighbour */
	uint64_t start;
	bool is_filled;
	uint8_t window[WINDOW_SIZE];
};

struct element_size {
	uint64_t tag;
	uint64_t bytes;
};

static bool is_sentinel(const struct julia_heap *heap, struct heap_walk *walk, uint64_t address,
			struct julia_big_object *big)
{
	return heap_walk__read(walk, address, big, sizeof(*big)) &&
	       big->header == heap_walk__word(walk, heap->sentinel_tag);
}

static bool read_big_object(struct heap_walk *walk, struct read_ahead *ahead, uint64_t address,
			    struct julia_big_object *big)
{
	const uint64_t last_offset = WINDOW_SIZE - sizeof(*big);
	bool descends = address < ahead->last;
	uint64_t step = descends ? ahead->last - address : address - ahead->last;

	ahead->last = address;
	ahead->streak = step <= NEIGHBOURHOOD ? ahead->streak + 1 : 0;
	if (!ahead->is_filled || address - ahead->start > last_offset) {
		if (ahead->streak < MIN_STREAK)
			return heap_walk__read(walk, address, big, sizeof(*big));
		ahead->streak = 0;
		ahead->start = descends ? address - last_offset : address;
		ahead->is_filled = heap_walk__read(walk, ahead->start, ahead->window, WINDOW_SIZE);
		if (!ahead->is_filled)
			return heap_walk__read(walk, address, big, sizeof(*big));
	}
	memcpy(big, ahead->window + (address - ahead->start), sizeof(*big));
	return true;
}

static bool walk_big_objects(const struct julia_heap *heap, struct heap_walk *walk, uint64_t list)
{
	struct list_guard guard = { 0 };
	struct julia_big_object big;
	struct read_ahead *ahead;

	if (!is_sentinel(heap, walk, heap_walk__word(walk, list), &big))
		return false;
	ahead = xcalloc(1, sizeof(*ahead));
	for (uint64_t at = big.next; heap_walk__visits(walk, &guard, at); at = big.next) {
		if (!read_big_object(walk, ahead, at, &big) || big.size < sizeof(big)) {
			heap_walk__lose(walk, sizeof(big));
			break;
		}
		if (julia_is_dead(walk, big.header))
			heap_walk__large_garbage(walk, big.size);
		else
			heap_walk__count_large(walk, header_tag(big.header), at, big.size);
	}
	free(ahead);
	return true;
}

static bool find_element_size(struct heap_walk *walk, uint64_t tag, struct element_size *last)
{
	struct datatype_layout layout;

	if (tag && tag == last->tag)
		return true;
	if (!heap_walk__read(walk, heap_walk__word(walk, tag + offsetof(struct datatype, layout)),
			     &layout, sizeof(layout)))
		return false;
	/* An element of a union has a byte that says which it is. */
	*last = (struct element_size){ tag,
				       (uint64_t)layout.size + !!(layout.flags & LAYOUT_IS_UNION) };
	return true;
}

static void count_buffer(struct heap_walk *walk, uint64_t listed, struct element_size *element)
{
	uint64_t address = listed & ~(uint64_t)OWNER_IS_ALIGNED, bytes;
	struct memory_slot owner;

	if (!heap_walk__read(walk, address - WORD, &owner, sizeof(owner)) ||
	    !find_element_size(walk, header_tag(owner.header), element) ||
	    __builtin_mul_overflow(owner.length, element->bytes, &bytes) || bytes > INT64_MAX) {
		heap_walk__lose(walk, 0);
		return;
	}
	if (listed & OWNER_IS_ALIGNED)
		bytes = roundup(bytes, BUFFER_ALIGNMENT);
	if (julia_is_dead(walk, owner.header))
		heap_walk__large_garbage(walk, bytes);
	else
		heap_walk__count_storage(walk, element->tag, owner.elements, bytes);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool walk_buffers(struct heap_walk *walk, uint64_t address)
{
	struct element_size element = { 0 };
	struct julia_list list;
	uint64_t *owners;

	if (!heap_walk__read(walk, address, &list, sizeof(list)) || !list.items ||
	    list.count > list.capacity)
		return false;
	owners = xcalloc(MIN(list.count, BATCH_OWNERS) + 1, WORD);
	for (uint64_t done = 0; done < list.count; done += BATCH_OWNERS) {
		size_t count = MIN(list.count - done, BATCH_OWNERS);

		if (!heap_walk__read(walk, list.items + done * WORD, owners, count * WORD)) {
			heap_walk__lose(walk, 0);
			break;
		}
		qsort(owners, count, WORD, by_value);
		for (size_t i = 0; i < count; i++)
			count_buffer(walk, owners[i], &element);
	}
	free(owners);
	return true;
}

/* Those that a sweep has emptied, and that have not gone back to the kernel. */
static void walk_spare_pages(const struct julia_heap *heap, struct heap_walk *walk)
{
	uint64_t page = heap_walk__word(walk, heap->spare_pages);
	struct list_guard guard = { 0 };

	for (; heap_walk__visits(walk, &guard, page); page = heap_walk__word(walk, page))
		heap_walk__spare(walk, JULIA_PAGE_SIZE);
}

/* Since the last collection, counting up from minus the interval. */
static uint64_t growth_of(struct heap_walk *walk, uint64_t thread)
{
	return heap_walk__word(walk, thread + JULIA_THREAD_ALLOCD) -
	       heap_walk__word(walk, thread + JULIA_THREAD_FREED);
}

/* Returns how many there are. */
static uint32_t walk_threads(const struct julia_heap *heap, struct heap_walk *walk,
			     uint64_t *growth)
{
	uint32_t capacity = (uint32_t)heap_walk__word(walk, heap->thread_capacity), count = 0;
	uint64_t table = heap_walk__word(walk, heap->threads);

	if (capacity > MAX_THREADS)
		heap_walk__fail(walk, "it claims more threads than there can be");
	for (uint32_t i = 0; i < capacity && walk->status == WALK_GOES_ON; i++) {
		uint64_t thread;

		if (!heap_walk__read(walk, table + i * WORD, &thread, WORD))
			heap_walk__fail(walk, "its table of threads cannot be read");
		if (walk->status != WALK_GOES_ON || !thread)
			continue;
		if (!julia_walk_pools(walk, thread) ||
		    !walk_big_objects(heap, walk, thread + JULIA_THREAD_BIG_OBJECTS) ||
		    !walk_buffers(walk, thread + JULIA_THREAD_BUFFERS))
			heap_walk__fail(walk, "a thread's state is not laid out as expected");
		*growth += growth_of(walk, thread);
		count++;
	}
	return count;
}

/*
 * What Base.gc_live_bytes() would be after a sweep. It includes the counted malloc, whose blocks
 * are on no list, so no difference from it casts doubt on the walk.
 */
static void expect_live_bytes(const struct julia_heap *heap, struct heap_walk *walk,
			      uint32_t threads, uint64_t growth)
{
	uint64_t bytes = heap_walk__word(walk, heap->live_bytes);
	struct julia_gc_num counts;

	if (!heap_walk__read(walk, heap->gc_num, &counts, sizeof(counts)))
		return;
	bytes += (uint64_t)counts.allocd - (uint64_t)counts.freed;
	/* A collection begins by adding the threads' counts to those. */
	if (!walk->arguments)
		bytes += growth + threads * counts.interval;
	heap_walk__expect(walk, (double)(int64_t)(bytes - walk->census->totals.garbage_bytes),
			  INFINITY);
}

void julia_walk_heap(struct julia_heap *heap, struct heap_walk *walk)
{
	uint64_t growth = 0;
	uint32_t threads;

	if (!walk->arguments && (uint32_t)heap_walk__word(walk, heap->gc_running))
		heap_walk__put_off(walk, "it is being collected");
	threads = walk_threads(heap, walk, &growth);
	if (!threads)
		heap_walk__put_off(walk, "the runtime has not started yet");
	if (!walk_big_objects(heap, walk, heap->old_big_objects))
		heap_walk__fail(walk, "its big objects are not laid out as expected");
	walk_spare_pages(heap, walk);
	expect_live_bytes(heap, walk, threads, growth);
	julia_heap__note_types(heap, walk, walk->arguments ? 0 : threads);
}
