/* The walk of Julia's heap, over one that is made up here. */
#include "made_up_heap.h"

#include "runtime/julia/heap.h"

#define OLD 2
#define SLOT UINT64_C(1024)
#define SLOTS 15
#define POOL 2
#define STRING_TAG (10 << 4)
#define SENTINEL 0x5e471e10
#define BIG_SIZE UINT64_C(4096)
/* Of 100 elements of 24 bytes, aligned. */
#define BUFFER_SIZE UINT64_C(2432)

/* Its threads are alike: each has the pages below, two big objects and two buffers. */
struct world {
	struct made_up_heap memory;
	struct julia_heap heap;
	uint64_t cell, array; /* tags */
	struct julia_page *type_page;
	/* Of the last thread. */
	uint64_t thread;
	struct julia_page *used_up, *current, *waiting, *dead, *newest;
	struct julia_big_object *big;
	uint64_t owner;
};

static const uint64_t no_arguments[TRIGGER_ARGUMENTS];

static void *at(struct world *world, uint64_t address)
{
	return made_up_heap__at(&world->memory, address);
}

static uint64_t take(struct world *world, uint64_t size)
{
	return made_up_heap__take(&world->memory, size, 16);
}

static void put(struct world *world, uint64_t address, uint64_t word)
{
	made_up_heap__put(&world->memory, address, word);
}

static uint64_t variable(struct world *world, uint64_t value)
{
	uint64_t address = take(world, WORD);

	put(world, address, value);
	return address;
}

static uint64_t slot(const struct julia_page *page, uint64_t index)
{
	return page->data + WORD + index * page->osize;
}

static struct julia_page *add_page(struct world *world, uint64_t list, uint64_t data,
				   uint64_t header)
{
	uint64_t address = take(world, sizeof(struct julia_page));
	struct julia_page *page = at(world, address);

	*page = (struct julia_page){ .next = *(uint64_t *)at(world, list),
				     .pool_n = POOL,
				     .has_marked = header & HEADER_MARKED,
				     .osize = SLOT,
				     .fl_begin_offset = UINT16_MAX,
				     .data = data };
	put(world, list, address);
	put(world, data, address);
	for (uint64_t i = 0; i < SLOTS; i++)
		put(world, slot(page, i), header);
	return page;
}

static uint64_t take_pages(struct world *world, uint64_t count)
{
	return made_up_heap__take(&world->memory, count * JULIA_PAGE_SIZE, JULIA_PAGE_SIZE);
}

static void record_free(struct julia_page *page, uint64_t first, uint16_t count)
{
	page->fl_begin_offset = (uint16_t)(slot(page, first) - page->data);
	page->nfree = count;
}

/* 43 cells are marked and 14 are not; 2 slots are for the owners; 16 are empty. */
static void add_pages(struct world *world)
{
	struct julia_pool *pools = at(world, world->thread + JULIA_THREAD_POOLS);
	uint64_t list = world->thread + JULIA_THREAD_PAGES, data = take_pages(world, 5);
	uint64_t live = world->cell | HEADER_MARKED, size = JULIA_PAGE_SIZE;

	world->used_up = add_page(world, list, data, live);
	world->waiting = add_page(world, list, data + 2 * size, live);
	world->current = add_page(world, list, data + size, live);
	world->dead = add_page(world, list, data + 3 * size, world->cell | OLD);
	world->newest = add_page(world, list, data + 4 * size, live);

	record_free(world->used_up, 4, 0);
	/* Its first two free slots have been taken since the sweep. */
	record_free(world->current, 1, 4);
	put(world, slot(world->current, 5), slot(world->current, 9));
	put(world, slot(world->current, 9), slot(world->waiting, 3));
	record_free(world->waiting, 3, 1);
	put(world, slot(world->waiting, 3), slot(world->dead, 0));
	record_free(world->dead, 0, 1);
	put(world, slot(world->dead, 0), 0);
	/* What is past its third slot looks alive, and is left over from an earlier use. */
	world->newest->nfree = SLOTS;

	pools[0].osize = WORD;
	pools[1].osize = 2 * WORD;
	pools[POOL] = (struct julia_pool){ slot(world->current, 5), slot(world->newest, 3), SLOT };
}

static uint64_t add_big(struct world *world, uint64_t next, uint64_t header)
{
	uint64_t address = take(world, BIG_SIZE);

	world->big = at(world, address);
	*world->big = (struct julia_big_object){ next, .size = BIG_SIZE, .header = header };
	return address;
}

