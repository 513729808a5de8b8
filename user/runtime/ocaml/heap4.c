/* OCaml 4's major heap: chunks, each a row of blocks. The layouts are from major_gc.h. */
#include "runtime/ocaml/blocks.h"

#define FREE_COLOUR 0x200
#define WHITE 0
#define WINDOW_WORDS 8192
/* Chunks may be huge, so they are shown in stretches of about this size. */
#define STRETCH (32 << 10)
/* Best-fit keeps a free list for each size up to this, in freelist.c. Each has a head of two words.
 */
#define MAX_SMALL_FIELDS 16
#define SMALL_LIST_SIZE (2 * WORD)

struct chunk_walk {
	struct ocaml_heap *heap;
	struct heap_walk *walk;
	uint64_t stretch_start;
	uint64_t fragment_bytes; /* lone words, which are on no free list */
	uint64_t remnants[MAX_SMALL_FIELDS + 1][UINT8_MAX + 1]; /* by fields and tag */
	uint64_t window[WINDOW_WORDS];
};

/* What is left of a split block is free, yet white like a live one. Such blocks lead their list. */
static void find_remnants(struct chunk_walk *chunks)
{
	struct heap_walk *walk = chunks->walk;
	uint64_t lists = chunks->heap->small_free_lists;

	for (uint64_t fields = 1; lists && fields <= MAX_SMALL_FIELDS; fields++) {
		uint64_t block = heap_walk__word(walk, lists + fields * SMALL_LIST_SIZE);
		struct list_guard guard = { 0 };

		while (heap_walk__visits(walk, &guard, block)) {
			uint64_t header = heap_walk__word(walk, block - WORD);

			if ((header & COLOUR_MASK) != WHITE || header_fields(header) != fields)
				break;
			chunks->remnants[fields][(uint8_t)header]++;
			block = heap_walk__word(walk, block);
		}
	}
}

/* Blocks of one size and tag count as one type, so it does not matter which are left out. */
static bool take_remnant(struct chunk_walk *chunks, uint64_t header)
{
	uint64_t fields = header_fields(header);

	if (fields > MAX_SMALL_FIELDS || !chunks->remnants[fields][(uint8_t)header])
		return false;
	chunks->remnants[fields][(uint8_t)header]--;
	return true;
}

static void end_stretch(struct chunk_walk *chunks, uint64_t end)
{
	heap_walk__end_page(chunks->walk, chunks->stretch_start, end - chunks->stretch_start, 0);
	chunks->stretch_start = end;
}

static void count_block(struct chunk_walk *chunks, const uint64_t *block, uint64_t address,
			uint64_t bytes)
{
	uint64_t colour = block[0] & COLOUR_MASK, end = address + bytes;

	if (colour == FREE_COLOUR) {
		while (end - chunks->stretch_start >= 2 * STRETCH &&
		       chunks->walk->status == WALK_GOES_ON)
			end_stretch(chunks, chunks->stretch_start + STRETCH);
	} else if (colour == WHITE && bytes == WORD) {
		chunks->fragment_bytes += WORD;
	} else if (colour != WHITE || !take_remnant(chunks, block[0])) {
		heap_walk__count(chunks->walk, block_key(chunks->heap, chunks->walk, block), bytes);
	}
	if (end - chunks->stretch_start >= STRETCH)
		end_stretch(chunks, end);
}

/* Returns where the next window starts: at `start` itself, if this one makes no sense. */
static uint64_t walk_window(struct chunk_walk *chunks, uint64_t start, uint64_t chunk_end)
{
	uint64_t left = (chunk_end - start) / WORD, words = MIN(left, WINDOW_WORDS), at = 0;
	uint64_t last = words < left ? words - BLOCK_HEAD_WORDS : words - 1;

	if (!heap_walk__read(chunks->walk, start, chunks->window, words * WORD))
		return start;
	while (at <= last) {
		uint64_t size = header_fields(chunks->window[at]) + 1;

		if (size > left - at)
			break;
		count_block(chunks, &chunks->window[at], start + at * WORD, size * WORD);
		at += size;
	}
	return start + at * WORD;
}

static void walk_chunk(struct chunk_walk *chunks, uint64_t start, uint64_t end)
{
	uint64_t at = start, next;

	chunks->stretch_start = start;
	while (at < end && (next = walk_window(chunks, at, end)) != at)
		at = next;
	end_stretch(chunks, at);
	if (at < end)
		heap_walk__lose(chunks->walk, end - at);
}

void ocaml4_walk_heap(struct ocaml_heap *heap, struct heap_walk *walk)
{
	/* A chunk's head lies before it, and 4.14 made it longer at the end. */
	uint64_t size_before = heap->minor_version >= 14 ? 40 : 32;
	struct chunk_walk *chunks = xcalloc(1, sizeof(*chunks));
	uint64_t chunk = heap_walk__word(walk, heap->heap_start), floor = 0;

	chunks->heap = heap;
	chunks->walk = walk;
	if (!chunk)
		heap_walk__put_off(walk, "the runtime has not started yet");
	find_remnants(chunks);
	while (chunk && walk->status == WALK_GOES_ON) {
		struct {
			uint64_t size;
			uint64_t next;
		} head;
		uint8_t last;

		/* They are sorted, so a list that does not rise is broken, and may be a circle. */
		if (chunk < floor ||
		    !heap_walk__read(walk, chunk - size_before, &head, sizeof(head)) ||
		    !head.size || head.size % WORD || chunk + head.size < chunk ||
		    !heap_walk__read(walk, chunk + head.size - 1, &last, 1)) {
			heap_walk__lose(walk, 0);
			break;
		}
		floor = chunk + head.size;
		walk_chunk(chunks, chunk, floor);
		chunk = head.next;
	}
	heap_walk__expect(walk,
			  (double)(walk->census->totals.heap_bytes - chunks->fragment_bytes) -
				  (double)heap_walk__word(walk, heap->free_words) * WORD,
			  0);
	free(chunks);
}
