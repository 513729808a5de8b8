#include "runtime/cpython/layout.h"

#include <string.h>

#include "util/alloc.h"

#define COOKIE_TEXT "xdebugpy"
#define FINAL_RELEASE 0xf
#define MAX_SMALL_STRUCT 4096
#define MAX_LARGE_STRUCT (16 << 20)

/* From the headers of 3.11.2 and 3.11.7, which agree. */
static const struct cpython_layout layout_3_11 = {
	.interpreters_head = 40,
	.interpreter = { .next = 0, .threads_head = 16, .gc_stats = 776 },
	.thread = { .next = 8,
		    .interp = 16,
		    .thread_id = 152,
		    .cframe = 56,
		    .current_frame = 8,
		    .previous_cframe = 16 },
	.frame = { .previous = 48, .executable = 32, .instr_ptr = 56, .owner = 69, .is_entry = 68 },
	.code = { .filename = 112,
		  .qualname = 128,
		  .linetable = 136,
		  .firstlineno = 72,
		  .code_adaptive = 184 },
	.text = { .length = 16, .state = 32, .kind_shift = 2, .size = 48, .compact_size = 72 },
	.ob_type = 8,
	.bytes_size = 16,
	.bytes_value = 32,
};

/* From those of 3.12.1 and a late 3.12, which agree too. */
static const struct cpython_layout layout_3_12 = {
	.interpreters_head = 40,
	.interpreter = { .next = 0, .threads_head = 72, .gc_stats = 240 },
	.thread = { .next = 8, .interp = 16, .thread_id = 136, .cframe = 56, .current_frame = 0 },
	.frame = { .previous = 8, .executable = 0, .instr_ptr = 56, .owner = 70 },
	.code = { .filename = 112,
		  .qualname = 128,
		  .linetable = 136,
		  .firstlineno = 68,
		  .code_adaptive = 192 },
	.text = { .length = 16, .state = 32, .kind_shift = 2, .size = 40, .compact_size = 56 },
	.ob_type = 8,
	.bytes_size = 16,
	.bytes_value = 32,
	.resumes = { 151, 240 },
};

enum {
	WORD_VERSION = 1,
	WORD_FREE_THREADED,
	WORD_RUNTIME,
	WORD_INTERPRETER = 6,
};

/*
 * _Py_DebugOffsets has a section for each struct: its size, and then offsets. These are the words
 * at which the sections start, and the places within them that differ between versions.
 */
static const struct sections {
	unsigned int minor;
	uint8_t thread, frame, code, object, bytes, text, gc;
	uint8_t interpreter_gc, thread_id;
	uint8_t resumes[CPYTHON_MAX_RESUMES]; /* from opcode_ids.h */
} known_sections[] = {
	{ 13, 19, 28, 34, 44, 64, 67, 71, 4, 5, { 149, 207, 236 } },
	{ 14, 22, 31, 39, 50, 74, 77, 81, 5, 5, { 128, 196, 245 } },
	{ 15, 22, 39, 47, 58, 86, 89, 94, 5, 8, { 128, 200, 201, 244 } },
};

struct offset_reader {
	const uint64_t *words;
	bool has_failed;
};

static uint32_t large_offset(struct offset_reader *reader, int section, int field)
{
	const uint64_t *words = reader->words + section;

	reader->has_failed |= words[0] > MAX_LARGE_STRUCT || words[field] >= words[0];
	return (uint32_t)words[field];
}

static uint16_t offset(struct offset_reader *reader, int section, int field)
{
	reader->has_failed |= reader->words[section] > MAX_SMALL_STRUCT;
	return (uint16_t)large_offset(reader, section, field);
}

static void read_collector(struct offset_reader *reader, const struct sections *at,
			   struct cpython_layout *layout)
{
	uint32_t gc = large_offset(reader, WORD_INTERPRETER, at->interpreter_gc);
	bool is_free_threaded = reader->words[WORD_FREE_THREADED];
	uint64_t rings_size;

