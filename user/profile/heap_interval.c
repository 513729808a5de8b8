#include "profile/heap_interval.h"

#include <math.h>

/* Fewer may all fall between the clumps of a busy process. */
#define MIN_EMPTY_WINDOWS 8

struct total_mark {
	double level;
	double gained; /* up to which level there have been gains */
	uint64_t behind_ns;
	bool is_unknown;
};

/* The heap as it was at the last cut. */
struct heap_mark {
	struct total_mark totals[TOTAL_COUNT];
	struct range bytes;
	struct burst_sums bursts;
	uint64_t windows;
};

/* Such a heap has no coverage: its probes were on, and could not fire. */
static bool is_blind(const struct heap_profile *heap)
{
	return isnan(heap->bytes) && isnan(heap->coverage);
}

const char *heap_profile__why_unknown(const struct heap_profile *heap)
{
	bool has_gap = heap->method == METHOD_BURST || heap->bursts.unwatched_cpu_ns > 0;

	return has_gap && !is_blind(heap) ? "too-few-bursts" : "not-visible";
}

/*
 * The bytes since the mark if all were counted, and else NAN. That can be so however rough the
 * total is: the probes may have been off only before.
 */
static double counted_since(const struct heap_profile *heap, const struct heap_mark *mark)
{
	struct range now = heap_profile__total(heap), before = mark->bytes;
	double growth = now.value - before.value, least = now.low - before.low;

	if (now.low == now.high && before.low == before.high)
		return growth;
	if (heap->method != METHOD_BURST || is_blind(heap) || heap->windows != mark->windows ||
	    heap->bursts.unwatched_cpu_ns != mark->bursts.unwatched_cpu_ns || least < 0)
		return NAN;
	return (isnan(now.value) && isnan(before.value)) || fabs(growth - least) <= 1 ? least : NAN;
}

/* `sure_gain` is what was counted, which no earlier estimate can have included; or NAN. */
static struct growth advance(struct total_mark *mark, double total, double least, double sure_gain,
			     uint64_t now)
{
	double level = isnan(total) ? least : fmax(round(total), 0);
	struct growth growth = {
		.gain = isnan(sure_gain) ? fmax(level - mark->gained, 0) : sure_gain,
		.net = level - mark->level,
		.starts_unknown = mark->is_unknown,
		.ends_unknown = isnan(total),
	};

	mark->level = level;
	mark->gained += growth.gain;
	mark->is_unknown = isnan(total);
	if (mark->is_unknown || !isnan(sure_gain) || level >= mark->gained) {
		mark->behind_ns = 0;
	} else if (!mark->behind_ns) {
		mark->behind_ns = now;
	} else if (now - mark->behind_ns > MAX_BEHIND_NS) {
		mark->gained = level;
		mark->behind_ns = 0;
	}
	growth.behind_ns = mark->behind_ns;
	return growth;
}

static double error_of(struct range bytes)
{
	return isnan(bytes.high) ? NAN : fmax(bytes.high - bytes.value, bytes.value - bytes.low);
}

static bool has_changed(const struct heap_profile *heap, const struct heap_mark *mark)
{
	const struct total_mark *bytes = &mark->totals[TOTAL_BYTES];

	return heap->new_sites.weights.count || heap->windows != mark->windows ||
	       heap_profile__level(heap) != bytes->level ||
	       (bool)isnan(heap->bytes) != bytes->is_unknown ||
	       fabs(heap->objects - mark->totals[TOTAL_OBJECTS].level) >= 1;
}

bool heap_profile__cut(struct heap_profile *heap, struct heap_interval *interval, bool has_run)
{
	struct heap_mark *mark = heap->mark = heap->mark ?: xcalloc(1, sizeof(*mark));
	struct total_mark *objects = &mark->totals[TOTAL_OBJECTS];
	double counted = counted_since(heap, mark);

	if (!has_changed(heap, mark) && (!has_run || !isnan(counted))) {
		*interval = (struct heap_interval){ 0 };
		return false;
	}
	interval->growth[TOTAL_BYTES] = advance(
		&mark->totals[TOTAL_BYTES], heap->bytes, heap_profile__level(heap),
		heap->method == METHOD_BURST && counted >= 0 ? counted : NAN, interval->end_ns);
	interval->growth[TOTAL_OBJECTS] =
		advance(objects, heap->objects, objects->level, NAN, interval->end_ns);
	interval->is_rough = isnan(counted);
	interval->counted_bytes = interval->is_rough ? 0 : counted;
	interval->start_error = error_of(mark->bytes);
	interval->end_error = error_of(heap_profile__total(heap));
	interval->windows = heap->windows - MIN(mark->windows, heap->windows);
	interval->bursts = heap->bursts;
	burst_sums__add(&interval->bursts, &mark->bursts, -1);
	interval->sites = heap->new_sites;
	vec_for_each(weight, &interval->sites.weights)
		interval->samples += weight->samples;
	heap->new_sites = (struct site_table){ 0 };
	heap->counted_bytes += interval->counted_bytes;
	mark->bytes = heap_profile__total(heap);
	mark->bursts = heap->bursts;
	mark->windows = heap->windows;
	return true;
}

