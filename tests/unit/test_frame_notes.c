/* The notes of an interpreter's frames, whose texts and sizes are the target's choice. */
#include "unit.h"

#include <string.h>

#include "gctrace/runtime/cpython_lines.h"
#include "stack/noted_frames.h"
#include "stack/stack.h"

static struct frame_notes notes;
static struct note_reader reader;
static struct recoder recoder;
static struct frame_run run;

static void put(enum note_type type, uint8_t width, const void *bytes, size_t size, uint32_t value)
{
	struct note note = { type, width, (uint16_t)size, value };

	memcpy(notes.bytes + notes.size, &note, sizeof(note));
	memcpy(notes.bytes + notes.size + sizeof(note), bytes, size);
	notes.size += NOTE_ROOM(size);
}

static void put_text(enum note_type type, const char *text, uint32_t follower)
{
	put(type, 0, text, strlen(text), follower);
}

static void start_reading(void)
{
	note_reader__open(&reader, &notes, &recoder);
	note_reader__next_run(&reader, &run);
}

static void assert_next(const char *name, const char *file, uint32_t line)
{
	struct named_frame frame;

	assert_true(note_reader__next_frame(&reader, &run, &frame));
	assert_string_equal(frame.name, name);
	assert_string_equal(frame.file ?: "none", file);
	assert_int_equal(frame.line, line);
}

static int forget(void **state)
{
	(void)state;
	notes.size = 0;
	recoder__clear(&recoder);
	return 0;
}

TEST(parts_of_any_width_make_one_name)
{
	put(NOTE_NAME, 1, "gr\xf6\xdf", 4, '#');
	put(NOTE_NAME, 2, "\x62\x97\x35\xd8\x24\xdd", 6, '.');
	put(NOTE_NAME, 4, "\x24\xd5\x01\x00\0\0\0\0", 8, 0);
	put_text(NOTE_FILE, "/srv/", 0);
	put_text(NOTE_MORE_FILE, "app.rb", 0);
	put(NOTE_FRAME, 0, "", 0, 7);
	put_text(NOTE_NAME, "builtin", 0);
	put(NOTE_BUILTIN_FRAME, 0, "", 0, 0);
	put_text(NOTE_NAME, "same file", 0);
	put(NOTE_FRAME, 0, "", 0, 9);
	start_reading();

	assert_int_equal(run.frame_count, 3);
	assert_next("größ#面𝔤.𝔤?", "/srv/app.rb", 7);
	assert_next("builtin", "none", 0);
	assert_next("same file", "/srv/app.rb", 9);
}

TEST(what_could_not_be_read_is_not_guessed)
{
	put_text(NOTE_NAME, "half", 0);
	put_text(NOTE_NAME, "", 0);
	put_text(NOTE_FILE, "/half", 0);
	put_text(NOTE_MORE_FILE, "", 0);
	put_text(NOTE_MORE_FILE, "/rest", 0);
	put(NOTE_FRAME, 0, "", 0, 3);
	put(NOTE_NAME, 2,
	    "a\0\x00\xdc"
	    "b\0",
	    6, 0);
	put(NOTE_FRAME, 0, "", 0, 0);
	start_reading();

	assert_next(UNKNOWN_FRAME_NAME, "none", 0);
	assert_next("a…", "none", 0);
}

TEST(random_notes_end_within_their_size)
{
	uint64_t seed = 1, frames = 0;
	struct named_frame frame;

	for (int round = 0; round < 300; round++) {
		uint8_t bytes[MAX_NOTED_TEXT];

		for (notes.size = 0; notes.size < sizeof(notes.bytes) - NOTE_ROOM(sizeof(bytes));) {
			size_t size =
				random_below(&seed, 2) ? 8 : random_below(&seed, sizeof(bytes) + 1);

			memset(bytes, (int)random_below(&seed, 256), size);
			put(random_below(&seed, round % 2 ? 9 : 4), (uint8_t)random_below(&seed, 6),
			    bytes, size, (uint32_t)random_below(&seed, 128));
		}
		notes.size = (uint32_t)random_below(&seed, 2 * sizeof(notes.bytes));
		for (start_reading(); run.frame_count; note_reader__next_run(&reader, &run)) {
			for (; note_reader__next_frame(&reader, &run, &frame); frames++)
				assert_in_range(strlen(frame.name), 0, NOTED_TEXT_SIZE - 1);
			assert_in_range(reader.at, 1, MIN(notes.size, sizeof(notes.bytes)));
		}
	}
	assert_true(frames > 1000);
}

static uint32_t python_line(const uint8_t *table, size_t size, int32_t instruction)
{
	struct cpython_line_search search = { .units_ahead = instruction, .line = 100 };

	for (size_t i = 0; i < size && !cpython_line_search__feed(&search, table[i]); i++)
		;
	return cpython_line_search__result(&search);
}

TEST(pythons_lines_go_forth_and_back)
{
	static const uint8_t table[] = {
		0x81, 0x00,		      /* two units on the first line */
		0xe0, 0x01, 0x02,	      /* one, two lines on */
		0xe8, 0x48, 0x03,	      /* one, 100 lines on */
		0xf8,			      /* one with no line */
		0xf0, 0x07, 0x00, 0x01, 0x01, /* one, three lines back */
	};
	static const uint32_t lines[] = { 100, 100, 102, 202, 0, 199, 0 };

	for (int32_t i = 0; i < (int32_t)ARRAY_SIZE(lines); i++)
		assert_int_equal(python_line(table, sizeof(table), i), lines[i]);
	assert_int_equal(python_line(table, 7, 3), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(parts_of_any_width_make_one_name, forget),
		cmocka_unit_test_teardown(what_could_not_be_read_is_not_guessed, forget),
		cmocka_unit_test_teardown(random_notes_end_within_their_size, forget),
		cmocka_unit_test(pythons_lines_go_forth_and_back),
	};

	return cmocka_run_group_tests_name("frame_notes", tests, NULL, NULL);
}
