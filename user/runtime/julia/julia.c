/*
 * Julia with its stock collector, in libjulia-internal. Most of these symbols are in .symtab
 * only.
 */
#include <stdio.h>

#include "gctrace/runtime/julia.h"
#include "runtime/julia/heap.h"
#include "runtime/julia/jit.h"
#include "runtime/julia/names.h"
#include "runtime/julia/objects.h"
#include "runtime/julia/probe_points.h"
#include "runtime/julia/types.h"
#include "stack/stack.h"
#include "util/text.h"

#define MAX_THREADS 4096

static const struct probe_point pause_points[] = {
	/* Of the threads that ask for a collection at once, all but one just wait. */
	{ "jl_safepoint_start_gc", PAUSE_BEGIN, .flags = PROBE_TENTATIVE },
	{ "jl_gc_wait_for_the_world", OBSERVES, .id = JULIA_STOPPING },
	{ "jl_safepoint_end_gc", PAUSE_END, .id = JULIA_RESUMING },
	{ 0 },
};

/* What the pools are too small for. Each call is seen. */
static const struct probe_point direct_points[] = {
	{ "ijl_gc_big_alloc", ALLOCATES, .id = JULIA_BIG_OBJECT, .operands = { ARG(1), ARG(2) },
	  .is_direct = true },
	/* It takes no type, but its one caller in the runtime still has that for its third. */
	{ "ijl_gc_managed_malloc", ALLOCATES, .id = JULIA_BUFFER, .operands = { ARG(0), ARG(2) },
	  .is_direct = true },
	{ 0 },
};

/* For C libraries, such as GMP. Most of these blocks are small, and there may be very many. */
static const struct probe_point malloc_points[] = {
	{ "ijl_gc_counted_malloc", ALLOCATES, .id = JULIA_MALLOC, .operands = { ARG(0) } },
	{ "ijl_gc_counted_calloc", ALLOCATES, .id = JULIA_MALLOC, .operands = { ARG(0), ARG(1) } },
	{ "ijl_gc_counted_realloc_with_old_size", ALLOCATES, .id = JULIA_REALLOC,
	  .operands = { ARG(2), ARG(1) } },
	{ 0 },
};

struct globals {
	struct julia_state reader;
	uint64_t thread_capacity;
	uint64_t gc_running;
	uint64_t small_typeof;
	struct memory_range buffer_tag;
};

struct julia_process {
	struct globals globals;
	struct julia_types types;
	struct julia_jit jit;
};

struct lookup {
	struct elf_file *file;
	uint64_t bias;
	bool has_failed;
};

static struct memory_range look_up(struct lookup *lookup, const char *name)
{
	struct elf_symbol symbol = { 0 };

	lookup->has_failed |= !elf_file__symbol(lookup->file, name, &symbol);
	symbol.address += lookup->bias;
	return (struct memory_range){ symbol.address, symbol.address + symbol.size };
}

/* False unless its layouts are known. */
static bool find_globals(struct elf_file *file, const char *version, uint64_t bias,
			 struct globals *globals)
{
	struct lookup lookup = { file, bias, false };

	globals->reader.gc_num = look_up(&lookup, "gc_num").start;
	globals->reader.live_bytes = look_up(&lookup, "live_bytes").start;
	globals->reader.all_tls_states = look_up(&lookup, "jl_all_tls_states").start;
	globals->reader.tls_offset = look_up(&lookup, "jl_tls_offset").start;
	globals->reader.memory_allocator = look_up(&lookup, "jl_alloc_genericmemory_unchecked");
	globals->thread_capacity = look_up(&lookup, "jl_all_tls_states_size").start;
	globals->gc_running = look_up(&lookup, "jl_gc_running").start;
	globals->small_typeof = look_up(&lookup, "ijl_small_typeof").start;
	globals->buffer_tag = look_up(&lookup, "_jl_buff_tag");
	return !lookup.has_failed && text_starts_with(version, KNOWN_RELEASE);
}

static void open_process(struct runtime_process *process)
{
	struct julia_process *julia;
	struct globals globals;

	if (!find_globals(process->file, process->facts->version, process->bias, &globals))
		return;
	memcpy(process->reader_state, &globals.reader, sizeof(globals.reader));
	process->state = julia = xmalloc(sizeof(*julia));
	*julia = (struct julia_process){
		.globals = globals,
		.types = { .process = process->process, .small_typeof = globals.small_typeof },
		.jit = { .process = process },
	};
}

static void close_process(struct runtime_process *process)
{
	struct julia_process *julia = process->state;

	if (!julia)
		return;
	julia_types__clear(&julia->types);
	julia_jit__clear(&julia->jit);
	free(julia);
}

