#include "made_up_heap.h"

#include "runtime/ocaml/blocks.h"

#define BLUE 0x200
#define BLACK 0x300
#define MARKED 0x000
#define UNMARKED 0x100
#define GARBAGE 0x200
#define POOL_SIZE (4096 * WORD)
#define SHARED_HEAP 64
/* Of caml_heap_state and pool_freelist, in words. */
#define OWN_LARGE 128
#define OWN_OWNER 131
#define OWN_LIVE_WORDS 134
#define OWN_LARGE_WORDS 137
#define ORPHAN_LIVE_WORDS 8
#define ORPHAN_POOLS 14
#define TRIPLES 3 /* the size class of four words */

struct scene {
	struct made_up_heap memory;
	struct ocaml_heap heap;
	void (*walk)(struct ocaml_heap *heap, struct heap_walk *walk);
	uint64_t first; /* chunk or pool */
	uint64_t last_link;
};

static uint64_t header(uint64_t fields, uint64_t colour, uint8_t tag)
{
	return fields << 10 | colour | tag;
}

static uint64_t take_words(struct scene *scene, uint64_t count)
{
	return made_up_heap__take(&scene->memory, count * WORD, WORD);
}

static void put(struct scene *scene, uint64_t address, uint64_t index, uint64_t word)
{
	made_up_heap__put(&scene->memory, address + index * WORD, word);
}

/* Each chunk has 100 triples, a lone word, a custom block and 600 free words. */
static struct scene ocaml_4(void)
{
	struct scene scene = { .memory = made_up_heap__new(64 << 10),
			       .heap.minor_version = 14,
			       .walk = ocaml4_walk_heap };
	uint64_t operations = take_words(&scene, 1);

	scene.last_link = scene.heap.heap_start = take_words(&scene, 1);
	scene.heap.free_words = take_words(&scene, 1);
	put(&scene, scene.heap.free_words, 0, 3 * 600);
	put(&scene, operations, 0, 0x1234);
	for (int i = 0; i < 3; i++) {
		uint64_t head = take_words(&scene, 5), chunk = take_words(&scene, 1004);

		put(&scene, scene.last_link, 0, chunk);
		put(&scene, head, 0, 1004 * WORD);
		scene.last_link = head + WORD;
		scene.first = scene.first ?: chunk;
		for (uint64_t at = 0; at < 400; at += 4)
			put(&scene, chunk, at, header(3, BLACK, 7));
		put(&scene, chunk, 401, header(2, BLACK, TAG_CUSTOM));
		put(&scene, chunk, 402, operations);
		put(&scene, chunk, 404, header(599, BLUE, 0));
	}
	return scene;
}

/* 100 triples that are marked, and 10 each that are not and that are garbage. */
static uint64_t add_pool(struct scene *scene, uint64_t link)
{
	uint64_t pool = made_up_heap__take(&scene->memory, POOL_SIZE, WORD);

	put(scene, link, 0, pool);
	put(scene, pool, 3, TRIPLES);
	for (uint64_t slot = 0; slot < 120; slot++)
		put(scene, pool, 4 + 8 * slot,
		    header(3,
			   slot < 100	? MARKED
			   : slot < 110 ? UNMARKED
					: GARBAGE,
			   7));
	return pool;
}

/* A domain with two pools and a large block, and a pool that an ended one left. */
static struct scene ocaml_5(void)
{
	struct scene scene = { .memory = made_up_heap__new(128 << 10),
			       .heap = { .minor_version = 3, .shared_heap = SHARED_HEAP },
			       .walk = ocaml5_walk_heap };
	uint64_t domain = take_words(&scene, 2), state = take_words(&scene, 16);
	uint64_t own = take_words(&scene, 140), large = take_words(&scene, 203);

