#include "measure/bursts.h"

#include <math.h>

/* A window aims at some tens. This bounds a fixed --interval. */
#define MAX_WAITING_SAMPLES 4096
/* With so many, no one large block decides their scaled sum. */
#define SIGHTINGS_TO_SCALE_LARGE 8
/* A process has heaps that it never calls. After so many empty windows, one gets fewer. */
#define EMPTY_WINDOWS_OF_UNUSED_HEAP 4
#define UNUSED_HEAP_DISCOUNT 0.15
/* "Of late" is the last five windows or so. */
#define MEMORY 0.8

/* To start from, as for a program that allocates a great deal. */
#define FIRST_SEEN_BYTES 8192
#define FIRST_CALL_RATE 0.01
#define FIRST_FACTOR 1000

void bursts__init(struct bursts *bursts, struct observations *seen)
{
	*bursts = (struct bursts){
		.seen = seen,
		.seen_bytes = FIRST_SEEN_BYTES,
		.call_rate = FIRST_CALL_RATE,
		.last_factor = FIRST_FACTOR,
	};
}

void bursts__clear(struct bursts *bursts)
{
	vec_free(&bursts->waiting);
	vec_free(&bursts->held_back);
	burst_sites__clear(&bursts->sites);
}

void bursts__renumber(struct bursts *bursts, struct copier *copier)
{
	bursts->waiting.count = 0;
	burst_sites__clear(&bursts->sites);
	vec_for_each(sample, &bursts->held_back)
		sample->stack = copier__stack(copier, sample->stack);
}

double bursts__unseen_work_ns(const struct bursts *bursts)
{
	bool seems_unused = bursts->empty_in_a_row >= EMPTY_WINDOWS_OF_UNUSED_HEAP &&
			    !(bursts->seen->bursts.objects > 0);

	return (bursts->seen->spans.off.work_ns - bursts->tried_at_ns) *
	       (seems_unused ? UNUSED_HEAP_DISCOUNT : 1);
}

void bursts__start(struct bursts *bursts)
{
	bursts->started++;
	bursts->tried_at_ns = bursts->seen->spans.off.work_ns;
}

void bursts__on_counted_sample(struct bursts *bursts, uint32_t stack, double bytes, uint64_t size)
{
	burst_sites__add_counted(&bursts->sites, stack, bytes, (double)size);
	if (size >= LARGE_BLOCK && bursts->large_sightings < SIGHTINGS_TO_SCALE_LARGE)
		bursts->large_sightings++;
}

void bursts__on_sample(struct bursts *bursts, const struct burst_sample *sample)
{
	if (bursts->waiting.count < MAX_WAITING_SAMPLES)
		vec_push(&bursts->waiting, *sample);
}

static struct weight scaled(struct weight weight, double factor, uint64_t samples)
{
	double amount = weight.amount * factor;

	return (struct weight){ amount, weight.objects * factor, samples, amount * amount };
}

static void add_to_window(struct bursts *bursts, window_sites *sites,
			  const struct burst_sample *sample, const struct cpu_factor *factor)
{
	struct weight weight = scaled(sample->weight, factor->by[BOUND_LIKELY], 1);
	struct window_site *site = NULL;

	vec_for_each(known, sites) {
		if (known->stack == sample->stack)
			site = known;
	}
	if (!site) {
		vec_push(sites, (struct window_site){ .stack = sample->stack });
		site = vec_last(sites);
	}
	site->weight.amount += weight.amount;
	site->weight.objects += weight.objects;
	site->weight.variance += weight.variance;
	site->weight.samples++;
	/* The bounds are some four standard errors apart. */
	site->doubt += weight.amount * log(factor->by[BOUND_HIGH] / factor->by[BOUND_LOW]) / 4;
	observations__add_sample(bursts->seen, weight.amount);
}

static void add_large(struct bursts *bursts, window_sites *weighed, uint32_t stack,
		      struct weight weight)
{
	bursts->seen->large.bytes += weight.amount;
	bursts->seen->large.objects += weight.objects;
	observations__add_sample(bursts->seen, weight.amount);
	vec_push(weighed, (struct window_site){ stack, .weight = weight });
}