/* False during a collection, which moves the threads' counts into these. */
static bool read_gc_num(const struct process *process, const struct globals *globals,
			struct julia_gc_num *counts)
{
	uint32_t is_running;

	return process__read(process, globals->gc_running, &is_running, sizeof(is_running)) &&
	       !is_running &&
	       process__read(process, globals->reader.gc_num, counts, sizeof(*counts));
}

/* The sum that Base.gc_bytes() makes. Each thread counts up from minus the interval. */
static bool read_allocated(struct runtime_process *owner, uint64_t *bytes)
{
	const struct julia_process *julia = owner->state;
	const struct process *process = owner->process;
	uint64_t table, threads[MAX_THREADS];
	struct julia_gc_num before, after;
	uint32_t count;

	if (!julia || !read_gc_num(process, &julia->globals, &before) ||
	    !process__read(process, julia->globals.thread_capacity, &count, sizeof(count)) ||
	    !process__read(process, julia->globals.reader.all_tls_states, &table, sizeof(table)) ||
	    count > MAX_THREADS ||
	    (count && !process__read(process, table, threads, count * sizeof(*threads))))
		return false;
	*bytes = before.total_allocd + (uint64_t)before.allocd + (uint64_t)before.deferred_alloc;
	for (uint32_t i = 0; i < count; i++) {
		uint64_t own;

		if (!threads[i])
			continue;
		if (!process__read(process, threads[i] + JULIA_THREAD_ALLOCD, &own, sizeof(own)))
			return false;
		*bytes += own + before.interval;
	}
	return read_gc_num(process, &julia->globals, &after) && after.pause == before.pause;
}

static void name_generated(void *context, uint64_t ip, struct frame_sink *sink)
{
	struct julia_process *julia = ((struct runtime_process *)context)->state;

	if (julia)
		julia_jit__name(&julia->jit, ip, sink);
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	struct julia_process *julia = ((struct runtime_process *)context)->state;
	const struct memory_range *buffer_tag = &julia->globals.buffer_tag;
	uint64_t tag = snapshot->tags[JULIA_TAG_TYPE];
	const char *type = tag ? julia_types__name(&julia->types, tag) : NULL;

	if (snapshot->probe_id == JULIA_MALLOC || snapshot->probe_id == JULIA_REALLOC)
		type = "counted malloc";
	else if ((tag >= buffer_tag->start && tag < buffer_tag->end) ||
		 (snapshot->probe_id == JULIA_BUFFER && !(type && strstr(type, "Memory{"))))
		type = "buffer";
	snprintf(name, size, "%s", type ?: "");
}

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	struct globals globals;

	/* Both survive strip. The loader, libjulia, has just the first, and images the second. */
	if (!has_symbol(file, "ijl_gc_collect") || !has_symbol(file, "jl_tls_offset"))
		return false;
	julia_find_version(file, facts->version, sizeof(facts->version));
	runtime_facts__add(facts, "", pause_points);

	if (!has_symbol(file, "jl_safepoint_end_gc")) {
		runtime_facts__lack(
			facts,
			"Julia's runtime library is stripped, so neither its pauses nor its allocations are traced. Install its debug symbols.");
	} else if (!find_globals(file, facts->version, 0, &globals)) {
		runtime_facts__lack(
			facts,
			"Julia's version is %s, and gctrace knows 1.12 with the stock collector: pauses are timed, but have no kind; allocations on its heap are not traced; code that it compiles has no names.",
			facts->version[0] ? facts->version : "not in the file");
	} else if (!julia_find_points(file, facts)) {
		facts->counts_bytes = true;
		runtime_facts__lack(
			facts,
			"The allocator of this build of Julia is not compiled as gctrace expects, so its allocations have a total but no stacks.");
	} else {
		runtime_facts__add(facts, "", direct_points);
		runtime_facts__add(facts, "", malloc_points);
	}
	return true;
}

const struct runtime julia_runtime = {
	.name = "julia",
	.pause_kinds = {
		[JULIA_COLLECTION] = { "collection" },
		[JULIA_INCREMENTAL] = { "incremental" },
		[JULIA_FULL] = { "full" },
	},
	.recognise = recognise,
	.reader = READER_julia,
	.refills = true,
	.open = open_process,
	.close = close_process,
	.read_allocated = read_allocated,
	.language = {
		.demangle = julia_demangle,
		.name_generated = name_generated,
		.root_function = "start_task",
		.is_internal = julia_is_internal,
		.name_type = name_type,
	},
	.walker = &julia_walker,
};
