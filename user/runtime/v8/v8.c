/*
 * V8, in Node's executable or in libnode. Its symbols spell out their parameters, so a probe point
 * is listed once for each signature, and a version that changes one is not misread but missed.
 */
#include <stdio.h>

#include "runtime/runtime.h"
#include "runtime/v8/js_stack.h"
#include "runtime/v8/large_pages.h"
#include "util/text.h"

#define INTERNAL "_ZN2v88internal"
#define COLLECTOR "NS0_16GarbageCollectorE"
#define REASON "NS0_23GarbageCollectionReasonE"
#define TICKS "NS_4base9TimeTicksE"
#define STEP_ORIGIN "NS0_10StepOriginE"
#define ENSURE "16EnsureAllocationEiNS0_19AllocationAlignmentENS0_16AllocationOriginE"
#define LARGE_PAGE                                                                                 \
	"15MemoryAllocator17AllocateLargePageEPNS0_16LargeObjectSpaceEmNS0_13ExecutabilityE"

#define START_PAUSE "8GCTracer20StartObservablePauseE"
#define STOP_PAUSE "8GCTracer19StopObservablePauseE"
#define PERFORM "4Heap24PerformGarbageCollectionE" COLLECTOR REASON "PKc"
#define MARKING "18IncrementalMarking"

/* Up to 11.x, the end of a pause does not say which collector ran. */
static const struct probe_point early_pause_points[] = {
	{ START_PAUSE "v", PAUSE_BEGIN, .id = V8_STOPPING },
	{ PERFORM, OBSERVES, .id = V8_COLLECTING, .operands = { ARG(1) } },
	{ PERFORM "NS_15GCCallbackFlagsE", OBSERVES, .id = V8_COLLECTING, .operands = { ARG(1) } },
	{ STOP_PAUSE "v", PAUSE_END, .id = V8_RESUMING },
	{ 0 },
};

static const struct probe_point pause_points[] = {
	{ START_PAUSE TICKS, PAUSE_BEGIN, .id = V8_STOPPING },
	{ STOP_PAUSE COLLECTOR TICKS, PAUSE_END, .id = V8_RESUMING_FROM, .operands = { ARG(1) } },
	{ 0 },
};

#define MARKS(symbol, which)                                                                       \
	{                                                                                          \
		MARKING symbol, PAUSE_CALL, .end_id = V8_MARKED, .kind = (which)                   \
	}

/* The part of a major collection's marking that the JavaScript thread does itself. */
static const struct probe_point marking_points[] = {
	MARKS("4StepEdNS1_16CompletionActionE" STEP_ORIGIN, V8_INCREMENTAL),
	MARKS("4StepEd" STEP_ORIGIN, V8_INCREMENTAL),
	MARKS("4StepENS_4base9TimeDeltaEm" STEP_ORIGIN, V8_INCREMENTAL),
	MARKS("5StartE" REASON, V8_MARKING_START),
	MARKS("5StartE" COLLECTOR REASON, V8_MARKING_START),
	MARKS("5StartE" COLLECTOR REASON "PKc", V8_MARKING_START),
	MARKS("21FinalizeIncrementallyEv", V8_MARKING_FINALIZE),
	{ 0 },
};

#define REFILL(symbol, space)                                                                      \
	{                                                                                          \
		symbol, ALLOCATES, .id = (space), .operands = { ARG(0), ARG(1), ARG(3) }           \
	}

#define REFILL_OLD(space)                                                                          \
	{                                                                                          \
		space "13RefillLabMainEiNS0_16AllocationOriginE", ALLOCATES, .id = V8_OLD,         \
									     .operands = {         \
										     ARG(0),       \
										     ARG(1),       \
										     ARG(2)        \
									     }                     \
	}

/* The old space's EnsureAllocation() is inlined, since its callers know its class. */
static const struct probe_point space_points[] = {
	REFILL("8NewSpace" ENSURE "Pi", V8_YOUNG),
	REFILL("17SemiSpaceNewSpace" ENSURE "Pi", V8_YOUNG),
	REFILL("13PagedNewSpace" ENSURE "Pi", V8_YOUNG),
	REFILL_OLD("10PagedSpace"),
	REFILL_OLD("14PagedSpaceBase"),
	{ 0 },
};

/* From 12.0 on. */
static const struct probe_point policy_points[] = {
	REFILL("32SemiSpaceNewSpaceAllocatorPolicy" ENSURE, V8_YOUNG),
	REFILL("28PagedNewSpaceAllocatorPolicy" ENSURE, V8_YOUNG),
	REFILL("25PagedSpaceAllocatorPolicy" ENSURE, V8_OLD),
	{ 0 },
};

static const struct probe_point large_points[] = {
	{ LARGE_PAGE, ALLOCATES, .id = V8_LARGE, .operands = { ARG(2) }, .is_direct = true },
	{ LARGE_PAGE "NS0_14AllocationHintE", ALLOCATES, .id = V8_LARGE, .operands = { ARG(2) },
	  .is_direct = true },
	{ 0 },
};

