#include "trace/evidence.h"

#include <math.h>

#include "profile/sites.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/units.h"

bool heap__is_first_of_entry(const struct heap *heap)
{
	vec_for_each(other, &heap->probes.tracee->heaps) {
		if ((*other)->profile == heap->profile)
			return *other == heap;
	}
	return true;
}

/* A runtime's own count needs no probe, and stands. */
static void withdraw_totals(const struct heap *heap)
{
	struct heap_profile *entry = heap->profile;

	entry->objects = NAN;
	if (heap->probes.instance->was_polled)
		return;
	entry->bytes_low = entry->estimated ? entry->bytes_low : entry->bytes;
	entry->bytes = entry->bytes_high = entry->coverage = NAN;
	entry->allocated.count = 0;
}

static void withdraw_blind_totals(const struct tracee *tracee)
{
	vec_for_each(heap, &tracee->heaps) {
		if (evidence__is_blind(&(*heap)->probes) && !isnan((*heap)->profile->bytes))
			withdraw_totals(*heap);
	}
}

void evidence__update(struct tracee *tracee)
{
	if (!tracee->evidence)
		return;
	evidence__check_code(tracee, false);
	evidence__measure_memory(tracee);
	withdraw_blind_totals(tracee);
}

static void compare_bytes(const struct heap *heap)
{
	const struct heap_profile *entry = heap->profile;
	struct site_iter sites = heap_profile__sites(entry);
	struct site site;

	/* Bursts are meant to miss most, and a runtime with no site has said so. */
	if (entry->windows || heap->in_bursts || !heap->probes.set->probes.count ||
	    heap__method(heap) != METHOD_REFILL || evidence__is_blind(&heap->probes))
		return;
	while (site_iter__next(&sites, &site)) {
		if (site.stack == STACK_UNSAMPLED && misses_bytes(entry->bytes, site.weight.amount))
			session__blind_spot(
				heap->probes.session,
				"By its own count, %s allocated more than twice what its probes saw. The total is its own; the rest has no stacks, and is under [not sampled].",
				heap->probes.plan->runtime->name);
	}
}

void evidence__publish(struct tracee *tracee)
{
	if (!tracee->evidence)
		return;
	/* A breakpoint that was copied would outlast the trace. */
	if (tracee->ended && !tracee->replaced)
		evidence__check_code(tracee, true);
	withdraw_blind_totals(tracee);
	evidence__explain_growth(tracee);
	vec_for_each(heap, &tracee->heaps)
		compare_bytes(*heap);
}
