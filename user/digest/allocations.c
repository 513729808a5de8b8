/* The findings on each heap, and on new memory: how much, how that is known, and from where. */
#include <math.h>

#include "digest/caveats.h"
#include "digest/findings.h"
#include "util/clock.h"

#define SITES_SHOWN 10
#define TYPES_SHOWN 6
/* Samples that are worth less than this part of their number say so. */
#define NOTABLE_WORTH 0.67
/* A phase that no window met has under 3 windows' worth of the time, at up to 3 times the rate. */
#define UNMET_WINDOWS 9.0
/* Two digits would blur a range whose ends are closer than this. */
#define NARROW_RANGE 1.5

static struct figure size_on(const struct heap_profile *heap, double bytes)
{
	return heap->estimated ? format_rough_size(bytes) : format_size(bytes);
}

static void describe_estimate(const struct heap_profile *heap, sentences *list)
{
	struct range total = heap_profile__total(heap);
	double above = total.high - total.value, below = total.value - total.low;
	struct figure (*format)(double) =
		total.high < NARROW_RANGE * total.low ? format_size : format_rough_size;

	if (method_traits[heap->method].has_sampled_total && fabs(above - below) < 0.1 * above) {
		sentences__add(
			list, "Estimated from unbiased samples: within %s, 19 times in 20",
			format_percent(round_to_digits(fmax(above, below) / total.value, 2)).text);
		return;
	}
	if (!heap->windows && total.low == total.high)
		return;
	sentences__warn(list, "Estimated");
	if (heap->windows)
		sentences__extend(list, " from %s", format_plural(heap->windows, "burst").text);
	if (total.low < total.high)
		sentences__extend(list, ": likely %s to %s", format(total.low).text,
				  format(total.high).text);
	else if (isnan(total.high))
		sentences__extend(list, ": at least %s, and maybe far more",
				  format(total.low).text);
}

/* What a heap and new memory have in common. */
static struct finding *add_finding(struct findings *findings, enum topic topic, const char *title,
				   const struct heap_profile *heap, enum metric metric)
{
	struct finding *finding = findings__add(findings, topic, title, heap);
	const struct scope *scope = findings->scope;
	sentences *list = &finding->qualifiers;

	if (scope->wall_ns > 0 && !isnan(heap->bytes))
		finding->rate = format_figure(
			"%s/s", size_on(heap, heap->bytes / scope->wall_ns * NS_PER_S).text);
	finding->rate_mark = heap->estimated ? "≈ " : NULL;
	if (heap->estimated && !isnan(heap->bytes)) {
		describe_estimate(heap, list);
		if (scope->sum->late_ns)
			sentences__warn(list,
					"That leaves out what came before the probes were on.");
	}
	caveats__heap(scope->profile, scope->sum, heap, list);
	if (heap->windows)
		sentences__warn(
			list,
			"A site that no burst met may have up to %.0f%% of the bytes, or more in rare large blocks.",
			ceil(100 * UNMET_WINDOWS / (UNMET_WINDOWS + (double)heap->windows)));
	findings__rank(findings, finding, metric, SITES_SHOWN);
	return finding;
}

static struct figure format_total(const struct heap_profile *heap, bool joined_late)
{
	if (isnan(heap->bytes))
		return format_figure("total unknown");
	if (heap->estimated)
		return format_figure("about %s%s", size_on(heap, heap->bytes).text,
				     joined_late ? " or more" : "");
	return format_figure("%s%s", joined_late ? "at least " : "",
			     size_on(heap, heap->bytes).text);
}

static struct figure format_objects(const struct heap_profile *heap)
{
	if (method_traits[heap->method].infers_objects && heap->objects < 0x1p62)
		return format_figure("about %s objects, ",
				     format_amount(round_to_digits(heap->objects, 2)).text);
	if (!heap->estimated && !isnan(heap->bytes) && heap->objects < 0x1p63)
		return format_figure("%s object%s, ", format_amount(heap->objects).text,
				     heap->objects == 1 ? "" : "s");
	return (struct figure){ "" };
}

/* Samples that stand only for themselves have no error, however unequal they are. */
static struct figure format_effective(const struct heap_profile *heap)
{
	if (heap->effective_samples > 0 &&
	    heap->effective_samples < NOTABLE_WORTH * (double)heap->samples &&
	    site_iter__sampled(heap_profile__sites(heap)).variance > 0)
		return format_figure(", %s effective", format_amount(heap->effective_samples).text);
	return (struct figure){ "" };
}

static void add_heap(struct findings *findings, const struct heap_profile *heap)
{
	const struct profile *profile = findings->scope->profile;
	struct finding *finding =
		add_finding(findings, TOPIC_ALLOCATIONS, "Allocations", heap, METRIC_ALLOC_BYTES);

	finding->amount = format_total(heap, findings->scope->sum->late_ns);
	finding->detail =
		xasprintf("on the %s heap (%s, %s%s%s)", profile__text(profile, heap->runtime),
			  method_traits[heap->method].name, format_objects(heap).text,
			  format_plural(heap->samples, "sample").text, format_effective(heap).text);
	if (!findings->is_brief)
		vec_push(&finding->rankings,
			 rank_types(profile, heap, findings->top ?: TYPES_SHOWN));
}

static void add_new_memory(struct findings *findings, const struct heap_profile *touched)
{
	struct finding *finding =
		add_finding(findings, TOPIC_NEW_MEMORY, "New memory", touched, METRIC_FAULT_BYTES);
	const char *about = touched->estimated ? "about " : "";

	finding->amount =
		format_figure("%s%s touched", about, size_on(touched, touched->bytes).text);
	finding->detail = xasprintf(
		"(%s%s page%s, %s)", about, format_amount(touched->objects).text,
		touched->objects == 1 ? "" : "s", format_plural(touched->samples, "sample").text);
}

void findings__add_allocations(struct findings *findings)
{
	const struct process_profile *sum = findings->scope->sum;

	vec_for_each(heap, &sum->heaps) {
		if (heap_profile__saw_anything(*heap))
			add_heap(findings, *heap);
	}
	if (sum->faults)
		add_new_memory(findings, &sum->faults->touched);
}
