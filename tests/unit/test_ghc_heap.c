#include "made_up_heap.h"

#include "runtime/ghc/heap.h"

#define THREADS 2
#define GENERATIONS 2
#define WORKSPACES 0xc0
#define DESCRIPTOR_BLOCKS 4
#define WORDS(...)                                                                                 \
	(const uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ }))
#define CONSTRUCTOR_BYTES 24
#define LARGE_BYTES 9000
#define PINNED_BYTES 3000

struct fixture {
	struct made_up_heap memory;
	struct ghc_heap heap;
	struct ghc_generation *generations[GENERATIONS];
	struct ghc_workspace *workspaces[THREADS];
	uint64_t constructor;
	uint64_t arguments[6];
};

static uint64_t take(struct fixture *fixture, uint64_t size)
{
	return made_up_heap__take(&fixture->memory, size, GHC_WORD);
}

static void *at(struct fixture *fixture, uint64_t address)
{
	return made_up_heap__at(&fixture->memory, address);
}

static uint64_t pointer_to(struct fixture *fixture, uint64_t value)
{
	uint64_t address = take(fixture, GHC_WORD);

	made_up_heap__put(&fixture->memory, address, value);
	return address;
}

static uint64_t info(struct fixture *fixture, uint32_t type, uint64_t pointers, uint64_t others)
{
	pointer_to(fixture, pointers | others << 32);
	return pointer_to(fixture, type) + GHC_WORD;
}

static uint64_t add_thread(struct fixture *fixture, uint32_t number, const uint64_t *generations)
{
	uint64_t capability = take(fixture, GHC_CAP_NUMBER + GHC_WORD);
	uint64_t thread = take(fixture, WORKSPACES + GENERATIONS * sizeof(struct ghc_workspace));

	made_up_heap__put(&fixture->memory, capability + GHC_CAP_NUMBER, number);
	made_up_heap__put(&fixture->memory, thread, capability);
	fixture->workspaces[number] = at(fixture, thread + WORKSPACES);
	for (int i = 0; i < GENERATIONS; i++)
		fixture->workspaces[number][i] =
			(struct ghc_workspace){ .generation = generations[i], .thread = thread };
	return thread;
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
	uint64_t generations[GENERATIONS], threads;

	fixture->memory = made_up_heap__new(48UL * GHC_BLOCK_SIZE);
	take(fixture, (uint64_t)DESCRIPTOR_BLOCKS * GHC_BLOCK_SIZE);
	for (uint32_t i = 0; i < GENERATIONS; i++)
		generations[i] = take(fixture, sizeof(struct ghc_generation));
	for (uint32_t i = 0; i < GENERATIONS; i++) {
		fixture->generations[i] = at(fixture, generations[i]);
		*fixture->generations[i] =
			(struct ghc_generation){ .number = i, .to = generations[GENERATIONS - 1] };
	}
	threads = take(fixture, (THREADS + 1UL) * GHC_WORD);
	for (uint32_t i = 0; i < THREADS; i++)
		made_up_heap__put(&fixture->memory, threads + (uint64_t)i * GHC_WORD,
				  add_thread(fixture, i, generations));
	vec_push(&fixture->heap.thread_tables, pointer_to(fixture, generations[0]));
	vec_push(&fixture->heap.thread_tables, pointer_to(fixture, threads));
	fixture->heap.sizes = (struct ghc_sizes){ 15, 51 };
	fixture->constructor = info(fixture, GHC_CONSTR, 1, 1);
	fixture->arguments[GHC_END_GENERATION] = GENERATIONS - 1;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	vec_free(&fixture->heap.thread_tables);
	free(fixture->memory.words);
	free(fixture);
	return 0;
}

/* `list` may be NULL. */
static struct ghc_descriptor *add_group(struct fixture *fixture, uint64_t *list, uint64_t bytes,
					uint16_t flags)
{
	uint64_t size = roundup(bytes, GHC_BLOCK_SIZE);
	uint64_t start = made_up_heap__take(&fixture->memory, size, GHC_BLOCK_SIZE);
	struct ghc_descriptor *group = at(fixture, ghc_descriptor_of(start));

	*group = (struct ghc_descriptor){ start, start + bytes, list ? *list : 0,
					  .flags = flags | GHC_BLOCK_EVACUATED,
					  .blocks = (uint32_t)(size / GHC_BLOCK_SIZE) };
	if (list)
		*list = ghc_descriptor_of(start);
	fixture->arguments[GHC_END_LIVE_WORDS] += bytes / GHC_WORD;
	return group;
}

static struct ghc_descriptor *add_block(struct fixture *fixture, uint64_t *list,
					const uint64_t *words, size_t count)
{
	struct ghc_descriptor *group = add_group(fixture, list, count * GHC_WORD, 0);

	memcpy(at(fixture, group->start), words, count * GHC_WORD);
	return group;
}

