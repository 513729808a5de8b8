#include "runtime/interpreter.h"

#include "runtime/runtime.h"
#include "stack/noted_frames.h"
#include "stack/stack.h"

struct weaver {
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

static void add_run(struct weaver *weaver)
{
	struct named_frame frame;

	if (weaver->skips_leaf)
		note_reader__next_frame(&weaver->reader, &weaver->run, &frame);
	weaver->skips_leaf = false;
	while (note_reader__next_frame(&weaver->reader, &weaver->run, &frame))
		weaver->is_full |= !stack_builder__add(weaver->builder, &frame);
	note_reader__next_run(&weaver->reader, &weaver->run);
	weaver->sure_depth = SIZE_MAX;
	weaver->has_just_run = true;
}

static bool has_run_next(struct weaver *weaver, const struct native_frame *frame)
{
	const struct language_target *interpreter = weaver->interpreter;
	uint64_t address = weaver->run.address;

	if (weaver->run.boundary == NOTE_STACK_BOUNDARY)
		return address >= frame->stack_start && address < frame->stack_end;
	if (weaver->run.boundary != NOTE_CODE_BOUNDARY)
		return false;
	if (address != weaver->boundary &&
	    !elf_file__function_range(interpreter->file, address - interpreter->bias,
				      &weaver->function))
		weaver->function = (struct address_range){ 0 };
	weaver->boundary = address;
	return frame->address >= weaver->function.start && frame->address < weaver->function.end;
}

static enum frame_verdict judge(void *context, const struct native_frame *frame)
{
	struct weaver *weaver = context;
	bool is_kept = weaver->keeps_next;
	/* As the trampolines that name an interpreter's frames for perf do. */
	bool only_enters = !frame->file && weaver->has_just_run;

	weaver->keeps_next = weaver->has_just_run = false;
	if (weaver->is_full || !weaver->run.frame_count)
		return END_STACK;
	/* Code that the interpreter has compiled runs frames too, and cannot be unwound. */
	if (!frame->file && weaver->run.boundary == NOTE_CODE_BOUNDARY) {
		weaver->sure_depth = SIZE_MAX;
		return END_STACK;
	}
	if (is_kept || frame->file != weaver->interpreter->file)
		return only_enters ? SKIP_FRAME : KEEP_FRAME;
	if (has_run_next(weaver, frame))
		add_run(weaver);
	else
		weaver->sure_depth = MIN(weaver->sure_depth, stack_builder__depth(weaver->builder));
	return SKIP_FRAME;
}

bool interpreter_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct weaver weaver = { context, builder, .keeps_next = !snapshot->is_pause,
				 .sure_depth = SIZE_MAX };

	if (!snapshot->notes)
		return stack_builder__unwind(builder);
	note_reader__open(&weaver.reader, snapshot->notes, stack_builder__recoder(builder));
	if (!note_reader__next_run(&weaver.reader, &weaver.run))
		return stack_builder__unwind(builder) && !snapshot->notes->is_out_of_steps;
	/*
	 * A collection that was put off until a function's entry is none of that function's doing.
	 */
	weaver.skips_leaf =
		snapshot->is_pause && frame_notes__leaf_is_just_entered(snapshot->notes);
	stack_builder__weave(builder, judge, &weaver);
	if (weaver.run.frame_count)
		stack_builder__cut(builder, weaver.sure_depth);
	while (weaver.run.frame_count)
		add_run(&weaver);
	return snapshot->notes->is_whole && !weaver.is_full;
}
