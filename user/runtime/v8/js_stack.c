#include "runtime/v8/js_stack.h"

/* From the frame pointer: CommonFrameConstants, in src/execution/frame-constants.h */
#define FRAME_END 16
#define FRAME_MARKER (-8)
#define MAX_MARKER 128

struct walk {
	struct v8_process *v8;
	const struct snapshot *snapshot;
	struct stack_builder *builder;
	struct v8_note_reader reader;
	size_t frames;
	bool has_note;
	bool has_function;
	bool is_in_collector; /* still, on the way from the leaf */
	bool is_cut;
};

static bool take_text(struct v8_note_reader *reader, size_t end, const struct noted_text *noted,
		      char text[V8_TEXT_SIZE])
{
	if (NOTED_TEXT_ROOM(noted->size) > end - reader->at)
		return false;
	if (!(noted->flags & TEXT_AS_BEFORE))
		v8_decode_text(reader->notes->records + reader->at, noted->size, noted->width,
			       noted->size && noted->flags & TEXT_IS_CUT, text);
	reader->at += NOTED_TEXT_ROOM(noted->size);
	return true;
}

bool v8_note_reader__next(struct v8_note_reader *reader)
{
	size_t end = MIN(reader->notes->size, sizeof(reader->notes->records));

	if (sizeof(reader->frame) > end - reader->at)
		return false;
	memcpy(&reader->frame, reader->notes->records + reader->at, sizeof(reader->frame));
	reader->at += sizeof(reader->frame);
	return take_text(reader, end, &reader->frame.name, reader->name) &&
	       take_text(reader, end, &reader->frame.file, reader->file);
}

static bool add_function(struct walk *walk, const struct native_frame *native)
{
	const struct noted_frame *note = &walk->reader.frame;
	struct v8_call call = { native->ip, note->code, note->identity, !walk->has_function };
	const v8_frames *inlined =
		native->file ? NULL : v8_inlining__find(&walk->v8->inlining, &call);
	struct v8_label label;

	walk->has_function = true;
	for (size_t i = 0; inlined && i < inlined->count; i++)
		stack_builder__add(walk->builder, &inlined->items[i]);
	strcpy(label.name, walk->reader.name);
	strcpy(label.file, walk->reader.file);
	v8_functions__complete(&walk->v8->functions, note->code, note->identity, &label);
	return stack_builder__add(
		walk->builder, &(struct named_frame){ label.name, label.file, label.line, false });
}

/* V8's ways into and out of JavaScript, and its stubs, have their kind where a context would be. */
static bool is_plumbing(const struct walk *walk, uint64_t fp)
{
	uint64_t marker;

	return snapshot__load(walk->snapshot, fp + FRAME_MARKER, &marker) && marker &&
	       marker < MAX_MARKER && marker % 2 == 0 && marker / 2 != walk->v8->wasm_frame;
}

/* These are on the stack of every pause. What is below them says why it came about. */
static bool is_collector(const struct walk *walk, const struct native_frame *frame)
{
	static const char *const parts[] = {
		"internal8GCTracer",
		"internal4Heap",
		"internal13HeapAllocator",
		"internal7Factory",
		"internal11FactoryBase",
		"internal18IncrementalMarking",
		"Runtime_AllocateIn",
		"IterateStack",
		"internal17AllocationCounter",
		"internal13MainAllocator",
		"AllocationObservers",
		"StackGuard",
		"Interrupt",
	};
	const struct runtime_process *process = walk->v8->process;
	char symbol[128];

	if (!frame->file || !elf_file__same_inode(frame->file, process->file) ||
	    !elf_file__function_name(frame->file, frame->ip - 1 - process->bias, symbol,
				     sizeof(symbol)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (strstr(symbol, parts[i]))
			return true;
	}
	return false;
}

static enum frame_verdict judge(void *context, const struct native_frame *frame)
{
	struct walk *walk = context;
	const struct frame_notes *notes = walk->snapshot->notes;
	uint64_t fp = frame->stack_end - FRAME_END;

	/* The leaf stays: it is the probe's. */
	if (walk->frames++ && walk->is_in_collector) {
		walk->is_in_collector = is_collector(walk, frame);
		if (walk->is_in_collector)
			return SKIP_FRAME;
	}
	if (!frame->is_linked)
		return KEEP_FRAME;
	/* The reader also notes C++ frames that happen to look like JavaScript's. */
	while (frame->stack_end && walk->has_note && walk->reader.frame.position < fp)
		walk->has_note = v8_note_reader__next(&walk->reader);
	if (!frame->stack_end || (!walk->has_note && notes && !notes->is_whole))
		walk->is_cut = true;
	else if (walk->has_note && walk->reader.frame.position == fp)
		walk->is_cut = !add_function(walk, frame);
	else if (!is_plumbing(walk, fp))
		return KEEP_FRAME;
	return walk->is_cut ? END_STACK : SKIP_FRAME;
}

bool v8_walk(struct v8_process *v8, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct walk walk = { v8, snapshot, builder, .reader.notes = snapshot->notes };

	walk.is_in_collector = snapshot->point >= V8_RESUMING;
	walk.has_note = snapshot->notes && v8_note_reader__next(&walk.reader);
	return stack_builder__weave(builder, judge, &walk) && !walk.is_cut;
}