	scene.heap.colours = take_words(&scene, 3);
	scene.heap.domains = take_words(&scene, 2);
	scene.heap.orphans = take_words(&scene, 79);
	put(&scene, scene.heap.colours, 1, UNMARKED);
	put(&scene, scene.heap.colours, 2, GARBAGE);
	put(&scene, scene.heap.domains, 0, 1);
	put(&scene, scene.heap.domains, 1, domain);
	put(&scene, domain, 1, state);
	put(&scene, state + SHARED_HEAP, 0, own);
	put(&scene, own, OWN_OWNER, state);
	put(&scene, own, OWN_LARGE, large);
	put(&scene, own, OWN_LARGE_WORDS, 203);
	put(&scene, own, OWN_LIVE_WORDS, 2 * 120 * 4);
	put(&scene, large, 2, header(200, MARKED, TAG_STRING));
	scene.first = add_pool(&scene, own + TRIPLES * WORD);
	scene.last_link = add_pool(&scene, scene.first);
	add_pool(&scene, scene.heap.orphans + (ORPHAN_POOLS + TRIPLES) * WORD);
	put(&scene, scene.heap.orphans, ORPHAN_LIVE_WORDS, 120 * 4);
	return scene;
}

static void walk_scene(void *context, struct heap_walk *walk)
{
	struct scene *scene = context;

	memset(scene->heap.customs, 0, sizeof(scene->heap.customs));
	scene->walk(&scene->heap, walk);
}

/* The scene is used up. */
static struct heap_walk *walk_once(struct scene *scene, bool at_collection)
{
	static const uint64_t arguments[TRIGGER_ARGUMENTS];
	struct heap_walk *walk = made_up_heap__walk(&scene->memory);

	walk->arguments = at_collection ? arguments : NULL;
	walk_scene(scene, walk);
	assert_balanced(walk);
	free(scene->memory.words);
	return walk;
}

static uint64_t objects(struct heap_walk *walk, uint8_t tag, uint64_t detail)
{
	uint32_t tally = heap_walk__find_tally(walk, key_of(tag, detail));

	return walk->tallies.items[tally].objects;
}

TEST(chunks_are_counted_without_their_free_blocks_and_lone_words)
{
	struct scene scene = ocaml_4();
	struct heap_walk *walk = walk_once(&scene, true);

	assert_false(heap_walk__is_doubtful(walk));
	assert_int_equal(objects(walk, 7, 3), 300);
	assert_int_equal(objects(walk, TAG_CUSTOM, 0x1234), 3);
	assert_int_equal(walk->census->totals.bytes, 3 * (403 * WORD));
	heap_walk__free(walk);
}

TEST(an_unmarked_block_is_dead_only_once_marking_has_ended)
{
	for (int at_collection = 0; at_collection < 2; at_collection++) {
		struct scene scene = ocaml_5();
		struct heap_walk *walk = walk_once(&scene, at_collection);

		assert_false(heap_walk__is_doubtful(walk));
		assert_int_equal(objects(walk, 7, 3), at_collection ? 300 : 330);
		assert_int_equal(objects(walk, TAG_STRING, 200), 1);
		heap_walk__free(walk);
	}
}

TEST(a_list_that_runs_in_a_circle_is_noticed)
{
	struct scene scenes[] = { ocaml_4(), ocaml_5() };

	for (struct scene *scene = scenes; scene < scenes + ARRAY_SIZE(scenes); scene++) {
		struct heap_walk *walk;

		put(scene, scene->last_link, 0, scene->first);
		walk = walk_once(scene, true);
		assert_true(walk->status == WALK_FAILED || walk->census->totals.unreadable_parts);
		heap_walk__free(walk);
	}
}

TEST(a_huge_size_makes_the_rest_of_its_chunk_unreadable)
{
	struct scene scene = ocaml_4();
	struct heap_walk *walk;

	put(&scene, scene.first, 4, header(UINT64_C(1) << 50, BLACK, 0));
	walk = walk_once(&scene, true);
	assert_int_equal(walk->census->totals.unreadable_bytes, 1000 * WORD);
	assert_int_equal(objects(walk, 7, 3), 201);
	heap_walk__free(walk);
}

TEST(damaged_heaps_end_with_totals_that_add_up)
{
	struct scene scenes[] = { ocaml_4(), ocaml_5() };

	for (struct scene *scene = scenes; scene < scenes + ARRAY_SIZE(scenes); scene++) {
		made_up_heap__fuzz(&scene->memory, 1000, walk_scene, scene);
		free(scene->memory.words);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chunks_are_counted_without_their_free_blocks_and_lone_words),
		cmocka_unit_test(an_unmarked_block_is_dead_only_once_marking_has_ended),
		cmocka_unit_test(a_list_that_runs_in_a_circle_is_noticed),
		cmocka_unit_test(a_huge_size_makes_the_rest_of_its_chunk_unreadable),
		cmocka_unit_test(damaged_heaps_end_with_totals_that_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
