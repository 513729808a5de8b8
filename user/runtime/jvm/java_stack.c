/*
 * As frame::sender() does it, in cpu/x86/frame_x86.cpp: interpreted frames are chained by the frame
 * pointer, and compiled ones have a fixed size. Where native code has called Java, an anchor leads
 * past the native frames to the Java frame before them. A virtual thread's outer frames may be
 * frozen in stack chunks, where the pointers between frames are distances in words.
 */
#include "runtime/jvm/java_stack.h"

#define WORD ((int64_t)sizeof(uint64_t))
#define MAX_STEPS (2 * STACK_MAX_DEPTH)

/* Words from the frame pointer, in cpu/x86/frame_x86.hpp of 17 to 25 */
enum {
	SLOT_RETURN_ADDRESS = 1,
	SLOT_LINK = 0,
	SLOT_SENDER_SP = -1,
	SLOT_METHOD = -3,
	SLOT_POOL_CACHE = -6,
	SLOT_LOCALS = -7,
	SLOT_BYTECODE = -8,

	SLOT_CALL_WRAPPER = -6, /* in the frame of the call stub */
};

enum outcome {
	GOES_ON,
	AT_ROOT,
	IS_LOST,
};

struct walk {
	struct jvm_walker *walker;
	const struct snapshot *snapshot;
	struct stack_builder *builder;
	const struct jvm_details *details;

	struct jvm_anchor at; /* its `sp` is as the frame left it, before a callee extended it */
	bool is_interrupted;
	/* Code that calls a leaf routine, or is interrupted, has left no record of the place. */
	bool may_be_anywhere;
	unsigned int chunks_entered;
	uint64_t chunk_end; /* 0 while on the thread's stack */
};

/* 0 if it is not in the copy. */
static uint64_t load(const struct walk *walk, uint64_t base, int64_t slot)
{
	uint64_t value;

	return snapshot__load(walk->snapshot, base + (uint64_t)(slot * WORD), &value) ? value : 0;
}

static bool add_method(struct walk *walk, const struct jvm_named *method, uint32_t bci,
		       bool inlined)
{
	struct named_frame frame = { .name = UNKNOWN_FRAME_NAME, .inlined = inlined };

	if (method) {
		frame.name = method->name;
		frame.file = method->file;
		frame.line = bci == JVM_NO_BCI ? 0 : jvm_lines__find(&method->lines, bci);
	}
	walk->may_be_anywhere = false;
	return stack_builder__add(walk->builder, &frame);
}

static enum outcome move_to(struct walk *walk, struct jvm_anchor caller)
{
	if (caller.sp <= walk->at.sp || !caller.pc)
		return IS_LOST;
	walk->at = caller;
	walk->is_interrupted = false;
	return GOES_ON;
}

static enum outcome follow_anchor(struct walk *walk, uint64_t address)
{
	struct jvm_anchor anchor = {
		.pc = load(walk, address + offsetof(struct jvm_anchor, pc), 0),
		.fp = load(walk, address + offsetof(struct jvm_anchor, fp), 0),
	};
	uint64_t sp;

	if (!snapshot__load(walk->snapshot, address, &sp))
		return IS_LOST;
	anchor.sp = sp;
	anchor.pc = anchor.pc ?: load(walk, sp, -1);
	walk->may_be_anywhere = false;
	return sp ? move_to(walk, anchor) : AT_ROOT;
}

static uint64_t load_distance(const struct walk *walk, uint64_t base, int64_t slot)
{
	return base + load(walk, base, slot) * WORD;
}

/* The frame pointer is of use only if the frame is interpreted. */
static struct jvm_anchor frozen_frame(const struct walk *walk, uint64_t sp)
{
	return (struct jvm_anchor){ sp, load(walk, sp, -1), load_distance(walk, sp - 2 * WORD, 0) };
}

static enum outcome enter_next_chunk(struct walk *walk)
{
	uint64_t chunk, start;

	if (!walk->details->thread || walk->chunks_entered > JVM_MAX_CHUNKS)
		return IS_LOST;
	chunk = walk->snapshot->registers[JVM_CHUNK_REGISTERS + walk->chunks_entered];
	if (chunk == JVM_NO_MORE_CHUNKS && walk->chunks_entered)
		return AT_ROOT;
	if (chunk == JVM_NO_MORE_CHUNKS || chunk == JVM_UNKNOWN_CHUNK)
		return IS_LOST;
	start = chunk >> JVM_CHUNK_LENGTH_BITS;
	walk->chunks_entered++;
	walk->chunk_end = start + (chunk & JVM_MAX_CHUNK_WORDS) * WORD;
	walk->at = frozen_frame(walk, start);
	return walk->at.pc ? GOES_ON : IS_LOST;
}

static enum outcome leave_frozen_interpreted(struct walk *walk)
{
	uint64_t fp = walk->at.fp;
	struct jvm_anchor caller = frozen_frame(walk, fp + 2 * WORD);

	if (load_distance(walk, fp, SLOT_LOCALS) + WORD >= walk->chunk_end)
		return enter_next_chunk(walk);
	caller.sp = load_distance(walk, fp, SLOT_SENDER_SP);
	return move_to(walk, caller);
}

static enum outcome follow_link(struct walk *walk, uint64_t caller_sp)
{
	return move_to(walk,
		       (struct jvm_anchor){ caller_sp, load(walk, walk->at.fp, SLOT_RETURN_ADDRESS),
					    load(walk, walk->at.fp, SLOT_LINK) });
}

static enum outcome leave_frame(struct walk *walk, uint64_t frame_size)
{
	uint64_t sp = walk->at.sp + frame_size;