static struct ghc_descriptor *add_constructor(struct fixture *fixture, uint64_t *list)
{
	return add_block(fixture, list, WORDS(fixture->constructor, 1, 2));
}

static void walk_heap(void *state, struct heap_walk *walk)
{
	struct fixture *fixture = state;

	walk->arguments = fixture->arguments;
	ghc_heap__walk(&fixture->heap, walk);
}

static struct heap_walk *walked(struct fixture *fixture)
{
	struct heap_walk *walk = made_up_heap__walk(&fixture->memory);

	walk_heap(fixture, walk);
	assert_balanced(walk);
	return walk;
}

static struct heap_walk *walked_soundly(struct fixture *fixture)
{
	struct heap_walk *walk = walked(fixture);

	assert_int_equal(walk->status, WALK_GOES_ON);
	assert_false(heap_walk__is_doubtful(walk));
	return walk;
}

static void assert_tally(struct heap_walk *walk, uint64_t key, uint64_t objects, uint64_t bytes)
{
	uint32_t tally = heap_walk__find_tally(walk, key);

	assert_int_equal(walk->tallies.items[tally].objects, objects);
	assert_int_equal(walk->tallies.items[tally].bytes, bytes);
}

static void assert_ends(struct fixture *fixture, enum walk_status status, const char *text)
{
	struct heap_walk *walk = walked(fixture);

	assert_int_equal(walk->status, status);
	assert_non_null(strstr(walk->cure ?: walk->problem, text));
	heap_walk__free(walk);
}

static uint64_t put_array(struct fixture *fixture, uint64_t address, uint64_t bytes)
{
	made_up_heap__put(&fixture->memory, address, info(fixture, GHC_ARR_WORDS, 0, 0));
	made_up_heap__put(&fixture->memory, address + GHC_WORD, bytes - 2UL * GHC_WORD);
	return address;
}

static void fill_every_list(struct fixture *fixture)
{
	struct ghc_generation *old = fixture->generations[1];
	uint64_t region, extension;

	for (int i = 0; i < GENERATIONS; i++) {
		struct ghc_workspace *workspace = &fixture->workspaces[THREADS - 1][i];

		add_constructor(fixture, &fixture->generations[i]->blocks);
		add_constructor(fixture, &workspace->todo_block);
		add_constructor(fixture, &workspace->scavenged_list);
		add_constructor(fixture, &workspace->part_list);
	}
	put_array(fixture, add_group(fixture, &old->large_objects, LARGE_BYTES, 0)->start,
		  LARGE_BYTES);
	add_group(fixture, &old->large_objects, LARGE_BYTES, GHC_BLOCK_PINNED);
	add_group(fixture, &old->large_objects, PINNED_BYTES, GHC_BLOCK_PINNED);
	region = add_group(fixture, &old->compact_objects, GHC_BLOCK_SIZE, 0)->start;
	extension = add_group(fixture, NULL, 2UL * GHC_BLOCK_SIZE, 0)->start;
	made_up_heap__put(&fixture->memory, region + GHC_COMPACT_NEXT, extension);
}

static void every_list_is_counted(void **state)
{
	struct fixture *fixture = *state;
	struct heap_walk *walk;

	fill_every_list(fixture);
	walk = walked_soundly(fixture);
	assert_tally(walk, ghc_key(GHC_CONSTR, fixture->constructor), 8, 8UL * CONSTRUCTOR_BYTES);
	assert_tally(walk, ghc_key(GHC_ARR_WORDS, 8192), 1, LARGE_BYTES);
	assert_tally(walk, ghc_key(GHC_PINNED_ARRAY, 8192), 1, LARGE_BYTES);
	assert_tally(walk, ghc_key(GHC_PINNED_BLOCK, 0), 1, PINNED_BYTES);
	assert_tally(walk, ghc_key(GHC_COMPACT_REGION, 0), 1, GHC_BLOCK_SIZE);
	assert_tally(walk, ghc_key(GHC_COMPACT_EXTENSION, 0), 1, 2UL * GHC_BLOCK_SIZE);
	assert_int_equal(walk->census->pages.count, 9);
	assert_int_equal(walk->census->totals.heap_bytes, 18 * GHC_BLOCK_SIZE);
	heap_walk__free(walk);
}

