/* The Boehm-Demers-Weiser collector, in a library or linked into a program that has symbols. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/boehm/accessors.h"
#include "runtime/boehm/events.h"
#include "runtime/runtime.h"
#include "stack/stack.h"
#include "util/text.h"

/* Of each event. A compiler makes a copy or two. */
#define MAX_COPIES 6
#define MAX_EXITS 8

struct boehm_facts {
	struct boehm_state reader; /* with the file's addresses */
	uint64_t collections;	   /* GC_gc_no */
};

static const struct probe_point request_points[] = {
	{ "GC_generic_malloc_many", ALLOCATES, .id = BOEHM_BATCH,
	  .operands = { ARG(0), ARG(1), ARG(2) } },
	{ "GC_generic_malloc_uncollectable", ALLOCATES, .id = BOEHM_UNCOLLECTABLE,
	  .operands = { ARG(0), ARG(1) } },
	{ "GC_generic_malloc", ALLOCATES, .id = BOEHM_GENERIC, .operands = { ARG(0), ARG(1) },
	  .is_direct = true },
	{ "GC_generic_malloc_ignore_off_page", ALLOCATES, .id = BOEHM_LARGE,
	  .operands = { ARG(0), ARG(1) }, .is_direct = true },
	{ 0 },
};

static const struct probe_point external_points[] = {
	{ "GC_stop_world_external", PAUSE_BEGIN, .kind = BOEHM_EXTERNAL },
	{ "GC_start_world_external", PAUSE_END, .kind = BOEHM_EXTERNAL },
	{ 0 },
};

static size_t count_points(const event_points *points, enum boehm_event event)
{
	size_t count = 0;

	vec_for_each(point, points)
		count += point->event == (int)event;
	return count <= MAX_COPIES ? count : 0;
}

static void add_event(struct recognition *found, const event_points *points, enum boehm_event event,
		      struct probe_point probe)
{
	probe.symbol = "GC_stopped_mark";
	probe.in_body = true;
	vec_for_each(point, points) {
		if (point->event == (int)event && count_points(points, event))
			recognition__add_at(found, point->address, probe);
	}
}

static bool add_pauses(struct elf_file *file, struct recognition *found)
{
	event_points points = boehm_find_events(file);
	/* A build without threads has no world to stop, and no event if it gives up marking. */
	bool has_threads = count_points(&points, EVENT_PRE_STOP_WORLD) ||
			   has_symbol(file, "GC_pthread_create");
	enum boehm_event begin = has_threads ? EVENT_PRE_STOP_WORLD : EVENT_MARK_START;
	enum boehm_event end = has_threads ? EVENT_POST_START_WORLD : EVENT_MARK_END;
	bool is_found = count_points(&points, begin) && count_points(&points, end);

	if (is_found) {
		add_event(found, &points, begin, (struct probe_point){ .role = PAUSE_BEGIN });
		add_event(found, &points, EVENT_POST_STOP_WORLD,
			  (struct probe_point){ .role = PAUSE_STOPPED });
		add_event(found, &points, end,
			  (struct probe_point){ .role = PAUSE_END, .id = BOEHM_END });
		recognition__add(found, "", external_points);
	}
	vec_free(&points);
	return is_found;
}

static bool add_batch_exits(struct elf_file *file, struct recognition *found, uint64_t function)
{
	struct probe_point point = { "GC_generic_malloc_many", ALLOCATES, .id = BOEHM_BATCH_DONE,
				     .in_body = true };
	code_locations exits = { 0 };
	bool is_found;

	if (!code_find_last_branches(file, function, &exits))
		code_find_exits(file, function, &exits);
	is_found = exits.count && exits.count <= MAX_EXITS;
	for (size_t i = 0; is_found && i < exits.count; i++)
		recognition__add_at(found, exits.items[i].address, point);
	vec_free(&exits);
	return is_found;
}

/* Without threads, there is nothing in front of it, and it has the shorter name. */
static const char *locking_allocator(struct elf_file *file)
{
	return has_symbol(file, "GC_malloc_kind_global") ? "GC_malloc_kind_global"
							 : "GC_malloc_kind";
}

static bool add_allocations(struct elf_file *file, struct recognition *found,
			    struct boehm_state *state)
{
	const char *locking = locking_allocator(file);
	struct memory_range batches = symbol_range(file, "GC_generic_malloc_many");

	state->inner_callers[0] = symbol_range(file, locking);
	state->inner_callers[1] = batches;
	/* A static link leaves the batches out of a program that has no use for them. */
	if (!state->inner_callers[0].end || !boehm_is_found(state->size_map) ||
	    (batches.end && !add_batch_exits(file, found, batches.start)))
		return false;
	recognition__add(found, "", request_points);
	recognition__add_at(found, state->inner_callers[0].start,
			    (struct probe_point){ locking, ALLOCATES, .id = BOEHM_SMALL,
						  .operands = { ARG(0), ARG(1) } });
	return true;
}

static void read_accessors(struct elf_file *file, struct recognition *found,
			   struct boehm_state *state)
{
	struct decoder decoder;

