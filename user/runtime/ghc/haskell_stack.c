/*
 * Walks a Haskell thread's stack, as stack_frame_sizeW() does: each frame starts with a return
 * address, and the info table before that code gives the frame's size.
 */
#include <stdio.h>

#include "arch/x86_64/decoder.h"
#include "gctrace/runtime/ghc.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/process.h"
#include "stack/stack.h"
#include "util/hashmap.h"

#define MAX_FRAME_SHAPES 65536
#define MAX_FRAME_WORDS (1 << 20)

union frame_shape {
	struct {
		uint32_t words; /* 0 if it is no frame */
		uint16_t type;
		bool is_shown; /* it returns to the program's code, not the runtime's */
	};
	uint64_t packed;
};

struct ghc_names {
	const struct language_target *target;
	struct hashmap frame_shapes;
};

struct walk {
	struct ghc_names *names;
	const struct snapshot *snapshot;
	struct stack_builder *builder;
	uint64_t sp;
	uint64_t last_code;
};

void *ghc_open_names(const struct language_target *target)
{
	struct ghc_names *names = xcalloc(1, sizeof(*names));

	names->target = target;
	return names;
}

void ghc_close_names(void *context)
{
	struct ghc_names *names = context;

	hashmap__clear(&names->frame_shapes);
	free(names);
}

static bool read_code(struct elf_file *file, uint64_t address, void *value, size_t size)
{
	return elf_file__read(file, address, value, size) == size;
}

static union frame_shape read_shape(struct elf_file *file, uint64_t code, bool holds_runtime)
{
	union frame_shape none = { .packed = 0 }, shape = none;
	uint64_t table[2], layout, payload;
	uint32_t type;

	if (!read_code(file, code + GHC_INFO_LAYOUT, table, sizeof(table)))
		return none;
	layout = table[0];
	type = (uint32_t)table[1];
	switch (type) {
	case GHC_RET_BIG:
		if (!read_code(file, code + (uint64_t)(int32_t)layout, &payload, sizeof(payload)) ||
		    payload > MAX_FRAME_WORDS)
			return none;
		break;
	case GHC_RET_SMALL:
	case GHC_RET_FUN ... GHC_STOP_FRAME:
	case GHC_ATOMICALLY_FRAME ... GHC_CATCH_STM_FRAME:
	case GHC_ANN_FRAME:
		payload = layout & GHC_BITMAP_SIZE_MASK;
		break;
	default:
		return none;
	}
	shape.words = (uint32_t)payload + 1;
	shape.type = (uint16_t)type;
	shape.is_shown = (type == GHC_RET_SMALL || type == GHC_RET_BIG) &&
			 !(holds_runtime && ghc_is_runtime_code(file, code));
	return shape;
}

/* The file that holds the code, and its address there. */
static const struct mapping *locate(const struct walk *walk, uint64_t code, uint64_t *address)
{
	const struct mapping *mapping =
		address_space__find(walk->names->target->space, code, walk->snapshot->time_ns);

	if (!mapping || !mapping->file ||
	    !elf_file__address_of(mapping->file, code - mapping->start + mapping->offset, address))
		return NULL;
	return mapping;
}

static union frame_shape shape_of(const struct walk *walk, uint64_t code)
{
	struct ghc_names *names = walk->names;
	const struct mapping *mapping;
	struct hashmap_entry *entry;
	uint64_t address;

	mapping = locate(walk, code, &address);
	if (!mapping)
		return (union frame_shape){ .packed = 0 };
	if (names->frame_shapes.count >= MAX_FRAME_SHAPES)
		hashmap__clear(&names->frame_shapes);
	entry = hashmap__insert(&names->frame_shapes, code + hash_u64(mapping->order));
	if (!entry->value)
		entry->value =
			read_shape(mapping->file, address, mapping->file == names->target->file)
				.packed;
	return (union frame_shape){ .packed = entry->value };
}

/* Recursion is Haskell's loop, so a run of equal frames is shown as one. */
static bool add_code(struct walk *walk, uint64_t code)
{
	bool repeats = code == walk->last_code;

	walk->last_code = code;
	return repeats || stack_builder__add_code(walk->builder, code);
}

