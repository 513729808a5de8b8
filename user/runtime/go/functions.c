#include "runtime/go/functions.h"

#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

#define BUCKET_SPAN 4096
#define INDEX_ENTRIES_AT_ONCE 64
/* For all that is asked about one address, so that damaged tables cannot hold up the trace. */
#define VALUE_BYTES_BUDGET (512 << 10)
#define MAX_INLINED_CALLS 64
#define NO_VALUE (-1)

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* runtime.findfuncbucket, runtime.functab and runtime._func, 1.18 to 1.26. */
struct bucket {
	uint32_t first;
	uint8_t more[16];
};

struct index_entry {
	uint32_t start;
	uint32_t record;
};

struct record {
	uint32_t start, name, arguments, defer_return;
	uint32_t frame_sizes, files, lines, table_count, unit;
	/* From 1.20 on, its first line comes next. Then a record_tail. */
};

struct record_tail {
	uint8_t id, flags, padding, data_count;
	/* Then the offsets of `table_count` tables of values, and of `data_count` data. */
};

/* runtime.inlinedCall. */
struct inlined_call_1_18 {
	uint32_t unread[3];
	uint32_t name;
	uint32_t call; /* an instruction that has the caller's line, from the function's start */
};

struct inlined_call_1_20 {
	uint32_t unread;
	uint32_t name;
	uint32_t call;
	uint32_t first_line;
};

/* For reads that lie close together. */
struct window {
	struct elf_file *file;
	struct go_table table;
	uint8_t *bytes;
	size_t capacity;
	uint64_t offset;
	size_t size;
};

#define WINDOW(code, which, buffer)                                                                \
	((struct window){ (code)->file, (code)->module->which, buffer, sizeof(buffer), 0, 0 })

static size_t read_table(struct elf_file *file, struct go_table table, uint64_t offset,
			 void *buffer, size_t size)
{
	if (offset >= table.size)
		return 0;
	return elf_file__read(file, table.address + offset, buffer, MIN(size, table.size - offset));
}

/* Returns how many bytes it copied: fewer at the table's end. */
static size_t window__read(struct window *window, uint64_t offset, void *buffer, size_t size)
{
	if (offset < window->offset || offset + size > window->offset + window->size) {
		window->offset = offset;
		window->size = read_table(window->file, window->table, offset, window->bytes,
					  window->capacity);
	}
	size = MIN(size, window->offset + window->size - offset);
	memcpy(buffer, window->bytes + (offset - window->offset), size);
	return size;
}

#define window__get(window, offset, value)                                                         \
	(window__read(window, offset, value, sizeof(*(value))) == sizeof(*(value)))

static bool read_record(const struct go_code *code, const struct index_entry *entry,
			struct go_function *function)
{
	const struct go_module *module = code->module;
	uint8_t buffer[128];
	struct window window = WINDOW(code, functions, buffer);
	uint64_t at = entry->record;
	struct record_tail tail;
	struct record record;
	uint32_t tree;

	if (!window__get(&window, at, &record) || record.start != entry->start)
		return false;
	at += sizeof(record) + (module->is_before_1_20 ? 0 : sizeof(uint32_t));
	if (!window__get(&window, at, &tail))
		return false;
	at += sizeof(tail);
	*function = (struct go_function){
		.range = { module->text + entry[0].start, module->text + entry[1].start },
		.flags = tail.flags,
		.unit = record.unit,
		.name = record.name,
		.frame_sizes = record.frame_sizes,
		.files = record.files,
		.lines = record.lines,
	};
	if (record.table_count > PCDATA_INLINE_INDEX &&
	    !window__get(&window, at + PCDATA_INLINE_INDEX * sizeof(uint32_t), &function->inlining))
		return false;
	at += ((uint64_t)record.table_count + FUNCDATA_INLINE_TREE) * sizeof(uint32_t);
	if (module->function_data && tail.data_count > FUNCDATA_INLINE_TREE &&
	    window__get(&window, at, &tree) && tree != UINT32_MAX)
		function->inlined_calls = module->function_data + tree;
	return true;
}

bool go_code__function_at(const struct go_code *code, uint64_t address,
			  struct go_function *function)
{
	const struct go_module *module = code->module;
	uint64_t into = address - module->code.start, offset = address - module->text, first;
	struct index_entry entries[INDEX_ENTRIES_AT_ONCE];
	struct bucket bucket;
	size_t count;

	if (address < module->code.start || address >= module->code.end ||
	    elf_file__read(code->file, module->buckets + into / BUCKET_SPAN * sizeof(bucket),
			   &bucket, sizeof(bucket)) != sizeof(bucket))
		return false;
	first = (uint64_t)bucket.first +
		bucket.more[into % BUCKET_SPAN * sizeof(bucket.more) / BUCKET_SPAN];
	count = read_table(code->file, module->functions, first * sizeof(*entries), entries,
			   sizeof(entries)) /
		sizeof(*entries);
	for (size_t i = 0; i + 1 < count && first + i < module->function_count; i++) {
		if (offset >= entries[i].start && offset < entries[i + 1].start)
			return read_record(code, &entries[i], function);
	}
	return false;
}

void go_code__for_each(const struct go_code *code,
		       bool (*visit)(void *context, const char *name, struct address_range range),
		       void *context)
{
	uint8_t buffers[3][8192];
	struct window index = WINDOW(code, functions, buffers[0]);
	struct window records = WINDOW(code, functions, buffers[1]);
	struct window names = WINDOW(code, names, buffers[2]);
	uint64_t text = code->module->text;

	for (uint64_t i = 0; i < code->module->function_count; i++) {
		struct index_entry pair[2];
		struct record record;
		char name[64];

		if (!window__get(&index, i * sizeof(*pair), &pair) ||
		    !window__get(&records, pair[0].record, &record) ||
		    record.start != pair[0].start || pair[1].start < pair[0].start)
			return;
		name[window__read(&names, record.name, name, sizeof(name) - 1)] = '\0';
		if (!visit(context, name,
			   (struct address_range){ text + pair[0].start, text + pair[1].start }))
			return;
	}
}