/* Whether the file has one of the probe points with that ID, or with 0, of all. */
static bool has_point(struct elf_file *file, const struct probe_point *points, uint8_t id)
{
	char name[256];

	for (; points->symbol; points++) {
		snprintf(name, sizeof(name), INTERNAL "%s", points->symbol);
		if ((!id || points->id == id) && has_symbol(file, name))
			return true;
	}
	return false;
}

static bool add_pause_points(struct elf_file *file, struct recognition *found)
{
	if (has_point(file, pause_points, V8_RESUMING_FROM))
		recognition__add(found, INTERNAL, pause_points);
	else if (has_point(file, early_pause_points, V8_RESUMING))
		recognition__add(found, INTERNAL, early_pause_points);
	else
		return false;
	recognition__add(found, INTERNAL, marking_points);
	return true;
}

/* All or none, since the total is their sum. */
static bool add_heap_points(struct elf_file *file, const struct v8_state *state,
			    struct recognition *found)
{
	const struct probe_point *points = state->allocator_offset ? policy_points : space_points;

	if (!state->area_offset || !has_point(file, points, V8_YOUNG) ||
	    !has_point(file, points, V8_OLD) || !has_point(file, large_points, 0))
		return false;
	recognition__add(found, INTERNAL, points);
	recognition__add(found, INTERNAL, large_points);
	return true;
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct v8_build *build = found->own_facts;

	if (!v8_build__read(build, file, found->facts.version, sizeof(found->facts.version)))
		return false;
	if (!add_pause_points(file, found))
		runtime_facts__lack(
			&found->facts,
			"V8 %s is stripped, or is not a version that gctrace knows (10.2 to 14.6), so neither its pauses nor its allocations are traced. If it is stripped, install its debug symbols.",
			found->facts.version);
	else if (!build->state.is_known)
		runtime_facts__lack(
			&found->facts,
			"V8's version is %s, and gctrace knows 10.2 to 14.6: pauses are timed, but collections have no kind; allocations on its heap are not traced.",
			found->facts.version);
	else if (!add_heap_points(file, &build->state, found))
		runtime_facts__lack(
			&found->facts,
			"The allocator of this build of V8 is not compiled as gctrace expects, so allocations on its heap are not traced.");
	else if (!build->state.has_layout)
		runtime_facts__lack(
			&found->facts,
			"This build of V8 compresses its pointers or does not describe its objects, so JavaScript functions have no names. Run Node with --perf-basic-prof to name the compiled ones.");
	else if (!has_point(file, marking_points, 0))
		runtime_facts__lack(&found->facts,
				    "V8's steps of incremental marking are not timed.");
	return true;
}

static void open_process(struct runtime_process *process)
{
	const struct v8_build *build = process->own_facts;
	struct v8_state *state = process->reader_state;

	*state = build->state;
}

static void *open_names(const struct language_target *target)
{
	const struct v8_build *build = target->facts;
	struct v8_names *v8 = xmalloc(sizeof(*v8));

	*v8 = (struct v8_names){
		.target = target,
		.memory.process = target->process,
		.functions.memory = { build->state.layout, &v8->memory },
		.inlining = { &v8->functions, build->code },
		.wasm_frame = build->wasm_frame,
	};
	return v8;
}

static void close_names(void *context)
{
	struct v8_names *v8 = context;

	v8_inlining__clear(&v8->inlining);
	v8_functions__clear(&v8->functions);
	hashmap__clear(&v8->collector_calls);
	memory_cache__clear(&v8->memory);
	free(v8);
}

/* Its builtins, the interpreter among them, are generated when V8 is built. */
static bool links_frames(void *context, const struct elf_file *file)
{
	return elf_file__same_inode(((struct v8_names *)context)->target->file, file);
}

/* Builtin_JsonParse and its like stay: they are what the program called. */
static bool is_internal(const char *name)
{
	if (text_starts_with(name, "v8::internal::"))
		return !text_starts_with(name, "v8::internal::Builtin_");
	/* A stripped library has no names for its static functions. */
	return text_starts_with(name, "libnode.") && strstr(name, "+0x");
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	static const char *const spaces[] = {
		[V8_YOUNG] = "young", [V8_OLD] = "old", [V8_LARGE] = "large"
	};

	(void)context;
	if (snapshot->probe_id >= V8_YOUNG && snapshot->probe_id <= V8_LARGE)
		name_size_class(spaces[snapshot->probe_id], snapshot->block_size, name, size);
}

extern const struct reader_image v8_reader;

const struct runtime v8_runtime = {
	.name = "v8",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[V8_COLLECTION] = { "collection" },
		[V8_MINOR] = { "minor" },
		[V8_MAJOR] = { "major" },
		[V8_INCREMENTAL] = { "incremental" },
		[V8_MARKING_START] = { "marking-start" },
		[V8_MARKING_FINALIZE] = { "marking-finalize" },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct v8_build),
	.reader = &v8_reader,
	.program_name = "node",
	.option_that_moves_code = node_option_that_moves_code,
	.open = open_process,
	.language = {
		.open = open_names,
		.close = close_names,
		.walk = v8_walk,
		.links_frames = links_frames,
		.is_internal = is_internal,
		.name_type = name_type,
	},
};
