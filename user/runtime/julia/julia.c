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

/* With the file's addresses. */
struct julia_facts {
	bool is_known; /* its layouts */
	struct julia_state reader;
	uint64_t thread_capacity;
	uint64_t gc_running;
	uint64_t small_typeof;
	struct memory_range buffer_tag;
};

struct julia_names {
	const struct language_target *target;
	struct julia_types types;
	struct julia_jit jit;
};

static bool find_globals(struct elf_file *file, struct julia_facts *julia)
{
	struct julia_state *reader = &julia->reader;

	reader->gc_num = elf_file__symbol_address(file, "gc_num");
	reader->live_bytes = elf_file__symbol_address(file, "live_bytes");
	reader->all_tls_states = elf_file__symbol_address(file, "jl_all_tls_states");
	reader->tls_offset = elf_file__symbol_address(file, "jl_tls_offset");
	reader->memory_allocator = symbol_range(file, "jl_alloc_genericmemory_unchecked");
	julia->thread_capacity = elf_file__symbol_address(file, "jl_all_tls_states_size");
	julia->gc_running = elf_file__symbol_address(file, "jl_gc_running");
	julia->small_typeof = elf_file__symbol_address(file, "ijl_small_typeof");
	julia->buffer_tag = symbol_range(file, "_jl_buff_tag");
	return reader->gc_num && reader->live_bytes && reader->all_tls_states &&
	       reader->memory_allocator.start && julia->thread_capacity && julia->gc_running &&
	       julia->small_typeof && julia->buffer_tag.start;
}

static void open_process(struct runtime_process *process)
{
	const struct julia_facts *julia = process->own_facts;
	struct julia_state *state = process->reader_state;

	if (!julia->is_known)
		return;
	*state = julia->reader;
	runtime_process__relocate(process, &state->gc_num);
	runtime_process__relocate(process, &state->live_bytes);
	runtime_process__relocate(process, &state->all_tls_states);
	runtime_process__relocate(process, &state->tls_offset);
	runtime_process__relocate(process, &state->memory_allocator.start);
	runtime_process__relocate(process, &state->memory_allocator.end);
}

/* False during a collection, which moves the threads' counts into these. */
static bool read_gc_num(const struct runtime_process *owner, struct julia_gc_num *counts)
{
	const struct julia_facts *julia = owner->own_facts;
	uint32_t is_running;

	return process__read(owner->process, julia->gc_running + owner->bias, &is_running,
			     sizeof(is_running)) &&
	       !is_running &&
	       process__read(owner->process, julia->reader.gc_num + owner->bias, counts,
			     sizeof(*counts));
}

/* The sum that Base.gc_bytes() makes. Each thread counts up from minus the interval. */
static bool read_allocated(struct runtime_process *owner, uint64_t *bytes)
{
	const struct julia_facts *julia = owner->own_facts;
	const struct process *process = owner->process;
	uint64_t table, threads[MAX_THREADS];
	struct julia_gc_num before, after;
	uint32_t count;

	if (!julia->is_known || !read_gc_num(owner, &before) ||
	    !process__read(process, julia->thread_capacity + owner->bias, &count, sizeof(count)) ||
	    !process__read(process, julia->reader.all_tls_states + owner->bias, &table,
			   sizeof(table)) ||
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
	return read_gc_num(owner, &after) && after.pause == before.pause;
}

static void *open_names(const struct language_target *target)
{
	const struct julia_facts *facts = target->facts;
	struct julia_names *julia = xmalloc(sizeof(*julia));

	*julia = (struct julia_names){
		.target = target,
		.types = { target->process, .small_typeof = facts->small_typeof + target->bias },
		.jit = { .target = target },
	};
	return julia;
}

static void close_names(void *context)
{
	struct julia_names *julia = context;

	julia_types__clear(&julia->types);
	julia_jit__clear(&julia->jit);
	free(julia);
}

static void name_generated(void *context, uint64_t ip, struct frame_sink *sink)
{
	struct julia_names *julia = context;
	const struct julia_facts *facts = julia->target->facts;

	if (facts->is_known)
		julia_jit__name(&julia->jit, ip, sink);
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	struct julia_names *julia = context;
	const struct julia_facts *facts = julia->target->facts;
	const struct julia_details *details = snapshot->details;
	uint64_t tag = details->type, in_file = tag - julia->target->bias;
	const char *type = tag ? julia_types__name(&julia->types, tag) : NULL;

	if (snapshot->probe_id == JULIA_MALLOC || snapshot->probe_id == JULIA_REALLOC)
		type = "counted malloc";
	else if ((in_file >= facts->buffer_tag.start && in_file < facts->buffer_tag.end) ||
		 (snapshot->probe_id == JULIA_BUFFER && !(type && strstr(type, "Memory{"))))
		type = "buffer";
	snprintf(name, size, "%s", type ?: "");
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct julia_facts *julia = found->own_facts;

	/* Both survive strip. The loader, libjulia, has just the first, and images the second. */
	if (!has_symbol(file, "ijl_gc_collect") || !has_symbol(file, "jl_tls_offset"))
		return false;
	julia_find_version(file, found->facts.version, sizeof(found->facts.version));
	recognition__add(found, "", pause_points);
	julia->is_known =
		text_starts_with(found->facts.version, KNOWN_RELEASE) && find_globals(file, julia);

	if (!has_symbol(file, "jl_safepoint_end_gc")) {
		runtime_facts__lack(
			&found->facts,
			"Julia's runtime library is stripped, so neither its pauses nor its allocations are traced. Install its debug symbols.");
	} else if (!julia->is_known) {
		runtime_facts__lack(
			&found->facts,
			"Julia's version is %s, and gctrace knows 1.12 with the stock collector: pauses are timed, but have no kind; allocations on its heap are not traced; code that it compiles has no names.",
			found->facts.version[0] ? found->facts.version : "not in the file");
	} else if (!julia_find_points(file, found)) {
		found->facts.counts_bytes = true;
		runtime_facts__lack(
			&found->facts,
			"The allocator of this build of Julia is not compiled as gctrace expects, so its allocations have a total but no stacks.");
	} else {
		recognition__add(found, "", direct_points);
		recognition__add(found, "", malloc_points);
	}
	return true;
}

extern const struct reader_image julia_reader;

const struct runtime julia_runtime = {
	.name = "julia",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[JULIA_COLLECTION] = { "collection" },
		[JULIA_INCREMENTAL] = { "incremental" },
		[JULIA_FULL] = { "full" },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct julia_facts),
	.reader = &julia_reader,
	.program_name = "julia",
	.open = open_process,
	.read_allocated = read_allocated,
	.language = {
		.open = open_names,
		.close = close_names,
		.demangle = julia_demangle,
		.name_generated = name_generated,
		.root_function = "start_task",
		.is_internal = julia_is_internal,
		.name_type = name_type,
	},
	.walker = &julia_walker,
};
