/* The hash map and the interner, against plain arrays. */
#include <stdio.h>

#include "unit.h"
#include "util/hashmap.h"
#include "util/interner.h"

#define KEYS 500

TEST(a_hashmap_agrees_with_an_array_through_insertions_and_removals)
{
	uint64_t model[KEYS] = { 0 }, seed = 1;
	struct hashmap map = { 0 };
	size_t count = 0;

	for (uint64_t step = 1; step < 50000; step++) {
		uint64_t key = random_below(&seed, KEYS);
		const struct hashmap_entry *entry = hashmap__find(&map, key);

		assert_int_equal(entry ? entry->value : 0, model[key]);
		count -= model[key] != 0;
		model[key] = random_below(&seed, 3) ? step : 0;
		count += model[key] != 0;
		if (model[key])
			hashmap__insert(&map, key)->value = step;
		else
			hashmap__remove(&map, key);
		assert_int_equal(map.count, count);
	}
	hashmap_for_each(entry, &map) {
		assert_int_equal(entry->value, model[entry->key]);
		count--;
	}
	assert_int_equal(count, 0);
	hashmap__clear(&map);
}

TEST(keys_are_numbered_in_order_of_arrival)
{
	uint32_t numbers[KEYS] = { 0 }, count = 0;
	struct interner interner = { 0 };
	char zeroes[KEYS] = { 0 };
	uint64_t seed = 2;

	/* The keys differ in nothing but length, and one is empty. */
	for (int step = 0; step < 5000; step++) {
		size_t size = random_below(&seed, KEYS);

		assert_int_equal(interner__find(&interner, zeroes, size), numbers[size] - 1);
		if (!numbers[size])
			numbers[size] = ++count;
		assert_int_equal(interner__add(&interner, zeroes, size, SIZE_MAX),
				 numbers[size] - 1);
	}
	assert_int_equal(interner.count, count);
	interner__clear(&interner);
}

TEST(a_full_interner_still_knows_its_keys)
{
	struct interner interner = { .key_size = sizeof(uint64_t) };

	for (int round = 0; round < 2; round++) {
		for (uint64_t key = 0; key < KEYS; key++)
			assert_int_equal(interner__add(&interner, &key, sizeof(key), 100),
					 key < 100 ? key : INTERNER_ABSENT);
	}
	interner__freeze(&interner);
	assert_int_equal(*(const uint64_t *)interner__key(&interner, 99), 99);
	interner__clear(&interner);
}

TEST(min_and_max_evaluate_each_argument_once)
{
	int readings[] = { 7, 0, 1, 9 }, *next = readings;

	assert_int_equal(MAX(*next++, 5), 7);
	assert_int_equal(MIN(5, MAX(*next++, -1)), 0);
	assert_ptr_equal(next, readings + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hashmap_agrees_with_an_array_through_insertions_and_removals),
		cmocka_unit_test(keys_are_numbered_in_order_of_arrival),
		cmocka_unit_test(a_full_interner_still_knows_its_keys),
		cmocka_unit_test(min_and_max_evaluate_each_argument_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
