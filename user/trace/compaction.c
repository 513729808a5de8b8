#include "trace/compaction.h"

#include "profile/copier.h"
#include "profile/live.h"
#include "profile/sites.h"
#include "trace/collector.h"
#include "trace/heap.h"

static void compact_heap(struct copier *copier, struct heap *heap)
{
	site_table__clear(&heap->totals.sites);
	site_table__clear(&heap->totals.new_sites);
	bursts__renumber(&heap->bursts, copier);
	if (heap->blocks)
		blocks__renumber(heap->blocks, copier);
}

static void compact_collector(struct copier *copier, struct collector *collector)
{
	hashmap_for_each(entry, &collector->early_stacks)
		entry->value = copier__stack(copier, (uint32_t)entry->value);
	WRITE_ONCE(collector->probes.channel->stack_above_ns, 0);
}

static void compact_entry(struct copier *copier, struct process_profile *process)
{
	copier__relabel(copier, process);
	for (size_t i = 0; process_profile__heap_at(process, i); i++) {
		struct heap_profile *heap = process_profile__heap_at(process, i);

		site_table__clear(&heap->sites);
		for (int table = 0; heap->live && table < LIVE_TABLE_COUNT; table++)
			site_table__clear(&heap->live->tables[table]);
	}
	vec_for_each(kind, &process->pauses)
		site_table__clear(&(*kind)->sites);
	process->longest.count = 0;
}

void compact_stacks(struct targets *targets)
{
	struct session *session = targets->session;
	struct profile *profile = session->profile;
	struct copier copier = { .from = profile, .into = profile__new_with(&profile->limits) };

	vec_for_each(tracee, &targets->tracees) {
		vec_for_each(heap, &(*tracee)->heaps)
			compact_heap(&copier, *heap);
		vec_for_each(collector, &(*tracee)->collectors)
			compact_collector(&copier, *collector);
		(*tracee)->added_stacks = 0;
	}
	vec_for_each(process, &profile->processes)
		compact_entry(&copier, *process);
	profile->site_count = 0;
	profile__swap_tables(profile, copier.into);
	profile__free(copier.into);
	copier__clear(&copier);
}
