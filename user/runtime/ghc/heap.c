/*
 * What GHC counts as live is on lists of block descriptors: each generation's blocks, large objects
 * and compact regions, and the blocks that each collecting thread keeps to fill further.
 *
 * The lists are in no order, and a system call for each block would take longer than the collection
 * did. So descriptors are cached by the page, and blocks are queued, sorted and read in runs.
 */
#include "runtime/ghc/heap.h"

#include "runtime/ghc/collector.h"
#include "util/search.h"

#define PAGE_DESCRIPTORS (WALK_PAGE_SIZE / sizeof(struct ghc_descriptor))
#define MEGABLOCK_DESCRIPTOR_PAGES (GHC_MEGABLOCK_SIZE / GHC_BLOCK_SIZE / PAGE_DESCRIPTORS)
/* Enough for 2 GiB of heap. */
#define CACHED_DESCRIPTOR_PAGES 8192
#define MAX_QUEUED_BLOCKS (1 << 18)
/* A run stays in the processor's cache, and a gap costs no more than a call. */
#define MAX_RUN (256 << 10)
#define MAX_GAP (2UL * GHC_BLOCK_SIZE)

struct queued_block {
	uint64_t start;
	uint32_t used;
	uint32_t size;
};

typedef VEC(struct queued_block) block_queue;

struct descriptor_page {
	uint64_t address; /* plus 1, if it could be read */
	struct ghc_descriptor descriptors[PAGE_DESCRIPTORS];
};

struct block_walk {
	struct heap_walk *walk;
	struct ghc_closures closures;
	block_queue queue;
	VEC(struct address_range) large_pointers; /* read once all pinned blocks are known */
	block_queue pinned_queue;		  /* read once all pointers have been */
	uint64_t run[GHC_MEGABLOCK_SIZE / GHC_WORD + GHC_HEAD_WORDS];
	struct descriptor_page *cache[CACHED_DESCRIPTOR_PAGES];
};

typedef void block_counter(struct block_walk *blocks, const struct queued_block *block,
			   const uint64_t *words);

static uint64_t size_of(const struct ghc_descriptor *group)
{
	return (uint64_t)group->blocks * GHC_BLOCK_SIZE;
}

static uint64_t used_of(const struct ghc_descriptor *group)
{
	return group->free - group->start;
}

/* Counts a loss unless there is a sound one. */
static bool read_descriptor(struct block_walk *blocks, uint64_t address,
			    struct ghc_descriptor *group)
{
	uint64_t offset = address % WALK_PAGE_SIZE, page = address - offset;
	size_t slot = (address / GHC_MEGABLOCK_SIZE * MEGABLOCK_DESCRIPTOR_PAGES +
		       address % GHC_MEGABLOCK_SIZE / WALK_PAGE_SIZE) %
		      CACHED_DESCRIPTOR_PAGES;
	struct descriptor_page *cached = blocks->cache[slot];

	if (!cached)
		cached = blocks->cache[slot] = xcalloc(1, sizeof(*cached));
	if (cached->address != page + 1)
		cached->address = page + heap_walk__read(blocks->walk, page, cached->descriptors,
							 WALK_PAGE_SIZE);
	*group = cached->descriptors[offset / sizeof(*group)];
	if (cached->address == page + 1 && ghc_descriptor_of(group->start) == address &&
	    !(group->start % GHC_BLOCK_SIZE) && group->blocks && used_of(group) <= size_of(group))
		return true;
	heap_walk__lose(blocks->walk, 0);
	return false;
}

static void count_block(struct block_walk *blocks, const struct queued_block *block,
			const uint64_t *words)
{
	uint64_t counted =
		ghc_closures__count(&blocks->closures, block->start, words, block->used / GHC_WORD);
	uint64_t lost = block->used - counted * GHC_WORD;

	heap_walk__end_page(blocks->walk, block->start, block->size - lost, 0);
	if (lost)
		heap_walk__lose(blocks->walk, lost);
}

