/* The compact tables of runtimes: HotSpot's streams, V8's positions, Python's and Ruby's lines. */
#include "fuzz.h"
#include "gctrace/runtime/cpython_lines.h"
#include "gctrace/runtime/ruby_lines.h"
#include "runtime/jvm/encodings.h"
#include "runtime/v8/positions.h"

static struct input ruby_table;

static void read_jvm(struct input table, uint32_t place, bool variant)
{
	struct jvm_stream stream = { table.bytes, table.bytes + table.size,
				     .avoids_zero = variant };
	jvm_lines lines = { 0 };

	jvm_stream__unsigned(&stream);
	jvm_stream__lines(&stream, &lines);
	jvm_lines__find(&lines, place);
	vec_free(&lines);
}

/* The first half is the table, and the second the code. */
static void read_v8(struct input input, uint32_t place, bool variant)
{
	size_t half = input.size / 2;
	uint8_t *table = xmemdup(input.bytes, half, half);
	uint8_t *code = xmemdup(input.bytes + half, half, half);
	struct v8_positions positions = { table, half, variant, code, half };

	v8_positions__of_call(&positions, place);
	v8_positions__of_slow_path(&positions, place % (half + 1));
	free(table);
	free(code);
}

static void read_cpython(struct input table, uint32_t place)
{
	struct cpython_line_search search = { .units_ahead = (int32_t)place, .line = 1 };

	while (table.size && !cpython_line_search__feed(&search, input__number(&table, 1)))
		;
	assert(cpython_line_search__result(&search) <= INT32_MAX);
}

static __u64 load_ruby_word(__u64 address)
{
	size_t at = MIN(address, ruby_table.size);

	return input__number(&(struct input){ ruby_table.bytes + at, ruby_table.size - at }, 8);
}

FUZZ(input)
{
	bool variant = input__number(&input, 1) & 1;
	uint32_t place = input__number(&input, 2);

	read_jvm(input, place, variant);
	read_v8(input, place, variant);
	read_cpython(input, place);
	ruby_table = input;
	ruby_find_rank(0, place, load_ruby_word);
}
