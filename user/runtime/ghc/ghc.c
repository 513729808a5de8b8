/* GHC's runtime, threaded or not, in the program or in a library of its own. */
#include "gctrace/runtime/ghc.h"

#include <stdio.h>

#include "runtime/ghc/census.h"
#include "runtime/ghc/names.h"
#include "runtime/ghc/process.h"
#include "util/clock.h"

/* The kind is that of the probe points until the reader has told the generation. */
static void add_pauses(struct recognition *found, const struct ghc_locations *at)
{
	recognition__add_at(
		found, at->start_sync,
		(struct probe_point){ "stat_startGCSync", PAUSE_BEGIN, .kind = GHC_COLLECTION });
	recognition__add_at(found, at->start_collection,
			    (struct probe_point){
				    "stat_startGC", at->start_sync ? PAUSE_STOPPED : PAUSE_BEGIN,
				    .kind = GHC_COLLECTION, .id = ghc_is_known(at) ? GHC_START : 0,
				    .operands = { ARG(0) } });
	recognition__add_at(found, at->end_collection,
			    (struct probe_point){ "stat_endGC", PAUSE_END, .kind = GHC_COLLECTION,
						  .id = ghc_is_known(at) ? GHC_END : 0,
						  .operands = { ARG(0), ARG(2), ARG(3), ARG(5) } });
	recognition__add_at(found, at->start_nonmoving_sync,
			    (struct probe_point){ "stat_startNonmovingGcSync", PAUSE_BEGIN,
						  .kind = GHC_NONMOVING_SYNC });
	recognition__add_at(found, at->end_nonmoving_sync,
			    (struct probe_point){ "stat_endNonmovingGcSync", PAUSE_END,
						  .kind = GHC_NONMOVING_SYNC });
}

static void add_allocations(struct recognition *found, const struct ghc_locations *at)
{
	for (int i = 0; i < MAX_REFILL_JUMPS; i++)
		recognition__add_at(found, at->refills[i],
				    (struct probe_point){ "stg_gc_noregs", ALLOCATES,
							  .id = GHC_REFILL, .in_body = true });
	recognition__add_at(found, at->large_allocation,
			    (struct probe_point){ "allocateMightFail", ALLOCATES, .id = GHC_LARGE,
						  .in_body = true });
}

static void plan_heap(struct elf_file *file, struct recognition *found, struct ghc_facts *ghc)
{
	const struct ghc_locations *at = &ghc->at;
	const char *why = NULL;

	if (!ghc_is_known(at)) {
		runtime_facts__lack(
			&found->facts,
			"GHC's version is %s, and gctrace knows 8.10 to 9.12: collections are timed, but their generations and the allocations on its heap are not traced.",
			at->version[0] ? at->version : "not in the file");
		return;
	}
	if (!at->counters.total_allocated) {
		runtime_facts__lack(
			&found->facts,
			"GHC's count of allocated bytes was not found in its code, so allocations on its heap are not traced.");
		return;
	}
	ghc->reader.counters = at->counters;
	found->facts.counts_bytes = true;
	if (ghc_is_profiled(at))
		why = "it is built for profiling";
	else if (!has_symbol(file, "stg_gc_noregs"))
		why = "it is stripped. Keep its symbols, or install its debug file, for those";
	else if (!at->refills[0] || !at->large_allocation)
		why = "its runtime's code is not as gctrace expects";
	if (why)
		runtime_facts__lack(
			&found->facts,
			"This Haskell program's allocations have a total but no stacks: %s.", why);
	else
		add_allocations(found, at);
}

static void find_functions(struct elf_file *file, struct ghc_facts *ghc)
{
	static const char *const allocators[] = { "allocateMightFail", "allocate",
						  "allocatePinned" };
	static const char *const primitives[GHC_BYTE_ARRAY_PRIMITIVES] = {
		"stg_newByteArrayzh", "stg_newPinnedByteArrayzh", "stg_newAlignedPinnedByteArrayzh"
	};

	ghc->reader.enter_frame = elf_file__symbol_address(file, "stg_enter_info");
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
		ghc->allocators[i] = symbol_range(file, allocators[i]);
	for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
		ghc->reader.byte_array_primitives[i] = symbol_range(file, primitives[i]);
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct ghc_facts *ghc = found->own_facts;
	struct ghc_locations *at = &ghc->at;

	if (!ghc_find_locations(file, at))
		return false;
	snprintf(found->facts.version, sizeof(found->facts.version), "%s", at->version);
	find_functions(file, ghc);
	plan_heap(file, found, ghc);
	if (!at->start_collection || !at->end_collection) {
		runtime_facts__lack(
			&found->facts,
			"GHC's collector was not found in this program's code, so its pauses are not timed.");
		return true;
	}
	add_pauses(found, at);
	if (ghc_is_threaded(at) && !at->start_sync)
		runtime_facts__lack(
			&found->facts,
			"Where GHC stops its threads was not found in this program's code, so pauses leave out the time that this takes.");
	return true;
}

static void open_process(struct runtime_process *process)
{
	const struct ghc_facts *ghc = process->own_facts;
	struct ghc_state *state = process->reader_state;
	uint64_t allocated;

	*state = ghc->reader;
	state->run = now_ns();
	runtime_process__relocate(process, &state->enter_frame);
	for (int i = 0; i < GHC_TABLE_CANDIDATES; i++)
		runtime_process__relocate(process, &state->counters.table_candidates[i]);
	for (int i = 0; i < GHC_BYTE_ARRAY_PRIMITIVES; i++) {
		runtime_process__relocate(process, &state->byte_array_primitives[i].start);
		runtime_process__relocate(process, &state->byte_array_primitives[i].end);
	}
	if (ghc_read_allocated(process, &allocated))
		state->reported = allocated;
}

extern const struct reader_image ghc_reader;

const struct runtime ghc_runtime = {
	.name = "ghc",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[GHC_MINOR] = { "minor" },
		[GHC_MAJOR] = { "major" },
		[GHC_NONMOVING_SYNC] = { "nonmoving-sync" },
		[GHC_COLLECTION] = { "collection" },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct ghc_facts),
	.state_size = sizeof(struct ghc_process),
	.reader = &ghc_reader,
	.open = open_process,
	.read_allocated = ghc_read_allocated,
	.collects_at_exit = true,
	.language = {
		.open = ghc_open_names,
		.close = ghc_close_names,
		.name_code = ghc_name_code,
		.walk = ghc_walk,
		.is_internal = ghc_is_internal,
		.name_type = ghc_name_type,
	},
	.walker = &ghc_walker,
};