static uint64_t add_owner(struct world *world, uint64_t index, uint64_t mark)
{
	world->owner = slot(world->used_up, index);
	*(struct memory_slot *)at(world, world->owner) =
		(struct memory_slot){ world->array | mark, 100, take(world, BUFFER_SIZE) };
	return (world->owner + WORD) | 1;
}

static uint64_t add_thread(struct world *world)
{
	uint64_t owners = take(world, 2 * WORD), list;

	world->thread = take(world, JULIA_THREAD_ROOT_TASK);
	add_pages(world);
	list = add_big(world, add_big(world, 0, STRING_TAG), STRING_TAG | HEADER_MARKED);
	put(world, world->thread + JULIA_THREAD_BIG_OBJECTS, add_big(world, list, SENTINEL));
	world->big = at(world, list);
	put(world, owners, add_owner(world, 0, 0));
	put(world, owners + WORD, add_owner(world, 1, HEADER_MARKED));
	*(struct julia_list *)at(world, world->thread + JULIA_THREAD_BUFFERS) =
		(struct julia_list){ 2, 5, owners };
	return world->thread;
}

static uint64_t add_type(struct world *world, uint32_t index)
{
	uint64_t layout = take(world, sizeof(struct datatype_layout));
	uint64_t address = slot(world->type_page, index);

	put(world, layout, 24);
	*(struct datatype_slot *)at(world, address) =
		(struct datatype_slot){ TAG_DATATYPE << 4, { .layout = layout, .hash = index } };
	return address + WORD;
}

static void make_world_of(struct world *world, uint64_t pages)
{
	struct julia_heap *heap = &world->heap;
	uint64_t table;

	*world = (struct world){ .memory = made_up_heap__new(pages * JULIA_PAGE_SIZE) };
	world->type_page = add_page(world, variable(world, 0), take_pages(world, 1), 0);
	world->type_page->osize = sizeof(struct datatype_slot);
	world->type_page->has_marked = true;
	world->cell = add_type(world, 0);
	world->array = add_type(world, 1);
	heap->small_typeof = take(world, TAG_LIMIT << 4);
	put(world, heap->small_typeof + STRING_TAG, add_type(world, 2));
	heap->sentinel_tag = variable(world, SENTINEL);
	heap->old_big_objects = variable(world, add_big(world, 0, SENTINEL));
	heap->spare_pages = variable(world, variable(world, 0));
	heap->gc_running = variable(world, 0);
	heap->gc_num = take(world, sizeof(struct julia_gc_num));
	table = take(world, 3 * WORD);
	heap->threads = variable(world, table);
	heap->thread_capacity = variable(world, 3);
	put(world, table, add_thread(world));
	put(world, table + 2 * WORD, add_thread(world));
}

static void make_world(struct world *world)
{
	make_world_of(world, 20);
}

static void free_world(struct world *world)
{
	hashmap__clear(&world->heap.fingerprints);
	free(world->memory.words);
}

static void walk_now(void *heap, struct heap_walk *walk)
{
	julia_walk_heap(heap, walk);
}

static void walk_marked(void *heap, struct heap_walk *walk)
{
	walk->arguments = no_arguments;
	julia_walk_heap(heap, walk);
}

static void walk_marked_without_pages(void *heap, struct heap_walk *walk)
{
	walk->census->has_pages = false;
	walk_marked(heap, walk);
}

static struct heap_walk *walk_with(struct world *world, void (*how)(void *, struct heap_walk *))
{
	struct heap_walk *walk = made_up_heap__walk(&world->memory);

	how(&world->heap, walk);
	assert_balanced(walk);
	return walk;
}

/* The figures are those of each of the two threads. */
static void assert_tally(struct heap_walk *walk, uint64_t tag, uint64_t objects, uint64_t bytes)
{
	uint32_t index = heap_walk__find_tally(walk, tag);

	assert_int_equal(walk->status, WALK_GOES_ON);
	assert_false(heap_walk__is_doubtful(walk));
	assert_int_equal(walk->tallies.items[index].objects, 2 * objects);
	assert_int_equal(walk->tallies.items[index].bytes, 2 * bytes);
}

