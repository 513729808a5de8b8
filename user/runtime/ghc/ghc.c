/* GHC's runtime, threaded or not, in the program or in a library of its own. */
#include "gctrace/runtime/ghc.h"

#include <stdio.h>

#include "runtime/ghc/census.h"
#include "runtime/ghc/locations.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/process.h"
#include "util/alloc.h"
#include "util/clock.h"

_Static_assert(sizeof(struct ghc_counters) <= sizeof(((struct runtime_facts *)0)->own),
	       "too large");

static void add_point(struct runtime_facts *facts, uint64_t address, struct probe_point point)
{
	point.address = address;
	if (address)
		runtime_facts__add_found(facts, point);
}

/* The kind is that of the probe points until the reader has told the generation. */
static void add_pauses(struct runtime_facts *facts, const struct ghc_locations *at)
{
	add_point(facts, at->start_sync,
		  (struct probe_point){ "stat_startGCSync", PAUSE_BEGIN, .kind = GHC_COLLECTION });
	add_point(facts, at->start_collection,
		  (struct probe_point){
			  "stat_startGC", at->start_sync ? PAUSE_STOPPED : PAUSE_BEGIN,
			  .kind = GHC_COLLECTION, .id = ghc_is_known(at) ? GHC_START : 0,
			  .operands = { ARG(0) } });
	add_point(facts, at->end_collection,
		  (struct probe_point){ "stat_endGC", PAUSE_END, .kind = GHC_COLLECTION,
					.id = ghc_is_known(at) ? GHC_END : 0,
					.operands = { ARG(0), ARG(2), ARG(3), ARG(5) } });
	add_point(facts, at->start_nonmoving_sync,
		  (struct probe_point){ "stat_startNonmovingGcSync", PAUSE_BEGIN,
					.kind = GHC_NONMOVING_SYNC });
	add_point(facts, at->end_nonmoving_sync,
		  (struct probe_point){ "stat_endNonmovingGcSync", PAUSE_END,
					.kind = GHC_NONMOVING_SYNC });
}

static void add_allocations(struct runtime_facts *facts, const struct ghc_locations *at)
{
	for (int i = 0; i < MAX_REFILL_JUMPS; i++)
		add_point(facts, at->refills[i],
			  (struct probe_point){ "stg_gc_noregs", ALLOCATES, .id = GHC_REFILL,
						.in_body = true });
	add_point(facts, at->large_allocation,
		  (struct probe_point){ "allocateMightFail", ALLOCATES, .id = GHC_LARGE,
					.in_body = true });
}

static void plan_heap(struct elf_file *file, struct runtime_facts *facts,
		      const struct ghc_locations *at)
{
	const char *why = NULL;

	if (!ghc_is_known(at)) {
		runtime_facts__lack(
			facts,
			"GHC's version is %s, and gctrace knows 8.10 to 9.12: collections are timed, but their generations and the allocations on its heap are not traced.",
			at->version[0] ? at->version : "not in the file");
		return;
	}
	if (!at->counters.total_allocated) {
		runtime_facts__lack(
			facts,
			"GHC's count of allocated bytes was not found in its code, so allocations on its heap are not traced.");
		return;
	}
	memcpy(facts->own, &at->counters, sizeof(at->counters));
	facts->counts_bytes = true;
	if (ghc_is_profiled(at))
		why = "it is built for profiling";
	else if (!has_symbol(file, "stg_gc_noregs"))
		why = "it is stripped. Keep its symbols, or install its debug file, for those";
	else if (!at->refills[0] || !at->large_allocation)
		why = "its runtime's code is not as gctrace expects";
	if (why)
		runtime_facts__lack(
			facts, "This Haskell program's allocations have a total but no stacks: %s.",
			why);
	else
		add_allocations(facts, at);
}

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	struct ghc_locations at;

	if (!ghc_find_locations(file, &at))
		return false;
	snprintf(facts->version, sizeof(facts->version), "%s", at.version);
	plan_heap(file, facts, &at);
	if (!at.start_collection || !at.end_collection) {
		runtime_facts__lack(
			facts,
			"GHC's collector was not found in this program's code, so its pauses are not timed.");
		return true;
	}
	add_pauses(facts, &at);
	if (ghc_is_threaded(&at) && !at.start_sync)
		runtime_facts__lack(
			facts,
			"Where GHC stops its threads was not found in this program's code, so pauses leave out the time that this takes.");
	return true;
}

static void open_process(struct runtime_process *process)
{
	static const char *const allocators[] = { "allocateMightFail", "allocate",
						  "allocatePinned" };
	static const char *const primitives[GHC_BYTE_ARRAY_PRIMITIVES] = {
		"stg_newByteArrayzh", "stg_newPinnedByteArrayzh", "stg_newAlignedPinnedByteArrayzh"
	};
	struct ghc_state *state = (struct ghc_state *)process->reader_state;
	struct ghc_process *ghc = xcalloc(1, sizeof(*ghc));
	struct elf_symbol symbol;
	uint64_t allocated;

	process->state = ghc;
	state->run = now_ns();
	memcpy(&ghc->counters, process->facts->own, sizeof(ghc->counters));
	for (int i = 0; i < GHC_TABLE_CANDIDATES && ghc->counters.table_candidates[i]; i++)
		ghc->counters.table_candidates[i] += process->bias;
	state->counters = ghc->counters;
	if (ghc_read_allocated(process, &allocated))
		state->reported = allocated;
	if (elf_file__symbol(process->file, "stg_enter_info", &symbol))
		state->enter_frame = symbol.address + process->bias;
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		if (elf_file__symbol(process->file, allocators[i], &symbol))
			ghc->allocators[i] = (struct address_range){ symbol.address,
								     symbol.address + symbol.size };
	}
	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++) {
		struct memory_range *code = &state->byte_array_primitives[i];

		if (!elf_file__symbol(process->file, primitives[i], &symbol))
			continue;
		code->start = symbol.address + process->bias;
		code->end = code->start + symbol.size;
	}
}

static void close_process(struct runtime_process *process)
{
	struct ghc_process *ghc = process->state;

	hashmap__clear(&ghc->frame_shapes);
	free(ghc);
}

const struct runtime ghc_runtime = {
	.name = "ghc",
	.pause_kinds = {
		[GHC_MINOR] = { "minor" },
		[GHC_MAJOR] = { "major" },
		[GHC_NONMOVING_SYNC] = { "nonmoving-sync" },
		[GHC_COLLECTION] = { "collection" },
	},
	.recognise = recognise,
	.reader = READER_ghc,
	.refills = true,
	.open = open_process,
	.close = close_process,
	.read_allocated = ghc_read_allocated,
	.collects_at_exit = true,
	.language = {
		.name_code = ghc_name_code,
		.walk = ghc_walk,
		.is_internal = ghc_is_internal,
		.name_type = ghc_name_type,
	},
	.walker = &ghc_walker,
};
