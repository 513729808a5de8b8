#include "walk/walk.h"

#include <math.h>

#include "util/clock.h"

#define MAX_CACHED_READ 256
#define MAX_UNCHECKED_SIZE (64 << 10)
/* No address space is larger, and no sum of two such overflows. */
#define MAX_HEAP_BYTES (UINT64_C(1) << 47)
#define MAX_CLASSES 256

struct heap_walk *heap_walk__new(struct heap_memory memory, bool keeps_pages)
{
	struct heap_walk *walk = xcalloc(1, sizeof(*walk));

	walk->memory = memory;
	walk->deadline_ns = UINT64_MAX;
	walk->census = xcalloc(1, sizeof(*walk->census));
	walk->census->has_pages = keeps_pages;
	walk->census->runtime_bytes = NAN;
	return walk;
}

void heap_walk__free(struct heap_walk *walk)
{
	if (!walk)
		return;
	census__free(walk->census);
	vec_free(&walk->tallies);
	vec_free(&walk->page_slots);
	hashmap__clear(&walk->tally_of_key);
	free(walk);
}

static void end_walk(struct heap_walk *walk, enum walk_status status, const char *problem)
{
	if (walk->status != WALK_GOES_ON)
		return;
	walk->status = status;
	walk->problem = problem;
}

void heap_walk__put_off(struct heap_walk *walk, const char *problem)
{
	end_walk(walk, WALK_PUT_OFF, problem);
}

void heap_walk__fail(struct heap_walk *walk, const char *problem)
{
	end_walk(walk, WALK_FAILED, problem);
}

void heap_walk__refuse(struct heap_walk *walk, const char *problem, const char *cure)
{
	if (walk->status == WALK_GOES_ON)
		walk->cure = cure;
	heap_walk__fail(walk, problem);
}

static bool goes_on(struct heap_walk *walk)
{
	if (now_ns() > walk->deadline_ns || (walk->is_cancelled && *walk->is_cancelled))
		end_walk(walk, WALK_OUT_OF_TIME, NULL);
	return walk->status == WALK_GOES_ON;
}

bool heap_walk__read(struct heap_walk *walk, uint64_t address, void *buffer, size_t size)
{
	uint64_t number = address / WALK_PAGE_SIZE, offset = address % WALK_PAGE_SIZE;
	struct cached_page *page = &walk->cache[number % WALK_CACHED_PAGES];
	const struct heap_memory *memory = &walk->memory;

	if (!goes_on(walk))
		return false;
	if (size > MAX_CACHED_READ || offset + size > WALK_PAGE_SIZE)
		return memory->read(memory->context, address, buffer, size);
	if (page->number != number + 1) {
		page->number = 0;
		if (!memory->read(memory->context, address - offset, page->bytes, WALK_PAGE_SIZE))
			return false;
		page->number = number + 1;
	}
	memcpy(buffer, page->bytes + offset, size);
	return true;
}

uint64_t heap_walk__word(struct heap_walk *walk, uint64_t address)
{
	uint64_t word;

	return heap_walk__read(walk, address, &word, sizeof(word)) ? word : 0;
}

uint32_t heap_walk__find_tally(struct heap_walk *walk, uint64_t key)
{
	struct hashmap_entry *entry = hashmap__find(&walk->tally_of_key, key);

	if (entry)
		return (uint32_t)entry->value;
	if (walk->tallies.count >= CENSUS_MAX_TYPES - 1 && key != WALK_OTHER_KEY)
		return heap_walk__find_tally(walk, WALK_OTHER_KEY);
	hashmap__insert(&walk->tally_of_key, key)->value = walk->tallies.count;
	vec_push(&walk->tallies, (struct tally){ .key = key });
	return (uint32_t)walk->tallies.count - 1;
}

static bool take_room(struct heap_walk *walk, uint64_t bytes)
{
	struct census_totals *totals = &walk->census->totals;

	if (bytes > MAX_HEAP_BYTES - totals->heap_bytes) {
		heap_walk__fail(walk, "it claims to be larger than any memory");
		return false;
	}
	totals->heap_bytes += bytes;
	return true;
}

static void add_to_class(struct heap_walk *walk, const struct census_page *page)
{
	struct census *census = walk->census;
	size_t at = census->classes.count;
	struct census_class *class;

	while (at && census->classes.items[at - 1].object_size != page->object_size)
		at--;
	if (!at && census->classes.count == MAX_CLASSES) {
		heap_walk__fail(walk, "its pages have too many sizes of object");
		return;
	}
	if (!at)
		vec_push(&census->classes,
			 (struct census_class){ .object_size = page->object_size });
	class = at ? &census->classes.items[at - 1] : vec_last(&census->classes);
	class->pages++;
	class->bytes += page->bytes;
	class->live_bytes += page->live_bytes;
}

/* Finds its main type, and charges a sparse page's waste to what keeps it from being freed. */
static void weigh_types(struct heap_walk *walk, struct census_page *page)
{
	bool is_sparse = page->live_bytes && page->live_bytes <= page->bytes / CENSUS_SPARSE_RATIO;
	double waste = (double)(page->bytes - page->live_bytes);
	uint64_t most = 0;

	walk->census->totals.sparse_pages += is_sparse;
	vec_for_each(slot, &walk->page_slots) {
		if (slot->tally >= CENSUS_GARBAGE)
			continue;
		walk->tallies.items[slot->tally].page_bytes += slot->bytes;
		walk->tallies.items[slot->tally].sparse_objects += is_sparse;
	}
	vec_for_each(slot, &walk->page_slots) {
		struct tally *tally;

		if (slot->tally >= CENSUS_GARBAGE)
			continue;
		tally = &walk->tallies.items[slot->tally];
		if (tally->page_bytes > most) {
			most = tally->page_bytes;
			page->main_type = slot->tally;
		}
		if (is_sparse)
			tally->sparse_bytes += (uint64_t)(waste * (double)tally->page_bytes /
							  (double)page->live_bytes);
		tally->page_bytes = 0;
	}
}