TEST(at_a_collection_only_what_is_marked_counts)
{
	struct world world;

	make_world(&world);
	for (int with_pages = 0; with_pages < 2; with_pages++) {
		struct heap_walk *walk =
			walk_with(&world, with_pages ? walk_marked : walk_marked_without_pages);
		const struct census_totals *totals = &walk->census->totals;

		assert_tally(walk, world.cell, 43, 43 * SLOT);
		assert_tally(walk, world.array, 1, SLOT + BUFFER_SIZE);
		assert_tally(walk, STRING_TAG, 1, BIG_SIZE);
		assert_int_equal(totals->garbage_bytes, 2 * (15 * SLOT + BUFFER_SIZE + BIG_SIZE));
		assert_int_equal(totals->heap_bytes,
				 11 * (uint64_t)JULIA_PAGE_SIZE + 4 * (BUFFER_SIZE + BIG_SIZE));
		heap_walk__free(walk);
	}
	free_world(&world);
}

TEST(at_any_other_time_all_but_the_empty_slots_count)
{
	struct heap_walk *walk;
	struct world world;

	make_world(&world);
	walk = walk_with(&world, walk_now);
	assert_tally(walk, world.cell, 57, 57 * SLOT);
	assert_tally(walk, world.array, 2, 2 * (SLOT + BUFFER_SIZE));
	assert_tally(walk, STRING_TAG, 2, 2 * BIG_SIZE);
	heap_walk__free(walk);
	free_world(&world);
}

TEST(neighbouring_big_objects_are_read_together_in_either_order)
{
	for (int ascends = 0; ascends < 2; ascends++) {
		struct julia_big_object *tail;
		struct heap_walk *walk;
		struct world world;
		uint64_t first;

		/* They end where the memory does, so that a read ahead can fail. */
		make_world_of(&world, 20 + 100);
		first = HEAP_BASE + world.memory.size - 400 * BIG_SIZE;
		tail = at(&world, *(uint64_t *)at(&world, world.heap.old_big_objects));
		for (uint64_t i = 0; i < 400; i++) {
			tail->next = first + (ascends ? i : 399 - i) * BIG_SIZE;
			tail = at(&world, tail->next);
			*tail = (struct julia_big_object){ .size = BIG_SIZE, .header = STRING_TAG };
		}
		walk = walk_with(&world, walk_now);
		assert_tally(walk, STRING_TAG, 202, 202 * BIG_SIZE);
		assert_in_range(world.memory.reads, 1, 100);
		heap_walk__free(walk);
		free_world(&world);
	}
}

static void assert_slots(const struct census *census, uint64_t data, const char *expected)
{
	char drawn[SLOTS + 1] = "";

	vec_for_each(page, &census->pages) {
		for (uint32_t i = 0; page->address == data && i < page->slot_count; i++) {
			uint32_t type = census->slots.items[page->first_slot + i];

			drawn[i] = type == CENSUS_EMPTY ? '.' : type == CENSUS_GARBAGE ? 'x' : 'o';
		}
	}
	assert_string_equal(drawn, expected);
}

TEST(each_slot_is_live_empty_or_garbage)
{
	struct heap_walk *walk;
	struct world world;

	make_world(&world);
	walk = walk_with(&world, walk_marked);
	assert_slots(walk->census, world.used_up->data, "xoooooooooooooo");
	assert_slots(walk->census, world.current->data, "ooooo.ooo.ooooo");
	assert_slots(walk->census, world.waiting->data, "ooo.ooooooooooo");
	assert_slots(walk->census, world.dead->data, ".xxxxxxxxxxxxxx");
	assert_slots(walk->census, world.newest->data, "ooo............");
	heap_walk__free(walk);
	free_world(&world);
}

/* Walks it with one word changed. Returns the problem, or NULL and the parts that were lost. */
static const char *walk_changed(struct world *world, void *place, uint64_t word, uint64_t *lost)
{
	struct heap_walk *walk;
	const char *problem;
	uint64_t sound;

	memcpy(&sound, place, WORD);
	memcpy(place, &word, WORD);
	walk = walk_with(world, walk_now);
	memcpy(place, &sound, WORD);
	problem = walk->problem;
	*lost = walk->census->totals.unreadable_parts;
	heap_walk__free(walk);
	return problem;
}

static void assert_ends(struct world *world, void *place, uint64_t word, const char *problem)
{
	uint64_t lost;

	assert_non_null(strstr(walk_changed(world, place, word, &lost) ?: "", problem));
}

