#include "trace/evidence.h"

#include <math.h>

#include "profile/sites.h"
#include "trace/collector.h"
#include "trace/heap.h"
#include "trace/tracee.h"

/* A runtime's own count needs no probe, and stands. */
static void withdraw_totals(const struct heap *heap)
{
	struct heap_profile *entry = heap->profile;

	entry->objects = NAN;
	if (heap->probes.instance->counter.was_polled)
		return;
	entry->bytes_low = entry->estimated ? entry->bytes_low : entry->bytes;
	entry->bytes = entry->bytes_high = entry->coverage = NAN;
	entry->allocated.count = 0;
}

static void withdraw_blind_totals(const struct tracee *tracee)
{
	vec_for_each(heap, &tracee->heaps) {
		if ((*heap)->probes.is_blind && !isnan((*heap)->profile->bytes))
			withdraw_totals(*heap);
	}
}

/* Of its first collector. The kernel's count of pauses is read second, and so is never behind. */
static void compare_collections(struct tracee *tracee)
{
	struct evidence *evidence = tracee->evidence;
	struct probes *probes = &tracee->collectors.items[0]->probes;
	const struct runtime *runtime = probes->plan->runtime;
	uint64_t count, pauses;

	if (!runtime->read_collections ||
	    !runtime->read_collections(&probes->instance->process, &count))
		return;
	pauses = READ_ONCE(probes->channel->pauses_sent) + READ_ONCE(probes->channel->lost_pauses);
	if (!evidence->knows_collections || count < evidence->first_collections) {
		evidence->knows_collections = true;
		evidence->first_collections = count;
	} else if (misses_collections(count - evidence->first_collections, pauses) &&
		   !probes->is_blind) {
		evidence__check_code(tracee, true);
		probes__mark_blind(probes, diagnose_collections_missed);
	}
}

void evidence__update(struct tracee *tracee)
{
	if (!tracee->evidence)
		return;
	evidence__check_code(tracee, false);
	evidence__measure_memory(tracee);
	if (tracee->collectors.count && !tracee->ended &&
	    (tracee->work_ns > 0 || !tracee->evidence->knows_collections))
		compare_collections(tracee);
	withdraw_blind_totals(tracee);
}

static void compare_bytes(const struct heap *heap)
{
	const struct heap_profile *entry = heap->samples;
	struct site_iter sites = heap_profile__sites(entry);
	struct site site;

	/* Bursts are meant to miss most, and a runtime with no site has said so. */
	if (entry->windows || heap->duty.now != DUTY_ALWAYS || !heap->probes.set->probes.count ||
	    !heap->source->is_sparse || heap->probes.is_blind)
		return;
	while (site_iter__next(&sites, &site)) {
		if (site.stack == STACK_UNSAMPLED && misses_bytes(entry->bytes, site.weight.amount))
			diagnose_bytes_missed(probes__about(&heap->probes));
	}
}

void evidence__publish(struct tracee *tracee)
{
	if (!tracee->evidence)
		return;
	/* A breakpoint that was copied would outlast the trace. */
	if (tracee->ended ? !tracee->replaced : tracee->is_target)
		evidence__check_code(tracee, true);
	withdraw_blind_totals(tracee);
	evidence__explain_growth(tracee);
	/* Until then, samples may still be in the ring. */
	vec_for_each(heap, &tracee->heaps) {
		if (tracee->ended)
			compare_bytes(*heap);
	}
}
