/*
 * V8 knows a function's place as an offset in its script, and works out lines only on demand. So
 * the script's text is read once, for where its lines end, and then dropped.
 */
#include "runtime/v8/functions.h"

#include <stdio.h>

#include "util/clock.h"
#include "util/search.h"
#include "util/text.h"

/* Past these, all are dropped, and those in use come back. */
#define MAX_FUNCTIONS 65536
#define MAX_TABLE_BYTES (8 << 20)
#define TABLE_OVERHEAD 128
#define MAX_LINES (1 << 20)
/* A program may make scripts without end. */
#define MAX_SOURCE_BYTES (64 << 20)
#define SOURCE_BYTES_PER_S (1 << 20)
#define CHUNK_BYTES 32768
#define FILE_SCHEME "file://"

struct line_end {
	uint32_t next; /* where the next line starts */
};

struct line_table {
	VEC(struct line_end) ends;
	uint32_t known; /* how much of the text they cover */
	int32_t first_line;
};

struct description {
	struct v8_function function;
	struct v8_script script;
	uint64_t identity;
};

static uint32_t unit_at(const uint8_t *bytes, size_t at, unsigned int width)
{
	return width == 2 ? bytes[at] | (uint32_t)bytes[at + 1] << 8 : bytes[at];
}

static void drop_scripts(struct v8_functions *functions)
{
	hashmap_for_each(entry, &functions->scripts) {
		struct line_table *table = entry->pointer;

		vec_free(&table->ends);
		free(table);
	}
	hashmap__clear(&functions->scripts);
	functions->table_bytes = 0;
}

static bool may_read(struct v8_functions *functions, uint64_t bytes)
{
	uint64_t now = now_ns();
	uint64_t earned = functions->allowance_ns ? (now - functions->allowance_ns) /
							    (NS_PER_S / SOURCE_BYTES_PER_S)
						  : MAX_SOURCE_BYTES;

	functions->allowance = MIN(functions->allowance + earned, MAX_SOURCE_BYTES);
	functions->allowance_ns = now;
	if (bytes > functions->allowance)
		return false;
	functions->allowance -= bytes;
	return true;
}

/* `last` is the unit before these. */
static void find_line_ends(struct line_table *table, const uint8_t *bytes, size_t size,
			   unsigned int width, uint32_t *last)
{
	uint32_t before = *last, read = table->known;

	for (size_t at = 0; at < size && table->ends.count < MAX_LINES; at += width) {
		uint32_t unit = unit_at(bytes, at, width);

		read++;
		if (unit == '\n' && before == '\r')
			vec_last(&table->ends)->next = read;
		else if (unit == '\n' || unit == '\r' || (unit | 1) == 0x2029)
			vec_push(&table->ends, (struct line_end){ read });
		before = unit;
	}
	*last = before;
	table->known = read;
}

/* The parser has put a source in one piece. */
static bool find_source(struct v8_memory *memory, uint64_t script, struct v8_text *text)
{
	uint64_t source = v8_field(memory, script, V8_SCRIPT_SOURCE);
	int step = V8_TEXT_GOES_ON;

	*text = (struct v8_text){ .string = source, .node = source };
	for (int i = 0; i < V8_MAX_TEXT_STEPS && step == V8_TEXT_GOES_ON; i++)
		step = v8_text__step(memory, text);
	return step == V8_TEXT_HAS_PIECE;
}

static bool read_lines(struct v8_functions *functions, uint64_t script, struct line_table *table)
{
	struct v8_memory *memory = &functions->memory;
	uint8_t chunk[CHUNK_BYTES];
	struct v8_text text, again;
	uint32_t last = 0;

	if (!find_source(memory, script, &text) || !may_read(functions, text.length * text.width))
		return false;
	table->first_line = v8_smi(v8_field(memory, script, V8_SCRIPT_LINE_OFFSET));
	for (uint64_t at = 0; at < text.length * text.width; at += sizeof(chunk)) {
		size_t size = MIN(text.length * text.width - at, sizeof(chunk));

		if (!v8_peek(memory, chunk, size, text.address + at))
			return false;
		find_line_ends(table, chunk, size, (unsigned int)text.width, &last);
	}
	memory->cache->since_ns = now_ns();
	return find_source(memory, script, &again) && again.address == text.address;
}

