/*
 * A thread's small objects. Each page has slots of one size. Those that are empty are on a free
 * list, which runs through one page after another, or else at the end of the pool's newest page,
 * where they hold whatever was there before.
 */
#include "runtime/julia/heap.h"

#define NO_FREE_LIST UINT16_MAX
#define PAGE_WORDS (JULIA_PAGE_SIZE / WORD)
#define FIRST_SLOT WORD
/* So many are sorted at a time, so that neighbours can be read together. */
#define BATCH_PAGES 1024
/* More would not stay in the processor's cache. */
#define RUN_PAGES 16

struct listed_page {
	uint64_t address; /* of its metadata */
	struct julia_page meta;
};

struct pool_walk {
	struct heap_walk *walk;
	struct julia_pool pools[JULIA_POOL_COUNT];
	size_t batch_count;
	struct listed_page batch[BATCH_PAGES];
	uint64_t run[RUN_PAGES][PAGE_WORDS];
};

static uint64_t slot_count(const struct julia_page *page)
{
	return (JULIA_PAGE_SIZE - FIRST_SLOT) / page->osize;
}

static bool has_free_list_head(const struct julia_pool *pool, const struct julia_page *page)
{
	return pool->freelist - page->data < JULIA_PAGE_SIZE;
}

/* When that page is full, `newpages` may point just past it. */
static bool is_newest(const struct julia_pool *pool, const struct julia_page *page)
{
	return pool->newpages - 1 - page->data < JULIA_PAGE_SIZE;
}

/* The offset from which no slot has been handed out. */
static uint64_t end_of_use(const struct julia_pool *pool, const struct julia_page *page)
{
	if (is_newest(pool, page))
		return pool->newpages - page->data;
	/* It is about to become the newest. */
	if (page->nfree && page->fl_begin_offset == NO_FREE_LIST)
		return FIRST_SLOT;
	return JULIA_PAGE_SIZE;
}

/* A page's own record is that of the last sweep, until its last free slot is taken. */
static uint64_t first_free(const struct julia_pool *pool, const struct julia_page *page)
{
	if (has_free_list_head(pool, page))
		return pool->freelist - page->data;
	return page->nfree ? page->fl_begin_offset : NO_FREE_LIST;
}

/* Within a page the free list only ascends, so it is followed in step with the slots. */
static void count_slots(struct pool_walk *pools, const struct julia_page *page,
			const uint64_t *words)
{
	const struct julia_pool *pool = &pools->pools[page->pool_n];
	uint64_t next_free = first_free(pool, page), end = end_of_use(pool, page);
	struct heap_walk *walk = pools->walk;
	uint32_t size = page->osize;

	for (uint64_t at = FIRST_SLOT; at + size <= JULIA_PAGE_SIZE; at += size) {
		uint64_t header = words[at / WORD];

		if (at >= end) {
			heap_walk__empty(walk);
		} else if (at == next_free) {
			next_free = header - page->data;
			heap_walk__empty(walk);
		} else if (julia_is_dead(walk, header)) {
			heap_walk__garbage(walk, size);
		} else {
			heap_walk__count(walk, header_tag(header), size);
		}
	}
	heap_walk__end_page(walk, page->data, JULIA_PAGE_SIZE, size);
	/* The list led backwards, or into the middle of a slot. */
	if (next_free < JULIA_PAGE_SIZE)
		heap_walk__lose(walk, 0);
}

static void count_run(struct pool_walk *pools, const struct listed_page *pages, size_t count)
{
	bool is_read =
		heap_walk__read(pools->walk, pages->meta.data, pools->run, count * JULIA_PAGE_SIZE);

	for (size_t i = 0; i < count; i++) {
		if (!is_read && count > 1)
			count_run(pools, &pages[i], 1);
		else if (!is_read || pools->run[i][0] != pages[i].address)
			heap_walk__lose(pools->walk, JULIA_PAGE_SIZE);
		else
			count_slots(pools, &pages[i].meta, pools->run[i]);
	}
}

static int by_data(const void *a, const void *b)
{
	return COMPARE(((const struct listed_page *)a)->meta.data,
		       ((const struct listed_page *)b)->meta.data);
}

static void count_batch(struct pool_walk *pools)
{
	struct listed_page *pages = pools->batch;
	size_t count = pools->batch_count, first = 0;

	qsort(pages, count, sizeof(*pages), by_data);
	for (size_t i = 1; i <= count; i++) {
		if (i < count && pages[i].meta.data == pages[i - 1].meta.data)
			heap_walk__fail(pools->walk, "a page is listed twice");
		if (i == count || i - first == RUN_PAGES ||
		    pages[i].meta.data != pages[i - 1].meta.data + JULIA_PAGE_SIZE) {
			count_run(pools, &pages[first], i - first);
			first = i;
		}
	}
	pools->batch_count = 0;
}

static bool makes_sense(const struct pool_walk *pools, const struct julia_page *page)
{
	return page->pool_n < JULIA_POOL_COUNT && page->osize == pools->pools[page->pool_n].osize &&
	       page->osize && page->osize % WORD == 0 && page->nfree <= slot_count(page) &&
	       page->data && page->data % JULIA_PAGE_SIZE == 0;
}

/* A page with nothing marked need not be read, if its count of free slots is up to date. */
static bool count_unread(struct pool_walk *pools, const struct julia_page *page)
{
	const struct julia_pool *pool = &pools->pools[page->pool_n];
	struct heap_walk *walk = pools->walk;

	if (!walk->arguments || walk->census->has_pages || page->has_marked ||
	    has_free_list_head(pool, page) || is_newest(pool, page))
		return false;
	heap_walk__garbage(walk, (slot_count(page) - page->nfree) * page->osize);
	heap_walk__end_page(walk, page->data, JULIA_PAGE_SIZE, page->osize);
	return true;
}

static void walk_pages(struct pool_walk *pools, uint64_t address)
{
	struct heap_walk *walk = pools->walk;
	struct list_guard guard = { 0 };
	struct julia_page page;

	for (; heap_walk__visits(walk, &guard, address); address = page.next) {
		if (!heap_walk__read(walk, address, &page, sizeof(page))) {
			heap_walk__lose(walk, JULIA_PAGE_SIZE);
			break;
		}
		if (!makes_sense(pools, &page))
			heap_walk__lose(walk, JULIA_PAGE_SIZE);
		else if (!count_unread(pools, &page))
			pools->batch[pools->batch_count++] = (struct listed_page){ address, page };
		if (pools->batch_count == BATCH_PAGES)
			count_batch(pools);
	}
	count_batch(pools);
}

bool julia_walk_pools(struct heap_walk *walk, uint64_t thread)
{
	struct pool_walk *pools = xmalloc(sizeof(*pools));
	bool are_pools = heap_walk__read(walk, thread + JULIA_THREAD_POOLS, pools->pools,
					 sizeof(pools->pools)) &&
			 pools->pools[0].osize == WORD && pools->pools[1].osize == 2 * WORD;

	pools->walk = walk;
	pools->batch_count = 0;
	if (are_pools)
		walk_pages(pools, heap_walk__word(walk, thread + JULIA_THREAD_PAGES));
	free(pools);
	return are_pools;
}
