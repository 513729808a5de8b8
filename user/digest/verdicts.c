/*
 * What the figures mean. A verdict is one function here and one row of the table at the end. It
 * adds a remark to the finding that it is about, or a finding of its own under a new topic. The
 * summary and the page then show it with no change. `top` does only in its view of one process.
 *
 * A verdict reads nothing but the profile, so it also holds for a recording, a merge or a filtered
 * report. What it needs to know of a running process must be recorded first, as
 * profile/live_verdict.c does for leaks.
 */
#include <math.h>

#include "digest/findings.h"
#include "profile/live.h"

#define LEAKS_SHOWN 5
/* The kernel sums each CPU's pages in batches, so a smaller change may not even have that sign. */
#define RSS_GROWTH_MIN (1 << 20)
/* A smaller gap to the RSS is not worth explaining: the kernel's own count is no closer. */
#define RSS_GAP_MIN (4 << 20)
#define RSS_GAP_SHARE_MIN 0.1
/* A pause with less of its time on the CPU than this was mostly waiting. */
#define STARVED_SHARE 0.7

static void name_leaks(struct findings *findings)
{
	const struct profile *profile = findings->scope->profile;

	vec_for_each(heap, &findings->scope->sum->heaps) {
		const struct live_profile *live = (*heap)->live;
		struct finding *finding;

		if (!live || !live->tables[LIVE_GROWTH].weights.count)
			continue;
		finding = findings__add(findings, TOPIC_LEAKS, "Suspected leaks:", *heap);
		finding->detail = xasprintf("live bytes keep rising on the %s heap",
					    profile__text(profile, (*heap)->runtime));
		vec_push(&finding->rankings,
			 rank_sites(profile, *heap, METRIC_GROWTH, findings->top ?: LEAKS_SHOWN,
				    findings->top));
	}
}

static const char *const why_no_verdict[LIVE_VERDICT_COUNT] = {
	[LIVE_STOPPED] = "following its blocks had to stop",
	[LIVE_GAPS] = "some of its blocks or frees were not seen",
	[LIVE_EXCEEDS_MEMORY] =
		"the bytes that seem live are far more than the process's memory. Either they were never touched, or their frees were not seen, as those of a plugin that is loaded with RTLD_DEEPBIND. --method every-call sees those",
	[LIVE_TURNOVER] =
		"live bytes rose, but the process's memory did so far less, so they may only replace older blocks, whose frees cannot be seen. A longer trace tells",
	[LIVE_NEIGHBOUR] = "none was found there, but the process also allocates on another heap",
	[LIVE_TOO_SHORT] = "the trace was too short to tell",
	[LIVE_UNSURE] =
		"some live bytes rose, but not steadily enough to name a stack. A longer trace tells",
	[LIVE_TOO_THIN] =
		"there were too few samples to tell. Trace for longer, or with a smaller interval",
};

static void word_leak_verdict(const struct live_profile *live, const char *heap, sentences *list)
{
	struct figure growth = format_rough_size(live->memory_growth);

	if (live->verdict == LIVE_CLEAR)
		sentences__add(
			list, "No stack's live bytes keep rising on the %s heap%s.", heap,
			live->bytes_error > 0
				? ", as far as the samples show; a smaller interval finds slower leaks"
				: "");
	else if (live->verdict == LIVE_LEAKS)
		sentences__warn(
			list,
			"The process's memory grew by %s, far more than the suspects on the %s heap account for.",
			growth.text, heap);
	else if (live->verdict == LIVE_MEMORY_GROWS)
		sentences__warn(
			list,
			"No verdict on leaks: the process's memory grew by %s, which no stack on the %s heap accounts for.",
			growth.text, heap);
	else
		sentences__warn(list, "No verdict on leaks on the %s heap: %s.", heap,
				why_no_verdict[live->verdict]);
	if (live->verdict > LIVE_LEAKS && live->verdict < LIVE_MEMORY_GROWS &&
	    live->memory_growth > 0)
		sentences__extend(list, " The process's memory grew by %s.", growth.text);
}