static const struct line_table *table_of(struct v8_functions *functions,
					 const struct v8_script *script)
{
	/* Each worker numbers its scripts for itself. */
	uint64_t key = hash_u64(script->object) + script->id;
	struct line_table table = { 0 }, *kept = hashmap__pointer(&functions->scripts, key);

	if (kept)
		return kept;
	if (!read_lines(functions, script->object, &table)) {
		vec_free(&table.ends);
		return NULL;
	}
	if (functions->table_bytes > MAX_TABLE_BYTES)
		drop_scripts(functions);
	functions->table_bytes += TABLE_OVERHEAD + table.ends.capacity * sizeof(struct line_end);
	kept = xmemdup(&table, sizeof(table), sizeof(table));
	hashmap__insert(&functions->scripts, key)->pointer = kept;
	return kept;
}

static bool describe(struct v8_memory *memory, uint64_t shared, struct description *found)
{
	if (!v8_describe(memory, shared, &found->function))
		return false;
	v8_describe_script(memory, found->function.script, &found->script);
	found->identity = V8_IDENTITY(found->script.id, found->function.start);
	return true;
}

static uint32_t find_line(struct v8_functions *functions, uint64_t shared, uint64_t identity)
{
	uint64_t key = hash_u64(shared) + identity;
	const struct hashmap_entry *known = hashmap__find(&functions->lines, key);
	uint32_t start = V8_START_OF(identity);
	const struct line_table *table;
	struct description found;
	int64_t line;

	if (known)
		return (uint32_t)known->value;
	if (start == V8_NO_START || !describe(&functions->memory, shared, &found) ||
	    found.identity != identity || !found.script.object)
		return 0;
	table = table_of(functions, &found.script);
	if (!table)
		return 0;
	line = 1 + table->first_line + (int64_t)count_up_to(&table->ends, next, start);
	if (start > table->known || line < 0 || line > UINT32_MAX)
		line = 0;
	if (functions->lines.count > MAX_FUNCTIONS)
		hashmap__clear(&functions->lines);
	hashmap__insert(&functions->lines, key)->value = (uint64_t)line;
	return (uint32_t)line;
}

void v8_functions__complete(struct v8_functions *functions, uint64_t shared, uint64_t identity,
			    struct v8_label *label)
{
	const char *base;

	label->line = find_line(functions, shared, identity);
	if (text_starts_with(label->file, FILE_SCHEME "/"))
		memmove(label->file, label->file + strlen(FILE_SCHEME),
			strlen(label->file) - strlen(FILE_SCHEME) + 1);
	if (label->name[0])
		return;
	/* Graphs go by names, and would make one function of all those that have none. */
	base = lbasename(label->file);
	if (!base[0])
		strcpy(label->name, "(anonymous)");
	else if (label->line)
		snprintf(label->name, NOTED_TEXT_SIZE, "(anonymous %.200s:%u)", base, label->line);
	else
		snprintf(label->name, NOTED_TEXT_SIZE, "(anonymous %.200s)", base);
}

/* As the reader notes it, so that a function has one name whether it was inlined or not. */
static bool read_text(struct v8_memory *memory, struct recoder *recoder, uint64_t string,
		      char text[NOTED_TEXT_SIZE])
{
	struct v8_text pieces = { .string = string, .node = string };
	uint8_t bytes[MAX_NOTED_TEXT];

	text[0] = '\0';
	for (int i = 0; i < V8_MAX_TEXT_STEPS; i++) {
		int step = v8_text__step(memory, &pieces);
		struct encoded_text part = { bytes,
					     MIN(pieces.length * pieces.width, sizeof(bytes)),
					     (unsigned int)pieces.width };

		if (step == V8_TEXT_ENDS)
			break;
		if (step == V8_TEXT_GOES_ON)
			continue;
		if (!v8_peek(memory, bytes, part.size, pieces.address))
			return false;
		noted_text__append(text, recoder, part);
	}
	return pieces.done == pieces.total;
}

bool v8_functions__label(struct v8_functions *functions, struct recoder *recoder, uint64_t shared,
			 struct v8_label *label)
{
	struct v8_memory *memory = &functions->memory;
	struct description found, again;

	if (!describe(memory, shared, &found) ||
	    !read_text(memory, recoder, found.function.name, label->name) ||
	    (!label->name[0] &&
	     !read_text(memory, recoder, found.function.inferred_name, label->name)) ||
	    !read_text(memory, recoder, found.script.name, label->file))
		return false;
	/* It may have moved meanwhile. */
	memory->cache->since_ns = now_ns();
	if (!describe(memory, shared, &again) || memcmp(&found, &again, sizeof(again)))
		return false;
	v8_functions__complete(functions, shared, found.identity, label);
	return true;
}

void v8_functions__clear(struct v8_functions *functions)
{
	drop_scripts(functions);
	hashmap__clear(&functions->lines);
}