/* Each array has a size of its own, so the sum tells which were taken for reachable. */
static void fill_with_pinned_arrays(struct fixture *fixture)
{
	struct ghc_generation *old = fixture->generations[1];
	uint64_t block =
		add_group(fixture, &old->large_objects, GHC_BLOCK_SIZE, GHC_BLOCK_PINNED)->start;
	uint64_t large =
		add_group(fixture, &fixture->generations[0]->large_objects, LARGE_BYTES, 0)->start;
	uint64_t *elements = at(fixture, large), arrays[6];
	struct ghc_descriptor *stack;

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
		arrays[i] = put_array(fixture, block + (32UL << i), 32UL << i);
	add_block(fixture, &old->blocks, WORDS(fixture->constructor, arrays[0], arrays[1]));
	elements[0] = info(fixture, GHC_SMALL_MUT_ARR_PTRS_CLEAN, 0, 0);
	elements[1] = LARGE_BYTES / GHC_WORD - 2;
	elements[500] = elements[501] = arrays[2];
	stack = add_block(
		fixture, &old->blocks,
		WORDS(info(fixture, GHC_STACK, 0, 0), 3, 0, arrays[3], arrays[4], arrays[5] + 16));
	made_up_heap__put(&fixture->memory, stack->start + 2UL * GHC_WORD,
			  stack->start + 4UL * GHC_WORD);
}

static void a_pinned_array_is_live_only_if_a_pointer_leads_to_it(void **state)
{
	const uint64_t live = 32 + 128 + 512;
	struct heap_walk *walk;

	fill_with_pinned_arrays(*state);
	walk = walked_soundly(*state);
	assert_tally(walk, ghc_key(GHC_PINNED_BLOCK, 0), 1, live);
	assert_tally(walk, ghc_key(GHC_PINNED_DEAD, 0), 1, GHC_BLOCK_SIZE - live);
	assert_int_equal(walk->census->totals.fragmented_bytes,
			 6 * GHC_BLOCK_SIZE - live - LARGE_BYTES - 9UL * GHC_WORD);
	heap_walk__free(walk);
}

static void what_a_large_array_leaves_of_its_blocks_is_waste(void **state)
{
	struct fixture *fixture = *state;
	struct heap_walk *walk;

	put_array(
		fixture,
		add_group(fixture, &fixture->generations[1]->large_objects, LARGE_BYTES, 0)->start,
		96);
	walk = walked_soundly(fixture);
	assert_tally(walk, ghc_key(GHC_ARR_WORDS, 96), 1, 96);
	assert_tally(walk, ghc_key(GHC_SHRUNK_PART, 0), 1, LARGE_BYTES - 96);
	assert_int_equal(walk->census->totals.fragmented_bytes, 3 * GHC_BLOCK_SIZE - 96);
	heap_walk__free(walk);
}

/* Each is followed by a constructor, which is found only if the size is right. */
static const struct {
	uint32_t type;
	uint64_t words;
	uint64_t fields[4];
} sized_closures[] = {
	{ GHC_FUN, 4, { 0 } },
	{ GHC_THUNK, 5, { 0 } },
	{ GHC_THUNK_SELECTOR, 3, { 0 } },
	{ GHC_BCO, 7, { 9, 9, 9, UINT64_C(7) << 32 | 1 } },
	{ GHC_AP, 6, { 9, UINT64_C(2) << 32 | 1 } },
	{ GHC_PAP, 5, { UINT64_C(2) << 32 | 1 } },
	{ GHC_AP_STACK, 7, { 9, 3 } },
	{ GHC_ARR_WORDS, 5, { 17 } },
	{ GHC_MUT_ARR_PTRS_DIRTY, 8, { 4, 5 } },
	{ GHC_SMALL_MUT_ARR_PTRS_CLEAN, 6, { 4 } },
	{ GHC_TSO, 15, { 0 } },
	{ GHC_STACK, 9, { UINT64_C(1) << 32 | 6 } },
	{ GHC_TREC_CHUNK, 51, { 0 } },
	{ GHC_CONTINUATION, 6, { 9, 9, 2 } },
};

static void fill_with_every_size(struct fixture *fixture)
{
	uint64_t words[GHC_BLOCK_SIZE / GHC_WORD], count = 0;

	memset(words, 1, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(sized_closures); i++) {
		words[count] = info(fixture, sized_closures[i].type, 2, 1);
		for (int field = 0; field < 4; field++)
			words[count + 1 + field] = sized_closures[i].fields[field] ?: 1;
		count += sized_closures[i].words;
		words[count] = fixture->constructor;
		count += CONSTRUCTOR_BYTES / GHC_WORD;
	}
	add_block(fixture, &fixture->generations[1]->blocks, words, count);
}

static void each_closure_type_has_its_size(void **state)
{
	struct fixture *fixture = *state;
	struct heap_walk *walk;

	fill_with_every_size(fixture);
	walk = walked_soundly(fixture);
	assert_tally(walk, ghc_key(GHC_CONSTR, fixture->constructor), ARRAY_SIZE(sized_closures),
		     ARRAY_SIZE(sized_closures) * CONSTRUCTOR_BYTES);
	heap_walk__free(walk);
}