/* One rare block, scaled up, would swamp all else. Until then it widens only the errors. */
static void hold_back(struct bursts *bursts, window_sites *weighed, struct burst_sample sample,
		      const struct cpu_factor *factor)
{
	struct weight as_seen = sample.weight;

	bursts->seen->large_most += sample.weight.amount * factor->by[BOUND_HIGH];
	sample.weight = scaled(sample.weight, factor->by[BOUND_LIKELY] - 1, 0);
	as_seen.variance = sample.weight.variance;
	sample.weight.variance = 0;
	add_large(bursts, weighed, sample.stack, as_seen);
	vec_push(&bursts->held_back, sample);
}

static void weigh_samples(struct bursts *bursts, const struct window_counts *window,
			  const struct cpu_factor *factors, window_sites *weighed)
{
	window_sites sites = { 0 };
	bool met_large = false;

	vec_for_each(sample, &bursts->waiting) {
		if (sample->window != window->id)
			continue;
		met_large |= sample->is_large;
		if (sample->is_large)
			hold_back(bursts, weighed, *sample, &factors[sample->cpu]);
		else
			add_to_window(bursts, &sites, sample, &factors[sample->cpu]);
	}
	burst_sites__add(&bursts->sites, sites.items, sites.count);
	vec_for_each(site, &sites)
		vec_push(weighed, *site);
	vec_free(&sites);
	bursts->large_sightings += met_large;
	if (bursts->large_sightings < SIGHTINGS_TO_SCALE_LARGE)
		return;
	vec_for_each(sample, &bursts->held_back)
		add_large(bursts, weighed, sample->stack, sample->weight);
	bursts->held_back.count = 0;
}

static void remember(struct bursts *bursts, const struct window_counts *window,
		     const struct cpu_factor *factors, double cpu_ns)
{
	double bytes = 0, hits = 0, calls = 0;

	for (int cpu = 0; cpu < window->cpu_count; cpu++) {
		double own_hits = (double)(window->tallies[cpu].hits - window->tallies[cpu].echoes);

		bytes += (double)window->tallies[cpu].bytes;
		hits += own_hits;
		calls += own_hits * factors[cpu].by[BOUND_LIKELY];
	}
	bursts->call_rate = bursts->call_rate * MEMORY + calls / cpu_ns * (1 - MEMORY);
	bursts->calls += calls;
	bursts->hits += hits;
	bursts->empty_in_a_row = hits ? 0 : bursts->empty_in_a_row + 1;
	if (hits) {
		bursts->seen_bytes = bursts->seen_bytes * MEMORY + bytes * (1 - MEMORY);
		bursts->last_factor = calls / hits;
	}
}

static void allow_for_unseen(struct bursts *bursts, window_sites *weighed)
{
	vec_for_each(site, &bursts->sites.counted) {
		double more = burst_sites__new_unseen_variance(
			&bursts->sites, site, bursts->calls / fmax(bursts->hits, 1));

		bursts->seen->unseen_variance += more;
		if (more > 0)
			vec_push(weighed,
				 (struct window_site){ site->stack, .weight.variance = more });
	}
}

void bursts__settle(struct bursts *bursts, const struct window_counts *window,
		    window_sites *weighed)
{
	int cpu_count = window->cpu_count;
	struct burst_estimate *estimate = &bursts->seen->bursts;
	struct cpu_factor *factors = xcalloc((size_t)cpu_count, sizeof(*factors));
	double cpu_ns = bursts->tried_at_ns - estimate->cpu_ns;

	bursts->seen->window_ns += window->length_ns;
	if (burst_estimate__add(estimate, window->tallies, cpu_count, cpu_ns, factors)) {
		weigh_samples(bursts, window, factors, weighed);
		remember(bursts, window, factors, cpu_ns);
		allow_for_unseen(bursts, weighed);
	}
	bursts->waiting.count = 0;
	free(factors);
}