	if (!decoder__open(&decoder, file))
		return;
	boehm_read_version(&decoder, found->facts.version, sizeof(found->facts.version));
	found->facts.counts_bytes =
		boehm_find_globals(&decoder, "GC_get_total_bytes", state->total, BOEHM_TOTAL_PARTS);
	boehm_find_globals(&decoder, "GC_get_all_interior_pointers", &state->extra_bytes, 1);
	/* These two accessors came with 8.0. */
	if (!boehm_find_globals(&decoder, "GC_get_size_map_at", &state->size_map, 1))
		state->size_map = boehm_find_table(&decoder, locking_allocator(file));
	if (!boehm_find_globals(&decoder, "GC_is_incremental_mode", &state->is_incremental, 1))
		state->is_incremental.offset = elf_file__symbol_address(file, "GC_incremental");
	decoder__close(&decoder);
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct boehm_facts *boehm = found->own_facts;
	struct boehm_state *state = &boehm->reader;
	bool has_pauses;

	if (!has_symbol(file, "GC_generic_malloc") || !has_symbol(file, "GC_init"))
		return false;
	read_accessors(file, found, state);
	has_pauses = add_pauses(file, found);
	if (!STARTS_WITH_ANY(found->facts.version, "7.6.", "8.0.", "8.2."))
		runtime_facts__lack(
			&found->facts,
			"The version of Boehm's collector is %s, and gctrace knows 7.6 to 8.2: allocations on its heap are not sampled%s.",
			found->facts.version[0] ? found->facts.version : "not in the file",
			has_pauses ? "" : ", and its pauses are not timed");
	else if (!add_allocations(file, found, state))
		runtime_facts__lack(
			&found->facts,
			"The code of Boehm's collector is not as gctrace expects, so allocations on its heap are not sampled%s.",
			has_pauses ? "" : ", and its pauses are not timed");
	else if (!has_pauses)
		runtime_facts__lack(
			&found->facts,
			"Where Boehm's collector stops the world was not found in its code, so its pauses are not timed.");
	else if (!boehm_is_found(state->is_incremental) &&
		 text_starts_with(found->facts.version, "7."))
		runtime_facts__lack(
			&found->facts,
			"Whether Boehm's collector is in incremental mode cannot be told without its symbols, so each pause is called full.");
	boehm->collections = elf_file__symbol_address(file, "GC_gc_no");
	return true;
}

static bool read_global(const struct process *process, const struct boehm_global *global,
			uint64_t *value)
{
	uint64_t base = 0;

	if (global->slot && (!process__read(process, global->slot, &base, sizeof(base)) || !base))
		return false;
	return process__read(process, base + global->offset, value, sizeof(*value));
}

/* A collection moves one part into the other, and a sum in between is too high. So it takes two. */
static bool read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	const struct boehm_state *state = process->reader_state;
	uint64_t sums[2] = { 0 }, part;

	for (size_t i = 0; i < ARRAY_SIZE(sums) * BOEHM_TOTAL_PARTS; i++) {
		if (!process->facts->counts_bytes ||
		    !read_global(process->process, &state->total[i % BOEHM_TOTAL_PARTS], &part))
			return false;
		sums[i / BOEHM_TOTAL_PARTS] += part;
	}
	*bytes = MIN(sums[0], sums[1]);
	return true;
}

static bool read_collections(struct runtime_process *process, uint64_t *count)
{
	const struct boehm_facts *boehm = process->own_facts;

	return boehm->collections &&
	       process__read(process->process, boehm->collections + process->bias, count,
			     sizeof(*count));
}

static void relocate(const struct runtime_process *process, struct boehm_global *global)
{
	runtime_process__relocate(process, global->slot ? &global->slot : &global->offset);
}

static void open_process(struct runtime_process *process)
{
	const struct boehm_facts *boehm = process->own_facts;
	struct boehm_state *state = process->reader_state;
	uint64_t allocated;

	*state = boehm->reader;
	for (int i = 0; i < BOEHM_TOTAL_PARTS; i++)
		relocate(process, &state->total[i]);
	relocate(process, &state->size_map);
	relocate(process, &state->extra_bytes);
	relocate(process, &state->is_incremental);
	for (int i = 0; i < BOEHM_INNER_CALLERS; i++) {
		runtime_process__relocate(process, &state->inner_callers[i].start);
		runtime_process__relocate(process, &state->inner_callers[i].end);
	}
	if (read_allocated(process, &allocated))
		state->reported = allocated;
}

static bool is_internal(const char *name)
{
	return text_starts_with(name, "GC_");
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	static const char *const kinds[] = {
		[BOEHM_POINTER_FREE] = "atomic",
		[BOEHM_NORMAL] = "normal",
		[BOEHM_KIND_UNCOLLECTABLE] = "uncollectable",
		[BOEHM_KIND_ATOMIC_UNCOLLECTABLE] = "atomic uncollectable",
	};
	uint64_t kind = ((const struct boehm_details *)snapshot->details)->kind;
	char numbered[32];

	(void)context;
	snprintf(numbered, sizeof(numbered), "kind %" PRIu64, kind);
	name_size_class(kind < ARRAY_SIZE(kinds) ? kinds[kind] : numbered, snapshot->block_size,
			name, size);
}

extern const struct reader_image boehm_reader;

const struct runtime boehm_runtime = {
	.name = "boehm",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[BOEHM_FULL] = { "full" },
		[BOEHM_INCREMENTAL] = { "incremental" },
		[BOEHM_EXTERNAL] = { "external", .is_other_stop = true },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct boehm_facts),
	.reader = &boehm_reader,
	.open = open_process,
	.read_allocated = read_allocated,
	.read_collections = read_collections,
	.language = { .is_internal = is_internal, .name_type = name_type },
};