	if (walk->chunk_end)
		return sp >= walk->chunk_end ? enter_next_chunk(walk)
					     : move_to(walk, frozen_frame(walk, sp));
	return move_to(walk, (struct jvm_anchor){ sp, load(walk, sp, -1), load(walk, sp, -2) });
}

static enum outcome step_interpreted(struct walk *walk)
{
	uint64_t fp = walk->at.fp, bytecode = load(walk, fp, SLOT_BYTECODE);
	uint64_t address = load(walk, fp, SLOT_METHOD);
	const struct jvm_named *method;
	uint32_t bci = JVM_NO_BCI;

	if (!address)
		return IS_LOST;
	method = jvm_metadata__method(&walk->walker->metadata, walk->snapshot, address);
	if (method && method->pool_cache != load(walk, fp, SLOT_POOL_CACHE))
		method = NULL;
	/* The frame's pointer into the bytecode is brought up to date only for a proper call. */
	if (method && !walk->may_be_anywhere && bytecode >= method->bytecode.start &&
	    bytecode < method->bytecode.end)
		bci = (uint32_t)(bytecode - method->bytecode.start);
	if (!add_method(walk, method, bci, false))
		return IS_LOST;
	if (walk->chunk_end)
		return leave_frozen_interpreted(walk);
	return follow_link(walk, load(walk, fp, SLOT_SENDER_SP));
}

static enum outcome step_compiled(struct walk *walk, const struct jvm_place *place)
{
	vec_for_each(scope, &place->scopes) {
		if (!add_method(walk,
				jvm_metadata__method(&walk->walker->metadata, walk->snapshot,
						     scope->method),
				scope->bci, scope != vec_last(&place->scopes)))
			return IS_LOST;
	}
	/* A prologue touches the stack's next pages before it pushes anything. */
	if (walk->is_interrupted && place->is_in_prologue)
		return move_to(walk,
			       (struct jvm_anchor){ walk->at.sp + WORD, load(walk, walk->at.sp, 0),
						    walk->at.fp });
	return leave_frame(walk, place->frame_size);
}

static const struct jvm_place *find_place(struct walk *walk)
{
	struct jvm_code_cache *code = &walk->walker->code;
	const struct jvm_place *place =
		jvm_code_cache__find(code, walk->details->code, walk->at.pc);
	uint64_t blob;

	if (!place || place->kind != PLACE_DEOPTIMIZED)
		return place;
	blob = place->blob;
	place = jvm_code_cache__find(code, walk->details->code,
				     load(walk, walk->at.sp + place->slot, 0));
	return place && place->blob == blob ? place : NULL;
}

static enum outcome step_generated(struct walk *walk)
{
	const struct jvm_place *place = find_place(walk);

	/* Below this, the frames are those of the thread that carries a virtual one. */
	if (place && walk->walker->vm->continuation_pc - place->blob < place->blob_size)
		return AT_ROOT;
	if (place && (place->kind == PLACE_AT_CALL ||
		      (place->kind == PLACE_IN_METHOD && walk->may_be_anywhere)))
		return step_compiled(walk, place);
	if (place && place->kind == PLACE_IN_UPCALL)
		return follow_anchor(walk, walk->at.sp + place->slot);
	if (place && place->kind == PLACE_IN_STUB && !walk->is_interrupted)
		return leave_frame(walk, place->frame_size);
	if (place && place->kind == PLACE_IN_ROUTINE)
		return walk->may_be_anywhere ? follow_link(walk, walk->at.fp + 2 * WORD) : IS_LOST;
	add_method(walk, NULL, JVM_NO_BCI, false);
	return IS_LOST;
}

static enum outcome step(struct walk *walk)
{
	const struct jvm_vm *vm = walk->walker->vm;

	if (walk->at.pc >= vm->interpreter.start && walk->at.pc < vm->interpreter.end)
		return step_interpreted(walk);
	if (walk->at.pc == vm->thaw_pc && !walk->chunk_end)
		return enter_next_chunk(walk);
	if (walk->at.pc == vm->call_stub_return)
		return follow_anchor(walk, load(walk, walk->at.fp, SLOT_CALL_WRAPPER) +
						   vm->layout.values[CALL_WRAPPER_ANCHOR]);
	return step_generated(walk);
}

static bool start_if_generated(void *context, const uint64_t *registers)
{
	struct walk *walk = context;

	if (!jvm_vm__code_heap(walk->walker->vm, registers[REG_IP]))
		return false;
	walk->at = (struct jvm_anchor){ registers[REG_SP], registers[REG_IP], registers[REG_FP] };
	return true;
}

bool jvm_walker__walk(struct jvm_walker *walker, const struct snapshot *snapshot,
		      struct stack_builder *builder)
{
	struct walk walk = { .walker = walker,
			     .snapshot = snapshot,
			     .builder = builder,
			     .details = snapshot->details };
	bool is_anchored = walk.details->thread;
	enum outcome outcome = GOES_ON;

	if (!jvm_vm__has_started(walker->vm))
		return !is_anchored && stack_builder__unwind(builder);
	walk.may_be_anywhere = !is_anchored;
	if (start_if_generated(&walk, snapshot->registers)) {
		walk.is_interrupted = !is_anchored;
	} else {
		bool is_whole = !is_anchored &&
				stack_builder__unwind_until(builder, start_if_generated, &walk);

		if (!walk.at.pc)
			return is_whole;
	}
	jvm_vm__turn_to(walker->vm, snapshot->time_ns);
	for (int steps = 0; steps < MAX_STEPS && outcome == GOES_ON; steps++)
		outcome = step(&walk);
	jvm_vm__turn_to(walker->vm, JVM_PRESENT);
	return outcome == AT_ROOT;
}