static void keep_page(struct heap_walk *walk, struct census_page *page)
{
	size_t count = page->object_size ? walk->page_slots.count : 0;
	struct census *census = walk->census;

	weigh_types(walk, page);
	if (census->pages.count == CENSUS_MAX_PAGES) {
		census->totals.omitted_pages++;
		return;
	}
	if (census->slots.count + count > CENSUS_MAX_SLOTS) {
		census->totals.omitted_slots += count;
		count = 0;
	}
	page->first_slot = (uint32_t)census->slots.count;
	page->slot_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		vec_push(&census->slots, walk->page_slots.items[i].tally);
	vec_push(&census->pages, *page);
}

void heap_walk__end_page(struct heap_walk *walk, uint64_t address, uint64_t bytes,
			 uint32_t object_size)
{
	struct census_totals *totals = &walk->census->totals;
	struct census_page page = { address,
				    bytes,
				    walk->page_live_bytes,
				    walk->page_garbage_bytes,
				    object_size,
				    .main_type = CENSUS_EMPTY };

	if (page.live_bytes > bytes || page.garbage_bytes > bytes - page.live_bytes)
		heap_walk__fail(walk, "a page holds more than it has room for");
	if (bytes && goes_on(walk) && take_room(walk, bytes)) {
		totals->bytes += page.live_bytes;
		totals->garbage_bytes += page.garbage_bytes;
		totals->fragmented_bytes += page.live_bytes ? bytes - page.live_bytes : 0;
		add_to_class(walk, &page);
		if (walk->census->has_pages)
			keep_page(walk, &page);
	}
	walk->page_live_bytes = walk->page_garbage_bytes = 0;
	walk->page_slots.count = 0;
}

static void add_to_tally(struct heap_walk *walk, uint64_t key, uint64_t bytes, uint64_t objects)
{
	uint32_t tally = heap_walk__find_tally(walk, key);

	walk->tallies.items[tally].bytes += bytes;
	walk->tallies.items[tally].objects += objects;
	walk->census->totals.bytes += bytes;
}

static void count_apart(struct heap_walk *walk, uint64_t key, uint64_t address, uint64_t bytes,
			uint64_t objects)
{
	uint8_t last;

	if (bytes > MAX_UNCHECKED_SIZE &&
	    (address + bytes < address || !heap_walk__read(walk, address + bytes - 1, &last, 1))) {
		/* Its size is what is wrong, most likely. */
		heap_walk__lose(walk, 0);
		return;
	}
	if (take_room(walk, bytes))
		add_to_tally(walk, key, bytes, objects);
}

void heap_walk__count_large(struct heap_walk *walk, uint64_t key, uint64_t address, uint64_t bytes)
{
	count_apart(walk, key, address, bytes, 1);
}

void heap_walk__count_storage(struct heap_walk *walk, uint64_t key, uint64_t address,
			      uint64_t bytes)
{
	count_apart(walk, key, address, bytes, 0);
}

void heap_walk__large_garbage(struct heap_walk *walk, uint64_t bytes)
{
	if (take_room(walk, bytes))
		walk->census->totals.garbage_bytes += bytes;
}

void heap_walk__spare(struct heap_walk *walk, uint64_t bytes)
{
	take_room(walk, bytes);
}

void heap_walk__waste(struct heap_walk *walk, uint64_t bytes)
{
	if (take_room(walk, bytes))
		walk->census->totals.fragmented_bytes += bytes;
}

void heap_walk__count_dead(struct heap_walk *walk, uint64_t key, uint64_t bytes)
{
	if (bytes && walk->status == WALK_GOES_ON)
		add_to_tally(walk, key, bytes, 1);
}

void heap_walk__lose(struct heap_walk *walk, uint64_t bytes)
{
	walk->census->totals.unreadable_parts++;
	if (take_room(walk, bytes))
		walk->census->totals.unreadable_bytes += bytes;
}

void heap_walk__expect(struct heap_walk *walk, double bytes, double tolerance)
{
	walk->census->runtime_bytes = fmax(bytes, 0);
	walk->tolerance = tolerance;
}

bool heap_walk__disagrees(const struct heap_walk *walk)
{
	double stated = walk->census->runtime_bytes;

	return fabs((double)walk->census->totals.bytes - stated) > stated * walk->tolerance;
}

bool heap_walk__is_doubtful(const struct heap_walk *walk)
{
	return walk->census->totals.unreadable_parts || heap_walk__disagrees(walk);
}

/* Brent's method: the checkpoint moves on each time that the steps reach a power of two. */
bool heap_walk__visits(struct heap_walk *walk, struct list_guard *guard, uint64_t node)
{
	if (node && node == guard->checkpoint)
		heap_walk__fail(walk, "one of its lists runs in a circle");
	guard->steps++;
	if (!(guard->steps & (guard->steps - 1)))
		guard->checkpoint = node;
	return node && goes_on(walk);
}
