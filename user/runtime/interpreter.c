#include "runtime/interpreter.h"

#include "runtime/runtime.h"
#include "stack/noted_frames.h"
#include "stack/stack.h"

struct merge {
	const struct language_target *interpreter;
	struct stack_builder *builder;
	struct note_reader reader;
	struct frame_run run; /* the next; it has no frames after the last */
	bool keeps_next;      /* the allocator, which may be linked into the interpreter */
	bool skips_leaf;
	bool has_just_run;
	bool is_full;
	/* Frames past this depth come before the next run only if its own native frame turns up. */
	size_t sure_depth;

	uint64_t boundary; /* the last one in code, and its function */
	struct address_range function;
};

static void add_run(struct merge *merge)
{
	struct named_frame frame;

	if (merge->skips_leaf)
		note_reader__next_frame(&merge->reader, &merge->run, &frame);
	merge->skips_leaf = false;
	while (note_reader__next_frame(&merge->reader, &merge->run, &frame))
		merge->is_full |= !stack_builder__add(merge->builder, &frame);
	note_reader__next_run(&merge->reader, &merge->run);
	merge->sure_depth = SIZE_MAX;
	merge->has_just_run = true;
}

static bool has_run_next(struct merge *merge, const struct native_frame *frame)
{
	const struct language_target *interpreter = merge->interpreter;
	uint64_t address = merge->run.address;

	if (merge->run.boundary == NOTE_STACK_BOUNDARY)
		return address >= frame->stack_start && address < frame->stack_end;
	if (merge->run.boundary != NOTE_CODE_BOUNDARY)
		return false;
	if (address != merge->boundary &&
	    !elf_file__function_range(interpreter->file, address - interpreter->bias,
				      &merge->function))
		merge->function = (struct address_range){ 0 };
	merge->boundary = address;
	return frame->address >= merge->function.start && frame->address < merge->function.end;
}

static enum frame_action judge(void *context, const struct native_frame *frame)
{
	struct merge *merge = context;
	bool is_kept = merge->keeps_next;
	/* As the trampolines that name an interpreter's frames for perf do. */
	bool only_enters = !frame->file && merge->has_just_run;

	merge->keeps_next = merge->has_just_run = false;
	if (merge->is_full || !merge->run.frame_count)
		return END_STACK;
	/* Code that the interpreter has compiled runs frames too, and cannot be unwound. */
	if (!frame->file && merge->run.boundary == NOTE_CODE_BOUNDARY) {
		merge->sure_depth = SIZE_MAX;
		return END_STACK;
	}
	if (is_kept || frame->file != merge->interpreter->file)
		return only_enters ? SKIP_FRAME : KEEP_FRAME;
	if (has_run_next(merge, frame))
		add_run(merge);
	else
		merge->sure_depth = MIN(merge->sure_depth, stack_builder__depth(merge->builder));
	return SKIP_FRAME;
}

bool interpreter_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct merge merge = { context, builder, .keeps_next = !snapshot->is_pause,
			       .sure_depth = SIZE_MAX };

	if (!snapshot->notes)
		return stack_builder__unwind(builder);
	note_reader__open(&merge.reader, snapshot->notes, stack_builder__recoder(builder));
	if (!note_reader__next_run(&merge.reader, &merge.run))
		return stack_builder__unwind(builder) && !snapshot->notes->is_out_of_steps;
	/*
	 * A collection that was put off until a function's entry is none of that function's doing.
	 */
	merge.skips_leaf = snapshot->is_pause && frame_notes__leaf_is_just_entered(snapshot->notes);
	stack_builder__visit(builder, judge, &merge);
	if (merge.run.frame_count)
		stack_builder__cut(builder, merge.sure_depth);
	while (merge.run.frame_count)
		add_run(&merge);
	return snapshot->notes->is_whole && !merge.is_full;
}