/* " Not covered: A; B." */
static void word_uncovered(const struct scope *scope, sentences *list)
{
	const char *before = " Not covered: ";

	vec_for_each(heap, &scope->sum->heaps) {
		if (!(*heap)->live)
			sentences__extend(list, "%sthe %s heap", before,
					  profile__text(scope->profile, (*heap)->runtime));
		else if ((*heap)->leaves_out)
			sentences__extend(list, "%s%s", before,
					  profile__text(scope->profile, (*heap)->leaves_out));
		else
			continue;
		before = "; ";
	}
	if (*before == ';')
		sentences__extend(list, ".");
}

static void judge_live_heaps(struct findings *findings)
{
	const struct scope *scope = findings->scope;

	vec_for_each(finding, &findings->list) {
		const struct live_profile *live =
			finding->topic == TOPIC_LIVE ? finding->heap->live : NULL;

		if (!live || live->verdict == LIVE_UNJUDGED ||
		    (live->verdict == LIVE_LEAKS && !live->memory_growth))
			continue;
		word_leak_verdict(live, profile__text(scope->profile, finding->heap->runtime),
				  &finding->remarks);
		word_uncovered(scope, &finding->remarks);
	}
}

static void compare_rss_with_live_bytes(struct findings *findings)
{
	struct finding *last = findings__last(findings, TOPIC_LIVE);
	const struct memory_use *memory = &findings->scope->sum->memory;
	double growth = memory->last_rss - memory->first_rss, unexplained = growth;

	if (!last || !(memory->last_rss > 0))
		return;
	vec_for_each(finding, &findings->list)
		unexplained -= finding->topic == TOPIC_LIVE ? finding->heap->live->bytes : 0;
	sentences__add(&last->remarks, "RSS: %s, %s %s", format_size(memory->last_rss).text,
		       growth < 0 ? "down" : "up", format_size(fabs(growth)).text);
	if (unexplained > 0)
		sentences__extend(&last->remarks, ", of which live blocks leave %s unexplained",
				  format_rough_size(unexplained).text);
	if (memory->limit > 0)
		sentences__extend(&last->remarks, "; the cgroup's limit is %s",
				  format_size(memory->limit).text);
	sentences__extend(&last->remarks, " (as last read; it is read every 0.1 s)");
}

static void compare_rss_with_new_memory(struct findings *findings)
{
	struct finding *finding = findings__last(findings, TOPIC_NEW_MEMORY);
	double growth, gap;
	sentences *list;

	if (!finding)
		return;
	list = &finding->qualifiers;
	growth = findings->scope->sum->faults->rss_growth;
	gap = finding->heap->bytes - growth;
	if (isnan(growth))
		sentences__add(list, "The growth of anonymous RSS is not known");
	else if (fabs(growth) < RSS_GROWTH_MIN)
		sentences__add(list, "Anonymous RSS hardly changed");
	else
		sentences__add(list, "Anonymous RSS %s by about %s", growth < 0 ? "fell" : "grew",
			       format_size(fabs(growth)).text);
	if (fabs(gap) > fmax(RSS_GAP_MIN, RSS_GAP_SHARE_MIN * finding->heap->bytes))
		sentences__extend(list, ": %s %s", format_size(fabs(gap)).text,
				  gap > 0 ? "was given back or swapped out"
					  : "has no stack, as when the kernel makes pages huge");
	sentences__extend(list, ".");
}

static void blame_cpu_quota(struct findings *findings)
{
	struct finding *finding = findings__last(findings, TOPIC_PAUSES);
	const struct process_profile *sum = findings->scope->sum;

	if (finding && sum->stopped_ns && sum->throttled_ns > 0)
		sentences__warn(
			&finding->remarks,
			"Its cgroup was throttled for %s: the CPU quota makes pauses longer",
			format_duration(sum->throttled_ns).text);
}

bool pause_record__is_starved(const struct pause_record *pause)
{
	return pause->details.cpu_ns < STARVED_SHARE * (double)pause->length_ns;
}

static void (*const verdicts[])(struct findings *findings) = {
	name_leaks,	 judge_live_heaps, compare_rss_with_live_bytes, compare_rss_with_new_memory,
	blame_cpu_quota,
};

void findings__add_verdicts(struct findings *findings)
{
	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
		verdicts[i](findings);
}
