#include "profile/live_verdict.h"

#include <math.h>

#include "profile/sites.h"
#include "util/clock.h"

#define MIN_TRACE_NS NS_PER_S
#define NOTABLE_LATE_GROWTH (256 << 10)
/* Beyond its live blocks, a process needs buffers, stacks, and room that its allocator keeps. */
#define NOTABLE_GROWTH (8 << 20)
#define ALLOCATOR_SLACK 2
#define BLOCK_OVERHEAD 1.25

static const char *const names[LIVE_VERDICT_COUNT] = {
	[LIVE_UNJUDGED] = "unjudged",
	[LIVE_LEAKS] = "leaks",
	[LIVE_STOPPED] = "stopped",
	[LIVE_GAPS] = "gaps",
	[LIVE_EXCEEDS_MEMORY] = "exceeds-memory",
	[LIVE_TURNOVER] = "turnover",
	[LIVE_MEMORY_GROWS] = "memory-grows",
	[LIVE_NEIGHBOUR] = "other-heap",
	[LIVE_TOO_SHORT] = "too-short",
	[LIVE_UNSURE] = "unsure",
	[LIVE_TOO_THIN] = "too-few-samples",
	[LIVE_CLEAR] = "clear",
};

const char *live_verdict_name(enum live_verdict verdict)
{
	return names[verdict];
}

enum live_verdict live_verdict_from_name(const char *name)
{
	for (int verdict = 0; name && verdict < LIVE_VERDICT_COUNT; verdict++) {
		if (!strcmp(names[verdict], name))
			return verdict;
	}
	return LIVE_UNJUDGED;
}

static double new_memory(const struct live_facts *facts)
{
	return fmax(facts->growth, facts->mapped_growth);
}

/* Blocks that replace older ones, or whose frees go unseen, look like a leak but need no memory. */
static bool took_no_memory(double bytes, double taken, const struct live_facts *facts)
{
	return facts->knows_memory && new_memory(facts) - taken < bytes / 2;
}

static bool exceeds_memory(const struct live_profile *live, const struct live_facts *facts)
{
	return facts->knows_memory &&
	       live->bytes - 2 * live->bytes_error >
		       ALLOCATOR_SLACK * (facts->first_size + new_memory(facts)) + NOTABLE_GROWTH;
}

/* The part of a suspect's live bytes that is growth. */
static struct weight grown_by(const struct live_profile *live, const struct site *suspect)
{
	const struct weight *now = site_table__find(&live->tables[LIVE_NOW], suspect->stack);
	double share = (double)suspect->weight.samples / (double)now->samples;

	return (struct weight){ .amount = now->amount * share, .variance = now->variance * share };
}

/* A stack that frees old blocks is likelier to be a table, and gets only what the others leave. */
static void drop_turnover(struct live_profile *live, const struct live_tracker *tracker,
			  const struct live_facts *facts)
{
	struct site_table *suspects = &live->tables[LIVE_GROWTH], kept = { 0 };
	struct weight total = { 0 };
	struct site site;

	for (int frees = false; frees <= true; frees++) {
		struct site_iter sites = site_table__sites(suspects);
		double taken = total.amount * BLOCK_OVERHEAD + 2 * sqrt(total.variance);

		while (site_iter__next(&sites, &site)) {
			if (live_tracker__frees_old_blocks(tracker, site.stack) != frees ||
			    took_no_memory(grown_by(live, &site).amount, taken, facts))
				continue;
			site_table__add(&kept, NULL, site.stack, site.weight);
			weight__add(&total, grown_by(live, &site));
		}
	}
	if (took_no_memory(total.amount, 0, facts))
		site_table__clear(&kept);
	site_table__clear(suspects);
	*suspects = kept;
}

static bool has_outgrown_blocks(const struct live_facts *facts)
{
	return facts->growth > ALLOCATOR_SLACK * facts->followed_peak + NOTABLE_GROWTH;
}

double live_facts__notable_growth(const struct live_facts *facts)
{
	return has_outgrown_blocks(facts) || facts->late_growth > NOTABLE_LATE_GROWTH
		       ? facts->growth
		       : 0;
}

static enum live_verdict verdict_on(const struct live_profile *live, const struct live_facts *facts)
{
	if (live->tables[LIVE_GROWTH].weights.count)
		return LIVE_LEAKS;
	if (facts->has_stopped || facts->has_gaps)
		return facts->has_stopped ? LIVE_STOPPED : LIVE_GAPS;
	if (exceeds_memory(live, facts))
		return LIVE_EXCEEDS_MEMORY;
	if (facts->of_tracker == LIVE_LEAKS && !has_outgrown_blocks(facts))
		return LIVE_TURNOVER;
	if (live->memory_growth > 0)
		return LIVE_MEMORY_GROWS;
	if (facts->has_active_neighbour)
		return LIVE_NEIGHBOUR;
	return facts->traced_ns < MIN_TRACE_NS ? LIVE_TOO_SHORT : facts->of_tracker;
}

void live_profile__judge(struct live_profile *live, const struct live_tracker *tracker,
			 const struct live_facts *facts)
{
	drop_turnover(live, tracker, facts);
	live->memory_growth = live_facts__notable_growth(facts);
	live->verdict = verdict_on(live, facts);
	/* A leak that is named explains why memory grows late. */
	if (live->verdict == LIVE_LEAKS && !has_outgrown_blocks(facts))
		live->memory_growth = 0;
}

void live_profile__absorb_verdict(struct live_profile *into, const struct live_profile *from,
				  bool is_first)
{
	into->verdict = is_first ? from->verdict : MIN(into->verdict, from->verdict);
	into->memory_growth += from->memory_growth;
}
