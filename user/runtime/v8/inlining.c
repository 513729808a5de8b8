/*
 * Optimized code has a table from its offsets to source positions. A position names an inlining,
 * which has a function, and the position of its call. The code is found by searching back from the
 * address for its header, and is believed only if it is that of the frame's function.
 */
#include "runtime/v8/inlining.h"

#include "runtime/v8/positions.h"

#define PAGE_BYTES 4096
#define MAX_CODE_SIZE (256 << 10)
#define MAX_CANDIDATES 16
#define MAX_TABLE_SIZE (256 << 10)
/* Past this, all are dropped, and those in use come back. */
#define MAX_BYTES (4 << 20)
#define CALL_OVERHEAD 48

/* FixedArray and ByteArray, and their protected and trusted kinds. */
#define ARRAY_LENGTH 8
#define ARRAY_ITEMS 16
#define WEAK_TAG 2
#define WRAPPER_SHARED 8 /* SharedFunctionInfoWrapper */

/* InliningPosition, in src/codegen/source-position.h */
struct inlining_position {
	uint64_t call;
	int32_t function; /* in the literals; -1 for the outermost one, inlined into itself */
	uint32_t padding;
};

struct code {
	uint64_t object;
	uint64_t start;
	uint32_t size;
	uint32_t offset; /* of the address that was asked about */
	bool calls_runtime;
};

static bool holds(const struct v8_inlining *inlining, uint64_t holder, uint64_t ip,
		  struct code *code)
{
	const struct v8_memory *memory = &inlining->functions->memory;
	const struct v8_code_layout *layout = &inlining->layout;

	if (v8_type_of(memory, holder) != layout->holder_type)
		return false;
	code->object = layout->holder_code ? v8_field(memory, holder, layout->holder_code) : holder;
	if (v8_type_of(memory, code->object) != layout->code_type)
		return false;
	code->start = layout->code_start ? v8_field(memory, code->object, layout->code_start)
					 : holder - 1 + layout->header_size;
	code->size = (uint32_t)v8_field(memory, code->object, layout->code_size);
	code->offset = (uint32_t)(ip - code->start);
	return code->start > holder && code->start < ip && ip - code->start <= code->size &&
	       code->size <= MAX_CODE_SIZE;
}

/* A header starts with a pointer to its map, which few runs of instructions look like. */
static bool find_code(const struct v8_inlining *inlining, uint64_t ip, struct code *code)
{
	uint64_t words[PAGE_BYTES / V8_WORD];
	int candidates = 0;

	for (uint64_t page = ip & -(uint64_t)PAGE_BYTES; ip - page < MAX_CODE_SIZE;
	     page -= PAGE_BYTES) {
		if (!v8_peek(&inlining->functions->memory, words, sizeof(words), page))
			break;
		for (size_t i = ARRAY_SIZE(words); i--;) {
			uint64_t at = page + i * V8_WORD;

			if (at >= ip || !v8_is_object(words[i]) || words[i] >> 47 ||
			    !(words[i] >> 32) ||
			    v8_type_of(&inlining->functions->memory, at + 1) == V8_NO_TYPE)
				continue;
			if (holds(inlining, at + 1, ip, code))
				return true;
			if (++candidates == MAX_CANDIDATES)
				return false;
		}
	}
	return false;
}

static uint32_t length_of(const struct v8_memory *memory, uint64_t array)
{
	return v8_is_object(array) ? (uint32_t)v8_smi(v8_field(memory, array, ARRAY_LENGTH)) : 0;
}

static uint64_t item_of(const struct v8_memory *memory, uint64_t array, uint32_t index)
{
	if (index >= length_of(memory, array))
		return 0;
	return v8_field(memory, array, ARRAY_ITEMS + (uint64_t)index * V8_WORD) & ~WEAK_TAG;
}

static void find_slow_path(void *context, struct message *request, struct message *answer)
{
	uint32_t offset = (uint32_t)message__take_number(request);
	struct v8_positions copy;

	(void)context;
	copy.table_size = message__take_number(request);
	copy.code_size = message__take_number(request);
	copy.has_flag_bits = message__take_number(request);
	copy.table = (uint8_t *)request->bytes + request->taken;
	copy.code = copy.table + copy.table_size;
	message__put_number(answer, (uint64_t)v8_positions__of_slow_path(&copy, offset) + 1);
}

static int ask_for_slow_path(struct v8_inlining *inlining, const struct v8_positions *copy,
			     uint32_t offset)
{
	const struct process *process = inlining->functions->memory.cache->process;
	struct message request = { 0 }, answer;
	uint16_t found;

	inlining->sandbox = inlining->sandbox ?: process__new_sandbox(process, NULL);
	message__put_number(&request, offset);
	message__put_number(&request, copy->table_size);
	message__put_number(&request, copy->code_size);
	message__put_number(&request, copy->has_flag_bits);
	message__put(&request, copy->table, copy->table_size + copy->code_size);
	sandbox__call(inlining->sandbox, find_slow_path, &request, &answer, sizeof(uint64_t));
	found = (uint16_t)message__take_number(&answer);
	message__clear(&request);
	message__clear(&answer);
	return found - 1;
}

