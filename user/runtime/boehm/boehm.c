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

_Static_assert(3 * MAX_COPIES + MAX_EXITS + 1 < MAX_FOUND_POINTS - 1, "too many points");
_Static_assert(sizeof(struct boehm_state) <= sizeof(((struct runtime_facts *)0)->own), "too large");

static const char *const known_versions[] = { "7.6.", "8.0.", "8.2." };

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

static bool is_known(const char *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++) {
		if (text_starts_with(version, known_versions[i]))
			return true;
	}
	return false;
}

static size_t count_points(const event_points *points, enum boehm_event event)
{
	size_t count = 0;

	vec_for_each(point, points)
		count += point->event == (int)event;
	return count <= MAX_COPIES ? count : 0;
}

static void add_event(struct runtime_facts *facts, const event_points *points,
		      enum boehm_event event, struct probe_point probe)
{
	probe.symbol = "GC_stopped_mark";
	probe.in_body = true;
	vec_for_each(point, points) {
		probe.address = point->address;
		if (point->event == (int)event && count_points(points, event))
			runtime_facts__add_found(facts, probe);
	}
}

static bool add_pauses(struct elf_file *file, struct runtime_facts *facts)
{
	event_points points = boehm_find_events(file);
	/* A build without threads has no world to stop, and no event if it gives up marking. */
	bool has_threads = count_points(&points, EVENT_PRE_STOP_WORLD) ||
			   has_symbol(file, "GC_pthread_create");
	enum boehm_event begin = has_threads ? EVENT_PRE_STOP_WORLD : EVENT_MARK_START;
	enum boehm_event end = has_threads ? EVENT_POST_START_WORLD : EVENT_MARK_END;
	bool found = count_points(&points, begin) && count_points(&points, end);

	if (found) {
		add_event(facts, &points, begin, (struct probe_point){ .role = PAUSE_BEGIN });
		add_event(facts, &points, EVENT_POST_STOP_WORLD,
			  (struct probe_point){ .role = PAUSE_STOPPED });
		add_event(facts, &points, end,
			  (struct probe_point){ .role = PAUSE_END, .id = BOEHM_END });
		runtime_facts__add(facts, "", external_points);
	}
	vec_free(&points);
	return found;
}

static struct boehm_span span_of(struct elf_file *file, const char *function)
{
	struct elf_symbol symbol;

	if (!elf_file__symbol(file, function, &symbol))
		return (struct boehm_span){ 0 };
	return (struct boehm_span){ symbol.address, symbol.address + symbol.size };
}

static bool add_batch_exits(struct elf_file *file, struct runtime_facts *facts, uint64_t function)
{
	struct probe_point point = { "GC_generic_malloc_many", ALLOCATES, .id = BOEHM_BATCH_DONE,
				     .in_body = true };
	code_locations exits = { 0 };
	bool found;

	if (!code_find_last_branches(file, function, &exits))
		code_find_exits(file, function, &exits);
	found = exits.count && exits.count <= MAX_EXITS;
	for (size_t i = 0; found && i < exits.count; i++) {
		point.address = exits.items[i].address;
		runtime_facts__add_found(facts, point);
	}
	vec_free(&exits);
	return found;
}

/* Without threads, there is nothing in front of it, and it has the shorter name. */
static const char *locking_allocator(struct elf_file *file)
{
	return has_symbol(file, "GC_malloc_kind_global") ? "GC_malloc_kind_global"
							 : "GC_malloc_kind";
}

static bool add_allocations(struct elf_file *file, struct runtime_facts *facts,
			    struct boehm_state *state)
{
	const char *locking = locking_allocator(file);
	struct boehm_span batches = span_of(file, "GC_generic_malloc_many");

	state->inner_callers[0] = span_of(file, locking);
	state->inner_callers[1] = batches;
	/* A static link leaves the batches out of a program that has no use for them. */
	if (!state->inner_callers[0].end || !boehm_is_found(state->size_map) ||
	    (batches.end && !add_batch_exits(file, facts, batches.start)))
		return false;
	runtime_facts__add(facts, "", request_points);
	runtime_facts__add_found(facts, (struct probe_point){ locking, ALLOCATES, .id = BOEHM_SMALL,
							      .operands = { ARG(0), ARG(1) } });
	return true;
}