/* Up to the frame that ends the chunk. Returns its type, or 0 on failure. */
static uint16_t walk_chunk(struct walk *walk)
{
	uint64_t code, size;

	while (snapshot__load(walk->snapshot, walk->sp, &code)) {
		union frame_shape shape = shape_of(walk, code);

		if (!shape.words || (shape.is_shown && !add_code(walk, code)))
			break;
		if (shape.type == GHC_STOP_FRAME || shape.type == GHC_UNDERFLOW_FRAME)
			return shape.type;
		if (shape.type != GHC_RET_FUN)
			walk->sp += (uint64_t)shape.words * GHC_WORD;
		else if (snapshot__load(walk->snapshot, walk->sp + GHC_RET_FUN_SIZE, &size))
			walk->sp += GHC_RET_FUN_PAYLOAD + (size & UINT32_MAX) * GHC_WORD;
		else
			break;
	}
	return 0;
}

static bool walk_chunks(struct walk *walk)
{
	for (int i = 0; i < MAX_RUNTIME_STACKS; i++) {
		uint16_t end = walk_chunk(walk);
		uint64_t next;

		if (end == GHC_STOP_FRAME)
			return true;
		if (!end || !snapshot__load(walk->snapshot, walk->sp + GHC_UNDERFLOW_NEXT, &next) ||
		    !snapshot__load(walk->snapshot, next + GHC_STACK_SP, &walk->sp))
			break;
	}
	return false;
}

/* C code saves the registers of Haskell's machine, so unwinding it brings them back. */
static bool is_back_in_haskell(void *context, const uint64_t *registers)
{
	struct walk *walk = context;
	const struct ghc_facts *ghc = walk->names->target->facts;
	const struct ghc_details *details = walk->snapshot->details;
	uint64_t ip = registers[REG_IP] - walk->names->target->bias;
	uint64_t frames = details->chunk + GHC_STACK_FRAMES, words;

	for (size_t i = 0; i < ARRAY_SIZE(ghc->allocators); i++) {
		if (ip >= ghc->allocators[i].start && ip < ghc->allocators[i].end)
			return false;
	}
	if (registers[GHC_REG_BASE] != details->capability + GHC_CAP_REGISTERS ||
	    !snapshot__load(walk->snapshot, details->chunk + GHC_STACK_SIZE, &words) ||
	    registers[GHC_REG_SP] - frames >= (words & UINT32_MAX) * GHC_WORD)
		return false;
	walk->sp = registers[GHC_REG_SP];
	return true;
}

bool ghc_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	const struct ghc_details *details = snapshot->details;
	struct walk walk = { context, snapshot, builder, 0, 0 };

	if (!snapshot->is_own_block || !details->chunk)
		return stack_builder__unwind(builder);
	if (snapshot->probe_id == GHC_LARGE) {
		bool is_whole = stack_builder__unwind_until(builder, is_back_in_haskell, &walk);

		return walk.sp ? walk_chunks(&walk) : is_whole;
	}
	walk.sp = snapshot->registers[GHC_REG_SP];
	if (details->code)
		add_code(&walk, details->code);
	return walk_chunks(&walk);
}

/* One that finds the nursery used up leaves its own address last in a frame, to be called again. */
static bool name_waiting_primitive(const struct walk *walk, char name[MAX_GHC_NAME])
{
	const struct mapping *mapping;
	char symbol[MAX_GHC_NAME];
	union frame_shape shape;
	uint64_t code, address;

	if (!snapshot__load(walk->snapshot, walk->sp, &code))
		return false;
	shape = shape_of(walk, code);
	if (shape.is_shown || shape.words < 2 ||
	    !snapshot__load(walk->snapshot, walk->sp + (shape.words - 1ULL) * GHC_WORD, &code))
		return false;
	mapping = locate(walk, code, &address);
	return mapping && elf_file__function_name(mapping->file, address, symbol, sizeof(symbol)) &&
	       ghc_parse_primitive(symbol, name);
}

/* Closures are not yet built when they are sampled, so there is a size but no type. */
void ghc_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	struct walk walk = { context, snapshot, NULL, snapshot->registers[GHC_REG_SP], 0 };
	char primitive[MAX_GHC_NAME];

	if (snapshot->probe_id == GHC_LARGE)
		name_size_class("large", snapshot->block_size, name, size);
	else if (snapshot->block_size)
		name_size_class("nursery", snapshot->block_size, name, size);
	else if (name_waiting_primitive(&walk, primitive))
		snprintf(name, size, "nursery, near %s", primitive);
	else
		snprintf(name, size, "nursery");
}