static bool read_varint(struct window *window, uint64_t *at, uint32_t *value)
{
	uint8_t byte;

	*value = 0;
	for (int shift = 0; shift < 32 && window__get(window, (*at)++, &byte); shift += 7) {
		*value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

/* A table is pairs of a change to the value, in zigzag form, and the bytes of code it holds for. */
static int32_t value_at(const struct go_code *code, const struct go_function *function,
			uint32_t table, uint64_t address, int64_t *budget)
{
	uint8_t buffer[1024];
	struct window window = WINDOW(code, values, buffer);
	uint32_t value = (uint32_t)NO_VALUE, change, length;
	uint64_t end = function->range.start;

	for (uint64_t at = table; table && *budget > 0;) {
		uint64_t pair = at;

		if (!read_varint(&window, &at, &change) || (!change && pair != table) ||
		    !read_varint(&window, &at, &length) || !length)
			break;
		*budget -= (int64_t)(at - pair);
		value += -(change & 1) ^ change >> 1;
		end += length;
		if (address < end)
			return (int32_t)value;
	}
	return NO_VALUE;
}

int32_t go_code__frame_size(const struct go_code *code, const struct go_function *function,
			    uint64_t address)
{
	int64_t budget = VALUE_BYTES_BUDGET;

	return value_at(code, function, function->frame_sizes, address, &budget);
}

static bool read_text(const struct go_code *code, struct go_table table, uint32_t offset,
		      char text[GO_MAX_NAME])
{
	text[read_table(code->file, table, offset, text, GO_MAX_NAME - 1)] = '\0';
	return text[0];
}

/* As Go's tracebacks do, since the shapes of a generic function's types can run to pages. */
static void elide_type_arguments(char name[GO_MAX_NAME])
{
	static const char elided[] = "[...]";
	char *open = strchr(name, '['), *close = strrchr(name, ']');
	bool is_cut = strlen(name) == GO_MAX_NAME - 1;
	const char *rest = close && !is_cut ? close + 1 : "";

	if (!open || !text_starts_with(open + 1, "go.shape.") ||
	    (!is_cut && (!close || close < open)))
		return;
	memmove(open + strlen(elided), rest, strlen(rest) + 1);
	memcpy(open, elided, sizeof(elided) - 1);
}

static bool read_name(const struct go_code *code, uint32_t offset, char name[GO_MAX_NAME])
{
	if (!read_text(code, code->module->names, offset, name))
		return false;
	elide_type_arguments(name);
	return true;
}

bool go_code__name(const struct go_code *code, const struct go_function *function,
		   char name[GO_MAX_NAME])
{
	return read_name(code, function->name, name);
}

static void add_frame(const struct go_code *code, const struct go_function *function,
		      uint64_t address, struct named_frame frame, struct frame_sink *sink,
		      int64_t *budget)
{
	int32_t number = value_at(code, function, function->files, address, budget);
	int32_t line = value_at(code, function, function->lines, address, budget);
	char path[GO_MAX_NAME];
	uint32_t offset;

	if (number >= 0 && line > 0 &&
	    read_table(code->file, code->module->units,
		       ((uint64_t)function->unit + (uint64_t)number) * sizeof(offset), &offset,
		       sizeof(offset)) == sizeof(offset) &&
	    read_text(code, code->module->files, offset, path)) {
		frame.file = path;
		frame.line = (uint32_t)line;
	}
	sink->add(sink, &frame);
}

/* Moves the address to the call. */
static bool read_inlined_call(const struct go_code *code, const struct go_function *function,
			      uint64_t index, char name[GO_MAX_NAME], uint64_t *address)
{
	bool is_old = code->module->is_before_1_20;
	union {
		struct inlined_call_1_18 old;
		struct inlined_call_1_20 new;
	} call;
	size_t size = is_old ? sizeof(call.old) : sizeof(call.new);

	if (!function->inlined_calls ||
	    elf_file__read(code->file, function->inlined_calls + index * size, &call, size) != size)
		return false;
	*address = function->range.start + (is_old ? call.old.call : call.new.call);
	return *address < function->range.end &&
	       read_name(code, is_old ? call.old.name : call.new.name, name);
}

void go_code__add_frames(const struct go_code *code, uint64_t address, struct frame_sink *sink)
{
	char name[GO_MAX_NAME], inlined[GO_MAX_NAME];
	int64_t budget = VALUE_BYTES_BUDGET;
	int32_t callee = INT32_MAX;
	struct go_function function;

	if (!go_code__function_at(code, address, &function) ||
	    !go_code__name(code, &function, name))
		return;
	for (int depth = 0; depth < MAX_INLINED_CALLS; depth++) {
		int32_t index = value_at(code, &function, function.inlining, address, &budget);
		uint64_t call;

		/* A caller comes before its callees in the tree. */
		if (budget <= 0 || index >= callee)
			break;
		if (index < 0) {
			add_frame(code, &function, address, (struct named_frame){ .name = name },
				  sink, &budget);
			return;
		}
		if (!read_inlined_call(code, &function, (uint64_t)index, inlined, &call))
			break;
		add_frame(code, &function, address,
			  (struct named_frame){ .name = inlined, .inlined = true }, sink, &budget);
		callee = index;
		address = call;
	}
	/* The line at hand is another function's. */
	sink->add(sink, &(struct named_frame){ .name = name });
}