/* If no pointer to it was seen, one from outside the heap keeps it, and any part may be live. */
static void count_pinned_block(struct block_walk *blocks, const struct queued_block *block,
			       const uint64_t *words)
{
	struct ghc_closures *closures = &blocks->closures;
	uint64_t live = ghc_closures__marked_bytes(
				closures, ghc_pinned__find(&closures->pinned, block->start), words,
				block->used / GHC_WORD)
				?: block->used;

	heap_walk__count(blocks->walk, ghc_key(GHC_PINNED_BLOCK, 0), live);
	heap_walk__end_page(blocks->walk, block->start, block->size, 0);
	heap_walk__count_dead(blocks->walk, ghc_key(GHC_PINNED_DEAD, 0), block->used - live);
}

/* Takes the first block and those that can be read with it. Returns how many. */
static size_t count_run(struct block_walk *blocks, const struct queued_block *queued, size_t left,
			block_counter *counter)
{
	uint64_t start = queued->start, size = queued->used;
	size_t count = 1;
	bool is_read;

	for (; count < left; count++) {
		uint64_t offset = queued[count].start - start;

		if (offset > size + MAX_GAP || offset + queued[count].used > MAX_RUN)
			break;
		size = MAX(size, offset + queued[count].used);
	}
	is_read = heap_walk__read(blocks->walk, start, blocks->run, size);
	for (size_t i = 0; i < count; i++) {
		if (is_read)
			counter(blocks, &queued[i],
				blocks->run + (queued[i].start - start) / GHC_WORD);
		else
			heap_walk__lose(blocks->walk, queued[i].used);
	}
	return count;
}

static void count_queued(struct block_walk *blocks, block_queue *queue, block_counter *counter)
{
	vec_sort_by(queue, start);
	for (size_t at = 0; at < queue->count && blocks->walk->status == WALK_GOES_ON;)
		at += count_run(blocks, &queue->items[at], queue->count - at, counter);
	queue->count = 0;
}

static void enqueue(block_queue *queue, const struct ghc_descriptor *group)
{
	vec_push(queue, (struct queued_block){ group->start, (uint32_t)used_of(group),
					       (uint32_t)size_of(group) });
}

static void visit_block(struct block_walk *blocks, const struct ghc_descriptor *group)
{
	if (group->flags & GHC_BLOCK_SWEPT)
		heap_walk__refuse(blocks->walk,
				  "it is swept in place, which leaves dead closures among the live",
				  "for a census, run it without +RTS -w");
	else if (size_of(group) > GHC_MEGABLOCK_SIZE)
		heap_walk__lose(blocks->walk, 0);
	else
		enqueue(&blocks->queue, group);
	if (blocks->queue.count == MAX_QUEUED_BLOCKS)
		count_queued(blocks, &blocks->queue, count_block);
}

static void visit_large(struct block_walk *blocks, const struct ghc_descriptor *group)
{
	bool is_pinned = group->flags & GHC_BLOCK_PINNED;
	uint64_t used = used_of(group);
	struct ghc_large large;

	/* The runtime made it after it had counted, such as for the finalizers to run. */
	if (!(group->flags & GHC_BLOCK_EVACUATED))
		return;
	if (is_pinned && group->blocks == 1) {
		ghc_pinned__add(&blocks->closures.pinned, group->start);
		enqueue(&blocks->pinned_queue, group);
		return;
	}
	/* A pinned one may start with a gap that aligns it, and holds anything. */
	large = is_pinned ? (struct ghc_large){ .key = ghc_sized_key(GHC_PINNED_ARRAY, used),
						.bytes = used }
			  : ghc_closures__large(&blocks->closures, group->start, used);
	if (large.pointers.start < large.pointers.end)
		vec_push(&blocks->large_pointers, large.pointers);
	if (large.key)
		heap_walk__count_large(blocks->walk, large.key, group->start, large.bytes);
	else
		heap_walk__lose(blocks->walk, used);
	heap_walk__waste(blocks->walk, size_of(group) - large.bytes);
	heap_walk__count_dead(blocks->walk, ghc_key(GHC_SHRUNK_PART, 0), used - large.bytes);
}

static void mark_from_large(struct block_walk *blocks, struct address_range range)
{
	for (uint64_t size; range.start < range.end; range.start += size) {
		size = MIN(range.end - range.start, MAX_RUN);
		if (!heap_walk__read(blocks->walk, range.start, blocks->run, size)) {
			heap_walk__lose(blocks->walk, 0);
			return;
		}
		ghc_pinned__mark(&blocks->closures.pinned, blocks->run, size / GHC_WORD);
	}
}

