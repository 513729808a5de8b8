#include "runtime/v8/js_stack.h"

#include <stdio.h>

/* From the frame pointer: CommonFrameConstants, in src/execution/frame-constants.h */
#define FRAME_END 16
#define FRAME_MARKER (-8)
#define MAX_MARKER 128
#define MAX_KNOWN_CALLS 4096

struct walk {
	struct v8_names *v8;
	const struct snapshot *snapshot;
	struct stack_builder *builder;
	struct note_reader reader;
	struct frame_run run;
	struct named_frame note;
	size_t frames;
	bool has_note;
	bool has_function;
	bool is_in_collector; /* still, on the way from the leaf */
	bool is_cut;
};

static void take_note(struct walk *walk)
{
	walk->has_note = note_reader__next_frame(&walk->reader, &walk->run, &walk->note);
}

static bool add_function(struct walk *walk, const struct native_frame *native)
{
	const uint64_t *words = walk->reader.words;
	struct v8_call call = { native->ip, words[V8_NOTED_SHARED], words[V8_NOTED_IDENTITY],
				!walk->has_function, walk->reader.recoder };
	const v8_frames *inlined =
		native->file ? NULL : v8_inlining__find(&walk->v8->inlining, &call);
	struct v8_label label;

	walk->has_function = true;
	for (size_t i = 0; inlined && i < inlined->count; i++)
		stack_builder__add(walk->builder, &inlined->items[i]);
	snprintf(label.name, sizeof(label.name), "%s", walk->note.name);
	snprintf(label.file, sizeof(label.file), "%s", walk->note.file ?: "");
	v8_functions__complete(&walk->v8->functions, call.shared, call.identity, &label);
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
static bool is_collectors(const char *symbol)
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

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (strstr(symbol, parts[i]))
			return true;
	}
	return false;
}

static bool is_collector(const struct walk *walk, const struct native_frame *frame)
{
	struct v8_names *v8 = walk->v8;
	const struct hashmap_entry *known = hashmap__find(&v8->collector_calls, frame->address);
	char symbol[128];
	bool is_it;

	if (!frame->file || !elf_file__same_inode(frame->file, v8->target->file))
		return false;
	if (known)
		return known->value;
	is_it = elf_file__function_name(frame->file, frame->address, symbol, sizeof(symbol)) &&
		is_collectors(symbol);
	if (v8->collector_calls.count < MAX_KNOWN_CALLS)
		hashmap__insert(&v8->collector_calls, frame->address)->value = is_it;
	return is_it;
}

static enum frame_action judge(void *context, const struct native_frame *frame)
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
	while (frame->stack_end && walk->has_note && walk->reader.words[V8_NOTED_FP] < fp)
		take_note(walk);
	if (!frame->stack_end || (!walk->has_note && notes && !notes->is_whole))
		walk->is_cut = true;
	else if (walk->has_note && walk->reader.words[V8_NOTED_FP] == fp)
		walk->is_cut = !add_function(walk, frame);
	else if (!is_plumbing(walk, fp))
		return KEEP_FRAME;
	return walk->is_cut ? END_STACK : SKIP_FRAME;
}

bool v8_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct v8_names *v8 = context;
	struct walk walk = { v8, snapshot, builder, .is_in_collector = snapshot->is_pause };

	v8->memory.since_ns = snapshot->time_ns;
	if (snapshot->notes) {
		note_reader__open(&walk.reader, snapshot->notes, stack_builder__recoder(builder));
		note_reader__next_run(&walk.reader, &walk.run);
		take_note(&walk);
	}
	return stack_builder__visit(builder, judge, &walk) && !walk.is_cut;
}