static void read_accessors(struct elf_file *file, struct runtime_facts *facts,
			   struct boehm_state *state)
{
	struct decoder decoder;

	if (!decoder__open(&decoder, file))
		return;
	boehm_read_version(&decoder, facts->version, sizeof(facts->version));
	facts->counts_bytes =
		boehm_find_globals(&decoder, "GC_get_total_bytes", state->total, BOEHM_TOTAL_PARTS);
	boehm_find_globals(&decoder, "GC_get_all_interior_pointers", &state->extra_bytes, 1);
	/* These two accessors came with 8.0. */
	if (!boehm_find_globals(&decoder, "GC_get_size_map_at", &state->size_map, 1))
		state->size_map = boehm_find_table(&decoder, locking_allocator(file));
	if (!boehm_find_globals(&decoder, "GC_is_incremental_mode", &state->is_incremental, 1))
		state->is_incremental.offset = elf_file__symbol_address(file, "GC_incremental");
	decoder__close(&decoder);
}

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	struct boehm_state state = { 0 };
	bool has_pauses;

	if (!has_symbol(file, "GC_generic_malloc") || !has_symbol(file, "GC_init"))
		return false;
	read_accessors(file, facts, &state);
	has_pauses = add_pauses(file, facts);
	if (!is_known(facts->version))
		runtime_facts__lack(
			facts,
			"The version of Boehm's collector is %s, and gctrace knows 7.6 to 8.2: allocations on its heap are not sampled%s.",
			facts->version[0] ? facts->version : "not in the file",
			has_pauses ? "" : ", and its pauses are not timed");
	else if (!add_allocations(file, facts, &state))
		runtime_facts__lack(
			facts,
			"The code of Boehm's collector is not as gctrace expects, so allocations on its heap are not sampled%s.",
			has_pauses ? "" : ", and its pauses are not timed");
	else if (!has_pauses)
		runtime_facts__lack(
			facts,
			"Where Boehm's collector stops the world was not found in its code, so its pauses are not timed.");
	else if (!boehm_is_found(state.is_incremental) && text_starts_with(facts->version, "7."))
		runtime_facts__lack(
			facts,
			"Whether Boehm's collector is in incremental mode cannot be told without its symbols, so each pause is called full.");
	memcpy(facts->own, &state, sizeof(state));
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
	const struct boehm_state *state = (const struct boehm_state *)process->reader_state;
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
	uint64_t address = runtime_process__address(process, "GC_gc_no");

	return address && process__read(process->process, address, count, sizeof(*count));
}

static void relocate(struct boehm_global *global, uint64_t bias)
{
	if (global->slot)
		global->slot += bias;
	else if (global->offset)
		global->offset += bias;
}

static void open_process(struct runtime_process *process)
{
	struct boehm_state *state = (struct boehm_state *)process->reader_state;
	uint64_t allocated;

	memcpy(state, process->facts->own, sizeof(*state));
	for (int i = 0; i < BOEHM_TOTAL_PARTS; i++)
		relocate(&state->total[i], process->bias);
	relocate(&state->size_map, process->bias);
	relocate(&state->extra_bytes, process->bias);
	relocate(&state->is_incremental, process->bias);
	for (int i = 0; i < BOEHM_INNER_CALLERS; i++) {
		state->inner_callers[i].start += process->bias;
		state->inner_callers[i].end += process->bias;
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
	uint64_t kind = snapshot->tags[BOEHM_TAG_KIND];
	char numbered[32];

	(void)context;
	snprintf(numbered, sizeof(numbered), "kind %" PRIu64, kind);
	name_size_class(kind < ARRAY_SIZE(kinds) ? kinds[kind] : numbered, snapshot->block_size,
			name, size);
}

const struct runtime boehm_runtime = {
	.name = "boehm",
	.pause_kinds = {
		[BOEHM_FULL] = { "full" },
		[BOEHM_INCREMENTAL] = { "incremental" },
		[BOEHM_EXTERNAL] = { "external", .is_other_stop = true },
	},
	.recognise = recognise,
	.reader = READER_boehm,
	.refills = true,
	.open = open_process,
	.read_allocated = read_allocated,
	.read_collections = read_collections,
	.language = { .is_internal = is_internal, .name_type = name_type },
};