static void a_thread_is_a_word_longer_where_its_capability_comes_later(void **state)
{
	struct fixture *fixture = *state;
	uint64_t capability = pointer_to(fixture, info(fixture, GHC_BLACKHOLE, 1, 0));
	uint64_t thread = info(fixture, GHC_TSO, 0, 0);
	struct heap_walk *walk;

	add_block(fixture, &fixture->generations[1]->blocks,
		  WORDS(thread, [10] = capability, [15] = 128, fixture->constructor, 1, 2));
	walk = walked_soundly(fixture);
	assert_tally(walk, ghc_key(GHC_TSO, 0), 1, 16UL * GHC_WORD);
	heap_walk__free(walk);
}

static void slop_is_no_closure(void **state)
{
	struct fixture *fixture = *state;
	uint64_t *list = &fixture->generations[1]->blocks, constructor = fixture->constructor;
	uint64_t indirection = info(fixture, GHC_IND, 1, 0);
	/* What lies before it could pass for an info table. */
	uint64_t stale = add_block(fixture, list, WORDS(constructor, 0, GHC_CONSTR))->free;
	struct heap_walk *walk;

	add_block(fixture, list, WORDS(0, 0, indirection, 1, stale, constructor, 1, 2, 0));
	walk = walked_soundly(fixture);
	assert_tally(walk, ghc_key(GHC_SLOP, 0), 3, 4UL * GHC_WORD);
	assert_tally(walk, ghc_key(GHC_CONSTR, constructor), 2, 2UL * CONSTRUCTOR_BYTES);
	heap_walk__free(walk);
}

static void a_large_object_from_after_the_count_is_left_out(void **state)
{
	struct fixture *fixture = *state;

	add_group(fixture, &fixture->generations[0]->large_objects, LARGE_BYTES, 0)->flags = 0;
	fixture->arguments[GHC_END_LIVE_WORDS] = 0;
	heap_walk__free(walked_soundly(fixture));
}

static void the_rest_of_a_senseless_block_is_unreadable(void **state)
{
	struct fixture *fixture = *state;
	uint64_t *list = &fixture->generations[1]->blocks, constructor = fixture->constructor;
	uint64_t array = info(fixture, GHC_ARR_WORDS, 0, 0);
	struct heap_walk *walk;

	add_block(fixture, list, WORDS(constructor, 1, 2, 0x1000, constructor, 1, 2));
	add_block(fixture, list, WORDS(array, UINT64_MAX));
	walk = walked(fixture);
	assert_int_equal(walk->census->totals.bytes, CONSTRUCTOR_BYTES);
	assert_int_equal(walk->census->totals.unreadable_bytes, 6 * GHC_WORD);
	heap_walk__free(walk);
}

static void a_circle_of_blocks_fails(void **state)
{
	struct fixture *fixture = *state;
	uint64_t *list = &fixture->generations[1]->blocks;
	struct ghc_descriptor *last = add_constructor(fixture, list);

	add_constructor(fixture, list);
	last->link = *list;
	assert_ends(fixture, WALK_FAILED, "circle");
}

static void a_minor_collection_puts_the_walk_off(void **state)
{
	struct fixture *fixture = *state;

	fixture->arguments[GHC_END_GENERATION] = 0;
	assert_ends(fixture, WALK_PUT_OFF, "younger");
}

static void a_nonmoving_heap_is_refused(void **state)
{
	struct fixture *fixture = *state;

	fixture->generations[1]->block_count = 8;
	assert_ends(fixture, WALK_FAILED, "--nonmoving-gc");
}

static void a_damaged_heap_ends_the_walk(void **state)
{
	struct fixture *fixture = *state;

	fill_every_list(fixture);
	fill_with_every_size(fixture);
	fill_with_pinned_arrays(fixture);
	made_up_heap__fuzz(&fixture->memory, 1000, walk_heap, fixture);
}

#define HEAP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HEAP_TEST(every_list_is_counted),
		HEAP_TEST(a_pinned_array_is_live_only_if_a_pointer_leads_to_it),
		HEAP_TEST(what_a_large_array_leaves_of_its_blocks_is_waste),
		HEAP_TEST(each_closure_type_has_its_size),
		HEAP_TEST(a_thread_is_a_word_longer_where_its_capability_comes_later),
		HEAP_TEST(slop_is_no_closure),
		HEAP_TEST(a_large_object_from_after_the_count_is_left_out),
		HEAP_TEST(the_rest_of_a_senseless_block_is_unreadable),
		HEAP_TEST(a_circle_of_blocks_fails),
		HEAP_TEST(a_minor_collection_puts_the_walk_off),
		HEAP_TEST(a_nonmoving_heap_is_refused),
		HEAP_TEST(a_damaged_heap_ends_the_walk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