static void assert_loses(struct world *world, void *place, uint64_t word, uint64_t parts)
{
	uint64_t lost;

	assert_null(walk_changed(world, place, word, &lost));
	assert_int_equal(lost, parts);
}

TEST(what_cannot_be_walked_ends_the_walk)
{
	struct world world;
	const struct julia_heap *heap = &world.heap;
	uint64_t *pages;

	make_world(&world);
	pages = at(&world, world.thread + JULIA_THREAD_PAGES);
	assert_ends(&world, at(&world, heap->gc_running), 1, "being collected");
	assert_ends(&world, at(&world, heap->thread_capacity), 0, "not started");
	assert_ends(&world, at(&world, heap->thread_capacity), 1 << 30, "more threads");
	assert_ends(&world, at(&world, heap->sentinel_tag), 16, "not laid out");
	assert_ends(&world, at(&world, world.thread + JULIA_THREAD_POOLS + 16), 0, "not laid out");
	assert_ends(&world, at(&world, world.thread + JULIA_THREAD_BUFFERS), 6, "not laid out");
	assert_ends(&world, &world.used_up->next, *pages, "circle");
	assert_ends(&world, &world.used_up->data, world.dead->data, "listed twice");
	free_world(&world);
}

TEST(a_damaged_part_is_lost_and_the_rest_is_counted)
{
	struct world world;

	make_world(&world);
	assert_loses(&world, &world.waiting->data, JULIA_PAGE_SIZE, 1);
	assert_loses(&world, at(&world, world.waiting->data), 0, 1);
	assert_loses(&world, at(&world, slot(world.current, 9)), slot(world.current, 5), 1);
	assert_loses(&world, &world.big->size, UINT64_C(1) << 40, 1);
	assert_loses(&world, &world.big->next, 8, 1);
	assert_loses(&world, at(&world, world.owner + WORD), UINT64_C(1) << 62, 1);
	assert_loses(&world, at(&world, world.cell - WORD), 0, 1);
	/* A thread may be stopped between taking a slot and writing its header. */
	assert_loses(&world, at(&world, slot(world.newest, 2)), 0, 0);
	free_world(&world);
}

static bool is_recalled(struct world *world, uint64_t tag)
{
	struct heap_memory memory = { made_up_heap__read, &world->memory };
	struct datatype type;

	return julia_heap__recall_type(&world->heap, memory, tag, &type);
}

TEST(a_type_that_is_collected_after_the_walk_is_not_recalled)
{
	struct datatype_slot *cell;
	struct world world;

	make_world(&world);
	cell = at(&world, world.cell - WORD);
	heap_walk__free(walk_with(&world, walk_marked));
	((struct julia_gc_num *)at(&world, world.heap.gc_num))->pause++;
	assert_true(is_recalled(&world, world.cell));
	assert_true(is_recalled(&world, STRING_TAG));

	/* Its slot is freed, and then taken by another type. */
	cell->header = slot(world.type_page, 9);
	assert_false(is_recalled(&world, world.cell));
	*cell = (struct datatype_slot){ TAG_DATATYPE << 4, { .parameters = 16 } };
	assert_false(is_recalled(&world, world.cell));

	/* A whole page is freed, and keeps its contents. */
	assert_true(is_recalled(&world, world.array));
	world.type_page->has_marked = false;
	assert_false(is_recalled(&world, world.array));
	free_world(&world);
}

TEST(a_damaged_heap_is_walked_within_bounds)
{
	struct world world;

	make_world(&world);
	made_up_heap__fuzz(&world.memory, 700, walk_now, &world.heap);
	made_up_heap__fuzz(&world.memory, 700, walk_marked, &world.heap);
	made_up_heap__fuzz(&world.memory, 700, walk_marked_without_pages, &world.heap);
	free_world(&world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(at_a_collection_only_what_is_marked_counts),
		cmocka_unit_test(at_any_other_time_all_but_the_empty_slots_count),
		cmocka_unit_test(neighbouring_big_objects_are_read_together_in_either_order),
		cmocka_unit_test(each_slot_is_live_empty_or_garbage),
		cmocka_unit_test(what_cannot_be_walked_ends_the_walk),
		cmocka_unit_test(a_damaged_part_is_lost_and_the_rest_is_counted),
		cmocka_unit_test(a_type_that_is_collected_after_the_walk_is_not_recalled),
		cmocka_unit_test(a_damaged_heap_is_walked_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