void heap_interval__add(struct heap_interval *sum, const struct heap_interval *next)
{
	/* Then they are of two processes, and neither can make up for what the other lacks. */
	bool is_first = !sum->end_ns, overlaps = next->start_ns < sum->end_ns;

	if (!next->end_ns)
		return;
	for (int total = 0; total < TOTAL_COUNT; total++) {
		const struct growth *more = &next->growth[total];
		struct growth *growth = &sum->growth[total];

		growth->gain += more->gain;
		growth->net += more->net;
		growth->behind_ns = more->behind_ns;
		growth->starts_unknown |= (is_first || overlaps) && more->starts_unknown;
		growth->ends_unknown = more->ends_unknown || (overlaps && growth->ends_unknown);
	}
	sum->start_error += is_first || overlaps ? next->start_error : 0;
	sum->end_error = next->end_error + (overlaps ? sum->end_error : 0);
	sum->start_ns = is_first ? next->start_ns : sum->start_ns;
	sum->end_ns = MAX(sum->end_ns, next->end_ns);
	sum->cpu_ns += next->cpu_ns;
	sum->counted_bytes += next->counted_bytes;
	burst_sums__add(&sum->bursts, &next->bursts, 1);
	sum->is_rough |= next->is_rough;
	sum->windows = saturating_add(sum->windows, next->windows);
	sum->samples = saturating_add(sum->samples, next->samples);
}

void heap_interval__absorb(struct heap_interval *sum, const struct heap_interval *next)
{
	heap_interval__add(sum, next);
	site_table__absorb(&sum->sites, site_table__sites(&next->sites), 1);
}

struct range heap_profile__part_of_estimate(const struct heap_profile *heap, double bytes)
{
	struct range whole = heap_profile__total(heap);
	double share = fmin((bytes + 1) / (fmax(whole.value - heap->counted_bytes, 0) + 1), 1);
	double above = whole.high - whole.value;

	return (struct range){ bytes, bytes - fmax(whole.value - whole.low, 0) * share,
			       bytes + (above < 0 ? 0 : above) * share };
}

static bool is_whole(const struct heap_interval *sum, const struct heap_profile *heap)
{
	const struct growth *bytes = &sum->growth[TOTAL_BYTES];

	return !bytes->starts_unknown && bytes->net == heap_profile__level(heap) &&
	       sum->windows == heap->windows && (bytes->ends_unknown || !isnan(heap->bytes));
}

/*
 * NAN if it is not known. Between bursts a total goes on at the mean rate of all its windows, so
 * its change says little of a part that was slower or faster. The part's own windows do.
 */
static double amount_of(const struct heap_interval *sum, const struct heap_profile *heap,
			enum total total)
{
	const struct growth *growth = &sum->growth[total];
	const struct burst_sums *bursts = &sum->bursts;
	bool is_in_bursts = heap->method == METHOD_BURST && heap->windows && sum->is_rough;

	if (is_in_bursts && bursts->window_cpu_ns > 0) {
		double scale = bursts->unwatched_cpu_ns / bursts->window_cpu_ns;

		return round(total == TOTAL_BYTES
				     ? bursts->direct_bytes + bursts->window_bytes * scale
				     : bursts->direct_objects + bursts->window_objects * scale);
	}
	if (growth->starts_unknown || growth->ends_unknown || growth->net < 0 ||
	    (is_in_bursts && !sum->windows))
		return NAN;
	return growth->net;
}

struct range heap_interval__bytes(const struct heap_interval *sum, const struct heap_profile *heap)
{
	double bytes = amount_of(sum, heap, TOTAL_BYTES), counted = fmax(sum->counted_bytes, 0);
	double estimate = bytes - counted, chance, below, above;
	struct range part;

	if (is_whole(sum, heap))
		return heap_profile__total(heap);
	if (!sum->is_rough && !is_blind(heap))
		return (struct range){ counted, counted, counted };
	if (isnan(heap->bytes) || !(estimate >= 0))
		return (struct range){ NAN, counted, NAN };
	part = heap_profile__part_of_estimate(heap, estimate);
	/* The whole's range allows for the chance in all its windows or samples. A part has fewer.
	 */
	chance = 2 *
		 sqrt(fmax(1 / fmax((double)(sum->windows ?: sum->samples), 1) -
				   1 / fmax((double)(sum->windows ? heap->windows : heap->samples),
					    1),
			   0));
	below = hypot(estimate - part.low, fmax(part.low, 0) * expm1(-chance));
	above = hypot(part.high - estimate, estimate * expm1(chance));
	/* Windows that saw nothing do not show that there was nothing. */
	if (!estimate && sum->windows) {
		if (heap->method == METHOD_BURST && sum->windows < MIN_EMPTY_WINDOWS)
			return (struct range){ NAN, counted, NAN };
		above = heap->bytes_high * (double)sum->windows / fmax((double)heap->windows, 1);
	}
	/* A runtime's own count is off only by what it was behind at the two ends. */
	if (method_traits[heap->method].has_counted_total &&
	    sum->start_error + sum->end_error < above)
		below = above = sum->start_error + sum->end_error;
	return (struct range){ bytes, fmax(bytes - below, 0), bytes + above };
}

struct heap_profile heap_interval__totals(const struct heap_interval *sum,
					  const struct heap_profile *heap)
{
	struct range bytes = heap_interval__bytes(sum, heap);
	struct heap_profile part = *heap;

	if (is_whole(sum, heap))
		return part;
	part.bytes = bytes.value;
	part.bytes_low = bytes.low;
	part.bytes_high = bytes.high;
	part.objects = isnan(bytes.value) ? NAN : amount_of(sum, heap, TOTAL_OBJECTS);
	part.estimated = sum->is_rough || sum->windows;
	if (heap->method == METHOD_BURST && !part.estimated)
		part.method = METHOD_EVERY_CALL;
	if (heap->coverage < 1)
		part.coverage = part.method == METHOD_EVERY_CALL ? 1 : NAN;
	part.effective_samples *= fmin((double)sum->samples / fmax((double)heap->samples, 1), 1);
	part.windows = sum->windows;
	part.samples = sum->samples;
	return part;
}
