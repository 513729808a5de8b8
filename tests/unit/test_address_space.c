/* Mappings over time, against a plain list of all that was ever mapped. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "target/address_space.h"

#define PAGES 64

static void answers_for_the_moment_asked(void **state)
{
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct elf_file *file = elf_cache__vdso(cache);
	struct address_space space = { 0 }, child = { 0 };

	(void)state;
	address_space__add(
		&space, &(struct mapping){ .start = 10, .end = 40, .since_ns = 100, .file = file });
	address_space__add(&space, &(struct mapping){ .start = 20, .end = 30, .since_ns = 200 });
	address_space__copy(&child, &space);
	address_space__clear(&space);
	elf_file__put(file);
	elf_cache__free(cache);

	assert_null(address_space__find(&child, 25, 99));
	assert_string_equal(elf_file__path(address_space__find(&child, 25, 199)->file), "[vdso]");
	assert_null(address_space__find(&child, 25, 200)->file);
	assert_non_null(address_space__find(&child, 30, 200)->file);
	assert_null(address_space__find(&child, 40, 200));
	address_space__clear(&child);
}

static void agrees_with_a_page_table_through_pruning(void **state)
{
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct elf_file *file = elf_cache__vdso(cache);
	struct address_space space = { 0 };
	uint64_t owners[PAGES] = { 0 };
	unsigned int seed = 1;

	(void)state;
	for (uint64_t step = 1; step <= 2000; step++) {
		/* Pairs share a time, and the later of them wins. */
		struct mapping mapping = { .offset = step * PAGES,
					   .since_ns = step / 2,
					   .file = file };

		mapping.start = (uint64_t)rand_r(&seed) % PAGES;
		mapping.end = mapping.start + 1 +
			      (uint64_t)rand_r(&seed) % MIN(12, PAGES - mapping.start);
		assert_true(address_space__add(&space, &mapping));
		for (uint64_t page = mapping.start; page < mapping.end; page++)
			owners[page] = mapping.offset;
		if (step % 50 == 0) {
			address_space__prune(&space, mapping.since_ns);
			assert_in_range(space.mappings.count, 1, PAGES);
		}
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found =
				address_space__find(&space, page, mapping.since_ns);

			assert_int_equal(found ? found->offset : 0, owners[page]);
		}
	}
	address_space__clear(&space);
	elf_file__put(file);
	elf_cache__free(cache);
}

static void is_bounded_and_ignores_repeats(void **state)
{
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct address_space space = { 0 };
	struct mapping mapping = { .start = 0, .end = 1, .file = elf_cache__vdso(cache) };

	(void)state;
	for (; mapping.since_ns < 100; mapping.since_ns++)
		assert_true(address_space__add(&space, &mapping));
	assert_int_equal(space.mappings.count, 1);
	while (address_space__add(&space, &mapping)) {
		mapping.start = mapping.end++;
		assert_in_range(mapping.start, 1, 100000);
	}
	assert_non_null(address_space__find(&space, 0, 0));
	address_space__clear(&space);
	elf_file__put(mapping.file);
	elf_cache__free(cache);
}

static void generated_code_never_crowds_out_a_file(void **state)
{
	const uint64_t count = 20000, far = 1 << 30;
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct elf_file *file = elf_cache__vdso(cache);
	struct address_space space = { 0 };

	(void)state;
	/* Half of it goes where a library was unloaded. */
	address_space__add(&space, &(struct mapping){ 0, 2 * count, .file = file });
	for (uint64_t i = 0; i < count; i++)
		assert_true(address_space__add(
			&space, &(struct mapping){ 4 * i, 4 * i + 1, .since_ns = 1 }));
	assert_true(address_space__add(&space, &(struct mapping){ far, far + 1, .since_ns = 1 }));
	/* And a new one is loaded into a gap. */
	assert_true(address_space__add(&space, &(struct mapping){ 3 * count + 1, 3 * count + 3,
								  .since_ns = 2, .file = file }));

	assert_ptr_equal(address_space__find(&space, 8, 0)->file, file);
	for (int pruned = 0; pruned < 2; pruned++) {
		assert_in_range(space.mappings.count + space.generated.count, 1, count / 4);
		for (uint64_t i = 0; i < count; i++)
			assert_null(address_space__find(&space, 4 * i, 2)->file);
		assert_ptr_equal(address_space__find(&space, 3 * count + 1, 2)->file, file);
		assert_null(address_space__find(&space, far / 2, 2));
		address_space__prune(&space, 2);
	}
	assert_int_equal(space.mappings.count, 1);
	address_space__clear(&space);
	elf_file__put(file);
	elf_cache__free(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(answers_for_the_moment_asked),
		cmocka_unit_test(agrees_with_a_page_table_through_pruning),
		cmocka_unit_test(is_bounded_and_ignores_repeats),
		cmocka_unit_test(generated_code_never_crowds_out_a_file),
	};

	return cmocka_run_group_tests_name("address_space", tests, NULL, NULL);
}
