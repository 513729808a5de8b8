/* Go's tables of values and of inlined calls, as a damaged file may have them. */
#include "elf_fixture.h"
#include "unit.h"

#include "runtime/go/functions.h"

#define TEXT 0x1000
#define CODE_SIZE (1 << 20)

/* One function, "f", whose only inlined call is made at its own start. */
struct tables {
	uint32_t bucket[CODE_SIZE / 4096 * 5];
	uint32_t functions[22];
	uint32_t tree[4];
	char names[4];
	uint8_t values[1 << 20];
};

struct counter {
	struct frame_sink sink;
	int frames;
};

static void count_frame(struct frame_sink *sink, const struct named_frame *frame)
{
	(void)frame;
	((struct counter *)sink)->frames++;
}

/* Its table of inlining is `pattern`, over and over. */
static int count_frames(const char *pattern, size_t size, uint64_t offset)
{
	static struct tables tables = {
		.functions = { [2] = CODE_SIZE, [1] = 16, [11] = 3, [14] = 4 << 24, [17] = 1 },
		.names = "f",
	};
	struct counter counter = { .sink.add = count_frame };
	struct go_module module;
	struct go_code code = { .module = &module };
	void *fixture;
	uint64_t at;

	for (size_t i = 1; i < sizeof(tables.values); i++)
		tables.values[i] = (uint8_t)pattern[(i - 1) % size];
	fixture__set_up(&fixture);
	write_file("tables", &tables, sizeof(tables));
	build_library(
		"go.so", "",
		"asm(\".data; .globl tables; .type tables, @object; tables: .incbin \\\"tables\\\"; .size tables, 1\");");
	code.file = fixture__open(fixture, "go.so");
	at = elf_file__symbol_address(code.file, "tables");
	module = (struct go_module){
		.names = { at + offsetof(struct tables, names), sizeof(tables.names) },
		.values = { at + offsetof(struct tables, values), sizeof(tables.values) },
		.functions = { at + offsetof(struct tables, functions), sizeof(tables.functions) },
		.function_count = 1,
		.buckets = at,
		.text = TEXT,
		.code = { TEXT, TEXT + CODE_SIZE },
		.function_data = at + offsetof(struct tables, tree),
	};
	go_code__add_frames(&code, TEXT + offset, &counter.sink);
	elf_file__put(code.file);
	fixture__tear_down(&fixture);
	return counter.frames;
}

TEST(a_call_that_is_inlined_in_itself_is_shown_once)
{
	assert_int_equal(count_frames("\2\1", 2, 0), 2);
}

TEST(a_value_that_holds_for_no_code_ends_its_table)
{
	assert_int_equal(count_frames("\4\0\1\1", 4, 0), 1);
}

TEST(an_endless_table_is_given_up)
{
	assert_int_equal(count_frames("\2\1\1\1", 4, 1000), 2);
	assert_int_equal(count_frames("\2\1\1\1", 4, 400000), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_that_is_inlined_in_itself_is_shown_once),
		cmocka_unit_test(a_value_that_holds_for_no_code_ends_its_table),
		cmocka_unit_test(an_endless_table_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
