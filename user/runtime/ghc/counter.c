/* The bytes that a process has allocated. Each capability counts its own, block by block. */
#include "runtime/ghc/process.h"
#include "util/clock.h"

/* 0 unless that entry of the table is the capability of that number. */
static uint64_t capability_at(const struct runtime_process *process, uint64_t table,
			      uint32_t number)
{
	uint64_t capability = word_at(process->process, table + number * sizeof(uint64_t));
	uint64_t code =
		capability ? word_at(process->process, capability + GHC_CAP_EAGER_BLACKHOLE) : 0;

	if (!code || !address_space__find(process->space, code, now_ns()) ||
	    (uint32_t)word_at(process->process, capability + GHC_CAP_NUMBER) != number)
		return 0;
	return capability;
}

static uint64_t find_table(const struct runtime_process *process,
			   const struct ghc_counters *counters)
{
	for (int i = 0; i < GHC_TABLE_CANDIDATES && counters->table_candidates[i]; i++) {
		uint64_t table = counters->table_candidates[i];

		for (int step = 0; table && step < GHC_TABLE_INDIRECTIONS; step++) {
			if (capability_at(process, table, 0))
				return table;
			table = word_at(process->process, table);
		}
	}
	return 0;
}

bool ghc_read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	const struct ghc_state *reader = process->reader_state;
	struct ghc_process *ghc = process->state;
	uint64_t capability;
	uint32_t count = 0;

	ghc->table = ghc->table ?: find_table(process, &reader->counters);
	for (*bytes = 0; ghc->table && count < GHC_MAX_CAPABILITIES &&
			 (capability = capability_at(process, ghc->table, count));
	     count++)
		*bytes += word_at(process->process, capability + reader->counters.total_allocated) *
			  GHC_WORD;
	/* setNumCapabilities may have moved the table and freed it. */
	if (!count)
		ghc->table = 0;
	return count;
}