	layout->interpreter.gc_collecting = gc + offset(reader, at->gc, 1);
	if (at->minor < 15) {
		/* generation_stats comes just before. */
		layout->interpreter.gc_stats =
			layout->interpreter.gc_collecting -
			CPYTHON_GENERATIONS * (uint32_t)sizeof(struct cpython_gc_counts);
		return;
	}
	/* GC_YOUNG_STATS_SIZE and GC_OLD_STATS_SIZE. A word follows each ring, and one the last. */
	layout->young_stats = is_free_threaded ? 1 : 11;
	layout->old_stats = is_free_threaded ? 1 : 3;
	layout->interpreter.gc_stats = gc + offset(reader, at->gc, 4);
	rings_size = (layout->young_stats + 2UL * layout->old_stats) * CPYTHON_RING_ENTRY_SIZE +
		     CPYTHON_GENERATIONS * sizeof(uint64_t);
	reader->has_failed |= reader->words[at->gc + 3] - rings_size > sizeof(uint64_t);
}

static bool read_offsets(const uint64_t *words, const struct sections *at,
			 struct cpython_layout *layout)
{
	bool has_own_bytecode = words[WORD_FREE_THREADED] && at->minor >= 14;
	struct offset_reader reader = { words, false };

	*layout = (struct cpython_layout){ 0 };
	layout->interpreters_head = large_offset(&reader, WORD_RUNTIME, 2);
	layout->interpreter.next = large_offset(&reader, WORD_INTERPRETER, 2);
	layout->interpreter.threads_head = large_offset(&reader, WORD_INTERPRETER, 3);
	read_collector(&reader, at, layout);
	memcpy(layout->resumes, at->resumes, sizeof(layout->resumes));

	layout->thread.next = offset(&reader, at->thread, 2);
	layout->thread.interp = offset(&reader, at->thread, 3);
	layout->thread.current_frame = offset(&reader, at->thread, 4);
	layout->thread.thread_id = offset(&reader, at->thread, at->thread_id);

	layout->frame.previous = offset(&reader, at->frame, 1);
	layout->frame.executable = offset(&reader, at->frame, 2);
	layout->frame.instr_ptr = offset(&reader, at->frame, 3);
	layout->frame.owner = offset(&reader, at->frame, 5);

	layout->code.filename = offset(&reader, at->code, 1);
	layout->code.qualname = offset(&reader, at->code, 3);
	layout->code.linetable = offset(&reader, at->code, 4);
	layout->code.firstlineno = offset(&reader, at->code, 5);
	layout->code.code_adaptive = offset(&reader, at->code, 9);
	if (has_own_bytecode) {
		layout->frame.tlbc_index = offset(&reader, at->frame, 7);
		layout->code.tlbc = offset(&reader, at->code, 10);
	}

	layout->ob_type = offset(&reader, at->object, 1);
	layout->bytes_size = offset(&reader, at->bytes, 1);
	layout->bytes_value = offset(&reader, at->bytes, 2);

	layout->text.state = offset(&reader, at->text, 1);
	layout->text.length = offset(&reader, at->text, 2);
	layout->text.size = offset(&reader, at->text, 3);
	layout->text.compact_size = layout->text.size + 2 * sizeof(uint64_t);
	/* Those builds give `interned` a byte of its own. */
	layout->text.kind_shift = has_own_bytecode ? 8 : 2;

	/* In a table with a word more or less than is thought, these would not line up. */
	return !reader.has_failed && layout->ob_type + sizeof(uint64_t) == words[at->object] &&
	       layout->bytes_size == words[at->object] && layout->text.length == words[at->object];
}

bool cpython_find_layout(uint32_t version, const struct cpython_debug_offsets *offsets,
			 struct cpython_layout *layout)
{
	unsigned int minor = version >> 16 & 0xff;

	if (version >> 24 != 3 || (version >> 4 & 0xf) != FINAL_RELEASE)
		return false;
	if (minor == 11 || minor == 12) {
		*layout = minor == 11 ? layout_3_11 : layout_3_12;
		return true;
	}
	if (memcmp(offsets->words, COOKIE_TEXT, sizeof(offsets->words[0])) != 0 ||
	    offsets->words[WORD_VERSION] != version)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(known_sections); i++) {
		if (known_sections[i].minor == minor)
			return read_offsets(offsets->words, &known_sections[i], layout);
	}
	return false;
}