/* All of a region's blocks count as live, however full. */
static void visit_compact(struct block_walk *blocks, const struct ghc_descriptor *first)
{
	struct heap_walk *walk = blocks->walk;
	struct list_guard guard = { 0 };
	struct ghc_descriptor part;

	for (uint64_t at = first->start; heap_walk__visits(walk, &guard, at) &&
					 read_descriptor(blocks, ghc_descriptor_of(at), &part);
	     at = heap_walk__word(walk, at + GHC_COMPACT_NEXT)) {
		unsigned int type = at == first->start ? GHC_COMPACT_REGION : GHC_COMPACT_EXTENSION;

		heap_walk__count_large(walk, ghc_key(type, 0), part.start, size_of(&part));
	}
}

static void walk_list(struct block_walk *blocks, uint64_t address,
		      void (*visit)(struct block_walk *blocks, const struct ghc_descriptor *group))
{
	struct list_guard guard = { 0 };
	struct ghc_descriptor group;

	for (; heap_walk__visits(blocks->walk, &guard, address) &&
	       read_descriptor(blocks, address, &group);
	     address = group.link)
		visit(blocks, &group);
}

/* All zeroes, and a loss, if it cannot be read. */
static struct ghc_generation read_generation(struct heap_walk *walk,
					     const struct ghc_collector *collector, uint32_t number)
{
	struct ghc_generation generation;
	struct ghc_workspace workspace;

	if (ghc_collector__workspace(collector, walk, 0, number, &workspace) &&
	    heap_walk__read(walk, workspace.generation, &generation, sizeof(generation)))
		return generation;
	heap_walk__lose(walk, 0);
	return (struct ghc_generation){ 0 };
}

static void walk_generation(struct block_walk *blocks, const struct ghc_collector *collector,
			    uint32_t number)
{
	struct heap_walk *walk = blocks->walk;
	struct ghc_generation generation = read_generation(walk, collector, number);
	struct ghc_workspace workspace;

	walk_list(blocks, generation.blocks, visit_block);
	walk_list(blocks, generation.compact_objects, visit_compact);
	for (uint32_t thread = 0;
	     ghc_collector__workspace(collector, walk, thread, number, &workspace); thread++) {
		walk_list(blocks, workspace.todo_block, visit_block);
		walk_list(blocks, workspace.scavenged_list, visit_block);
		walk_list(blocks, workspace.part_list, visit_block);
	}
}

void ghc_heap__walk(const struct ghc_heap *heap, struct heap_walk *walk)
{
	struct ghc_collector collector;
	struct block_walk *blocks;

	if (!ghc_collector__find(&collector, walk, heap->thread_tables.items,
				 heap->thread_tables.count))
		heap_walk__fail(walk, "the collector's threads were not found");
	else if ((uint32_t)walk->arguments[GHC_END_GENERATION] != collector.oldest)
		heap_walk__put_off(walk, "only its younger generations have been collected");
	if (walk->status != WALK_GOES_ON)
		return;
	blocks = xcalloc(1, sizeof(*blocks));
	blocks->walk = blocks->closures.walk = walk;
	blocks->closures.sizes = heap->sizes;
	for (uint32_t number = 0; number <= collector.oldest; number++)
		walk_list(blocks, read_generation(walk, &collector, number).large_objects,
			  visit_large);
	for (uint32_t number = 0; number <= collector.oldest; number++)
		walk_generation(blocks, &collector, number);
	count_queued(blocks, &blocks->queue, count_block);
	vec_for_each(range, &blocks->large_pointers)
		mark_from_large(blocks, *range);
	count_queued(blocks, &blocks->pinned_queue, count_pinned_block);
	heap_walk__expect(walk, (double)walk->arguments[GHC_END_LIVE_WORDS] * GHC_WORD, 0);
	vec_free(&blocks->queue);
	vec_free(&blocks->large_pointers);
	vec_free(&blocks->pinned_queue);
	ghc_pinned__clear(&blocks->closures.pinned);
	for (size_t i = 0; i < CACHED_DESCRIPTOR_PAGES; i++)
		free(blocks->cache[i]);
	free(blocks);
}
