#include "profile/live_verdict.h"

#include <math.h>
#include <stdio.h>

#include "profile/sites.h"
#include "util/clock.h"
#include "util/units.h"

#define MIN_TRACE_NS NS_PER_S
#define NOTABLE_LATE_GROWTH (256 << 10)
/* Beyond its live blocks, a process needs buffers, stacks, and room that its allocator keeps. */
#define NOTABLE_GROWTH (8 << 20)
#define ALLOCATOR_SLACK 2
#define BLOCK_OVERHEAD 1.25

static const struct {
	const char *name;
	const char *reason;
} verdicts[LIVE_VERDICT_COUNT] = {
	[LIVE_UNJUDGED] = { "unjudged" },
	[LIVE_LEAKS] = { "leaks" },
	[LIVE_STOPPED] = { "stopped", "following its blocks had to stop" },
	[LIVE_GAPS] = { "gaps", "some of its blocks or frees were not seen" },
	[LIVE_EXCEEDS_MEMORY] = { "exceeds-memory",
				  "the bytes that seem live are far more than the process's memory. Either they were never touched, or their frees were not seen, as those of a plugin that is loaded with RTLD_DEEPBIND. --method every-call sees those" },
	[LIVE_TURNOVER] = { "turnover",
			    "live bytes rose, but the process's memory did so far less, so they may only replace older blocks, whose frees cannot be seen. A longer trace tells" },
	[LIVE_MEMORY_GROWS] = { "memory-grows" },
	[LIVE_NEIGHBOUR] = { "other-heap",
			     "none was found there, but the process also allocates on another heap" },
	[LIVE_TOO_SHORT] = { "too-short", "the trace was too short to tell" },
	[LIVE_UNSURE] = { "unsure",
			  "some live bytes rose, but not steadily enough to name a stack. A longer trace tells" },
	[LIVE_TOO_THIN] = { "too-few-samples",
			    "there were too few samples to tell. Trace for longer, or with a smaller interval" },
	[LIVE_CLEAR] = { "clear" },
};

const char *live_verdict_name(enum live_verdict verdict)
{
	return verdicts[verdict].name;
}

enum live_verdict live_verdict_from_name(const char *name)
{
	for (int verdict = 0; name && verdict < LIVE_VERDICT_COUNT; verdict++) {
		if (!strcmp(verdicts[verdict].name, name))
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
static void drop_turnover(struct live_profile *live, const struct live_ledger *ledger,
			  const struct live_facts *facts)
{
	struct site_table *suspects = &live->tables[LIVE_GROWTH], kept = { 0 };
	struct weight total = { 0 };
	struct site site;

	for (int frees = false; frees <= true; frees++) {
		struct site_iter sites = site_table__sites(suspects);
		double taken = total.amount * BLOCK_OVERHEAD + 2 * sqrt(total.variance);

		while (site_iter__next(&sites, &site)) {
			if (live_ledger__frees_old_blocks(ledger, site.stack) != frees ||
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
	if (facts->of_ledger == LIVE_LEAKS && !has_outgrown_blocks(facts))
		return LIVE_TURNOVER;
	if (live->memory_growth > 0)
		return LIVE_MEMORY_GROWS;
	if (facts->has_active_neighbour)
		return LIVE_NEIGHBOUR;
	return facts->traced_ns < MIN_TRACE_NS ? LIVE_TOO_SHORT : facts->of_ledger;
}

void live_profile__judge(struct live_profile *live, const struct live_ledger *ledger,
			 const struct live_facts *facts)
{
	drop_turnover(live, ledger, facts);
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

/* " Not covered: A; B." */
static void put_uncovered(const struct process_profile *process, const struct profile *profile,
			  FILE *out)
{
	const char *before = " Not covered: ";

	vec_for_each(entry, &process->heaps) {
		const struct heap_profile *heap = *entry;

		if (!heap->live)
			fprintf(out, "%sthe %s heap", before,
				profile__text(profile, heap->runtime));
		else if (heap->leaves_out)
			fprintf(out, "%s%s", before, profile__text(profile, heap->leaves_out));
		else
			continue;
		before = "; ";
	}
	if (*before == ';')
		fputc('.', out);
}

char *heap_profile__live_verdict(const struct heap_profile *heap,
				 const struct process_profile *process,
				 const struct profile *profile)
{
	const char *name = profile__text(profile, heap->runtime);
	const struct live_profile *live = heap->live;
	char *text = NULL;
	size_t size;
	FILE *out;

	if (!live || live->verdict == LIVE_UNJUDGED ||
	    (live->verdict == LIVE_LEAKS && !live->memory_growth))
		return NULL;
	out = open_memstream(&text, &size);
	if (!out)
		return NULL;
	if (live->verdict == LIVE_CLEAR)
		fprintf(out, "No stack's live bytes keep rising on the %s heap%s.", name,
			live->bytes_error > 0
				? ", as far as the samples show; a smaller interval finds slower leaks"
				: "");
	else if (live->verdict == LIVE_LEAKS)
		fprintf(out,
			"The process's memory grew by %s, far more than the suspects on the %s heap account for.",
			format_rough_size(live->memory_growth).text, name);
	else if (live->verdict == LIVE_MEMORY_GROWS)
		fprintf(out,
			"No verdict on leaks: the process's memory grew by %s, which no stack on the %s heap accounts for.",
			format_rough_size(live->memory_growth).text, name);
	else
		fprintf(out, "No verdict on leaks on the %s heap: %s.", name,
			verdicts[live->verdict].reason);
	if (live->verdict > LIVE_LEAKS && live->verdict < LIVE_MEMORY_GROWS &&
	    live->memory_growth > 0)
		fprintf(out, " The process's memory grew by %s.",
			format_rough_size(live->memory_growth).text);
	put_uncovered(process, profile, out);
	fclose(out);
	return text;
}