static int innermost_inlining(struct v8_inlining *inlining, const struct code *code)
{
	const struct v8_memory *memory = &inlining->functions->memory;
	uint64_t table = v8_field(memory, code->object, inlining->layout.code_positions);
	struct v8_positions copy = { .table_size = length_of(memory, table),
				     .code_size = code->size,
				     .has_flag_bits = inlining->layout.has_flag_bits };
	uint8_t *bytes;
	int found = -1;

	if (!copy.table_size || copy.table_size > MAX_TABLE_SIZE)
		return -1;
	copy.table = bytes = xmalloc(copy.table_size + copy.code_size);
	copy.code = bytes + copy.table_size;
	if (v8_peek(memory, bytes, copy.table_size, table - 1 + ARRAY_ITEMS) &&
	    (!code->calls_runtime ||
	     v8_peek(memory, bytes + copy.table_size, copy.code_size, code->start)))
		found = code->calls_runtime ? ask_for_slow_path(inlining, &copy, code->offset)
					    : v8_positions__of_call(&copy, code->offset);
	free(bytes);
	return found;
}

/* Returns how many it found; none unless it found all. */
static size_t find_functions(struct v8_inlining *inlining, const struct code *code,
			     uint64_t outermost, uint64_t found[V8_MAX_INLINED])
{
	const struct v8_memory *memory = &inlining->functions->memory;
	const struct v8_code_layout *layout = &inlining->layout;
	uint64_t data = v8_field(memory, code->object, layout->code_deopt_data);
	uint64_t owner = item_of(memory, data, layout->shared);
	uint64_t positions, literals;
	size_t count = 0;

	if (owner != outermost &&
	    (!v8_is_object(owner) || v8_field(memory, owner, WRAPPER_SHARED) != outermost))
		return 0;
	/* A frame that is to be deoptimized returns to an exit past the code, not to its call. */
	if (code->offset > (uint32_t)v8_smi(item_of(memory, data, layout->inlinings + 1)))
		return 0;
	positions = item_of(memory, data, layout->inlinings);
	literals = item_of(memory, data, layout->literals);
	if (!length_of(memory, positions))
		return 0;
	for (int id = innermost_inlining(inlining, code); id >= 0; count++) {
		struct inlining_position place;
		uint64_t at = (uint64_t)id * sizeof(place);

		if (count == V8_MAX_INLINED || at + sizeof(place) > length_of(memory, positions) ||
		    !v8_peek(memory, &place, sizeof(place), positions - 1 + ARRAY_ITEMS + at))
			return 0;
		found[count] = place.function < 0
				       ? outermost
				       : item_of(memory, literals, (uint32_t)place.function);
		id = v8_inlining_of(place.call);
	}
	return count;
}

static void free_frames(v8_frames *frames)
{
	if (!frames)
		return;
	vec_for_each(frame, frames) {
		free((char *)frame->name);
		free((char *)frame->file);
	}
	vec_free(frames);
	free(frames);
}

static v8_frames *learn_frames(struct v8_inlining *inlining, const struct v8_call *call)
{
	uint64_t found[V8_MAX_INLINED];
	struct v8_label label;
	v8_frames *frames;
	struct code code = { .calls_runtime = call->is_innermost };
	size_t count = 0;

	if (find_code(inlining, call->ip, &code))
		count = find_functions(inlining, &code, call->shared, found);
	if (!count)
		return NULL;
	frames = xcalloc(1, sizeof(*frames));
	for (size_t i = 0; i < count; i++) {
		if (!v8_functions__label(inlining->functions, call->recoder, found[i], &label)) {
			free_frames(frames);
			return NULL;
		}
		vec_push(frames, (struct named_frame){ xstrdup(label.name), xstrdup(label.file),
						       label.line, true });
		inlining->bytes += strlen(label.name) + strlen(label.file) + 2 * CALL_OVERHEAD;
	}
	return frames;
}

static void drop_calls(struct v8_inlining *inlining)
{
	hashmap_for_each(entry, &inlining->calls)
		free_frames(entry->pointer);
	hashmap__clear(&inlining->calls);
	inlining->bytes = 0;
}

const v8_frames *v8_inlining__find(struct v8_inlining *inlining, const struct v8_call *call)
{
	uint64_t key = hash_u64(hash_u64(call->ip * 2 + call->is_innermost) + call->shared) +
		       call->identity;
	const struct hashmap_entry *known = hashmap__find(&inlining->calls, key);
	v8_frames *frames;

	if (known || !inlining->layout.holder_type)
		return known ? known->pointer : NULL;
	if (inlining->bytes > MAX_BYTES)
		drop_calls(inlining);
	frames = learn_frames(inlining, call);
	hashmap__insert(&inlining->calls, key)->pointer = frames;
	inlining->bytes += CALL_OVERHEAD;
	return frames;
}

void v8_inlining__clear(struct v8_inlining *inlining)
{
	drop_calls(inlining);
	sandbox__free(inlining->sandbox);
}
