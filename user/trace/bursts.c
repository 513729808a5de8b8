#include "trace/bursts.h"

#include <math.h>
#include <unistd.h>

#include "trace/sampler.h"
#include "trace/tracee.h"
#include "util/clock.h"

#define WINDOW_NS (500.0 * NS_PER_US)
/* Slow paths are hit far less often, so their windows stay open for about so many hits. */
#define SLOW_PATH_HITS 48
#define MAX_WINDOW_NS (3.0 * NS_PER_MS)
/* Where traps take less of the time than this, their calibrated cost is near enough. */
#define ECHO_WORTHY_SHARE 0.3
#define SAMPLES_PER_WINDOW 16.0
/* Reading an interpreter's frames would fill the window, and leave its caches cold throughout. */
#define SAMPLES_PER_INTERPRETED_WINDOW 3.0
#define MAX_WAITING_SAMPLES 4096
#define SIGHTINGS_TO_SCALE_LARGE 8
/* Each probe costs a walk over the file's mappers, so most windows skip the unused entry points. */
#define FULL_WINDOW_EVERY 8
#define EMPTY_WINDOWS_OF_UNUSED_HEAP 4
#define UNUSED_HEAP_DISCOUNT 0.15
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

double bursts__urgency(const struct bursts *bursts)
{
	bool seems_unused = bursts->empty_in_a_row >= EMPTY_WINDOWS_OF_UNUSED_HEAP &&
			    !(bursts->seen->bursts.objects > 0);

	return (bursts->seen->spans.off.work_ns - bursts->tried_at_ns) *
	       (seems_unused ? UNUSED_HEAP_DISCOUNT : 1);
}

/* Ours are off, so any change to the instruction is another tracer's breakpoint. */
static bool is_probed_by_another(const struct probes *probes, const struct probe *probe)
{
	const struct tracee *tracee = probes->tracee;
	uint8_t in_file[4], in_memory[4];

	vec_for_each(mapping, &tracee->space.mappings) {
		uint64_t offset = probe->offset - mapping->offset;

		if (mapping->file == probes->file && offset < mapping->end - mapping->start)
			return process__read(&tracee->process, mapping->start + offset, in_memory,
					     sizeof(in_memory)) &&
			       pread(elf_file__fd(probes->file), in_file, sizeof(in_file),
				     (off_t)probe->offset) == sizeof(in_file) &&
			       memcmp(in_file, in_memory, sizeof(in_file)) != 0;
	}
	return false;
}

static void add_echo(const struct probes *probes, struct link_request *request)
{
	/* The last to be hit is most often the one that is hit most. */
	const struct probe *probe = &probes->set->probes.items[probes->channel->last_entry];
	struct probe echo = {
		.offset = probe->echo,
		.spec = { .action = ACTION_ECHO, .flags = probe->spec.flags & SITE_STEPPED },
	};

	if (echo.offset && !probes->channel->is_shared[probe->spec.index % MAX_ENTRY_POINTS])
		probes__add_point(probes, request, &echo);
}

static void aim_sampler(const struct bursts *bursts, struct probes *probes)
{
	struct sampler *sampler = &probes->channel->sampler;
	uint64_t interval = probes->session->options->interval;
	double limit = probes->plan->runtime->refills ? MAX_INTERVAL : LARGE_BLOCK;
	const struct instance *speaker = probes->tracee->speaker;
	double samples = speaker && speaker->plan->runtime->unseen_by_malloc
				 ? SAMPLES_PER_INTERPRETED_WINDOW
				 : SAMPLES_PER_WINDOW;

	if (interval) {
		sampler__fix(sampler, fmin((double)interval / bursts->last_factor, limit));
		return;
	}
	sampler__aim(sampler, samples, fmin(bursts->seen_bytes, limit * samples));
}

struct window *bursts__start(struct bursts *bursts, struct probes *probes)
{
	struct session *session = probes->session;
	struct link_request request = probes__request(probes);
	const uint8_t *seen = probes->channel->entry_seen;
	bool refills = probes->plan->runtime->refills;
	bool all = ++bursts->started % FULL_WINDOW_EVERY == 0 || refills ||
		   !memchr(seen, true, MAX_ENTRY_POINTS);
	double length_ns = WINDOW_NS;

	vec_for_each(probe, &probes->set->probes) {
		if (all || seen[probe->spec.index])
			probes__add_point(probes, &request, probe);
		if (seen[probe->spec.index])
			probes->channel->is_shared[probe->spec.index] =
				is_probed_by_another(probes, probe);
	}
	if (!refills || bursts->call_rate * bursts->seen->bursts.trap_ns > ECHO_WORTHY_SHARE)
		add_echo(probes, &request);
	if (refills)
		length_ns =
			fmin(fmax(SLOW_PATH_HITS / bursts->call_rate, WINDOW_NS), MAX_WINDOW_NS);
	aim_sampler(bursts, probes);
	bursts->tried_at_ns = bursts->seen->spans.off.work_ns;
	return window__start(session->kernel, session->workers, probes->channel, &request,
			     probes->tracee->process.pid, (uint64_t)length_ns);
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

typedef VEC(struct window_site) window_sites;

static void add_to_window(struct bursts *bursts, window_sites *sites,
			  const struct burst_sample *sample, const struct lane_factor *factor)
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

static void add_large(struct bursts *bursts, struct profile *profile, struct heap_profile *heap,
		      uint32_t stack, struct weight weight)
{
	bursts->seen->large.bytes += weight.amount;
	bursts->seen->large.objects += weight.objects;
	observations__add_sample(bursts->seen, weight.amount);
	profile__add_allocation(profile, heap, stack, weight);
}

/* One rare block, scaled up, would swamp all else. Until then it widens only the errors. */
static void hold_back(struct bursts *bursts, struct profile *profile, struct heap_profile *heap,
		      struct burst_sample sample, const struct lane_factor *factor)
{
	struct weight as_seen = sample.weight;

	bursts->seen->large_most += sample.weight.amount * factor->by[BOUND_HIGH];
	sample.weight = scaled(sample.weight, factor->by[BOUND_LIKELY] - 1, 0);
	as_seen.variance = sample.weight.variance;
	sample.weight.variance = 0;
	add_large(bursts, profile, heap, sample.stack, as_seen);
	vec_push(&bursts->held_back, sample);
}

static void weigh_samples(struct bursts *bursts, const struct window *window,
			  const struct lane_factor *factors, struct profile *profile,
			  struct heap_profile *heap)
{
	window_sites sites = { 0 };
	bool met_large = false;

	vec_for_each(sample, &bursts->waiting) {
		if (sample->window != window->id)
			continue;
		met_large |= sample->is_large;
		if (sample->is_large)
			hold_back(bursts, profile, heap, *sample, &factors[sample->cpu]);
		else
			add_to_window(bursts, &sites, sample, &factors[sample->cpu]);
	}
	burst_sites__add(&bursts->sites, sites.items, sites.count);
	vec_for_each(site, &sites)
		profile__add_allocation(profile, heap, site->stack, site->weight);
	vec_free(&sites);
	bursts->large_sightings += met_large;
	if (bursts->large_sightings < SIGHTINGS_TO_SCALE_LARGE)
		return;
	vec_for_each(sample, &bursts->held_back)
		add_large(bursts, profile, heap, sample->stack, sample->weight);
	bursts->held_back.count = 0;
}

static void remember(struct bursts *bursts, const struct window *window,
		     const struct lane_factor *factors, double cpu_ns)
{
	double bytes = 0, hits = 0, calls = 0;

	for (int cpu = 0; cpu < window->kernel->cpu_count; cpu++) {
		double own_hits = (double)(window->lanes[cpu].hits - window->lanes[cpu].echoes);

		bytes += (double)window->lanes[cpu].bytes;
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

static void allow_for_unseen(struct bursts *bursts, struct profile *profile,
			     struct heap_profile *heap)
{
	vec_for_each(site, &bursts->sites.counted) {
		double more = burst_sites__new_unseen_variance(
			&bursts->sites, site, bursts->calls / fmax(bursts->hits, 1));

		bursts->seen->unseen_variance += more;
		if (more > 0)
			profile__add_allocation(profile, heap, site->stack,
						(struct weight){ .variance = more });
	}
}

void bursts__settle(struct bursts *bursts, const struct window *window, struct profile *profile,
		    struct heap_profile *heap)
{
	int cpu_count = window->kernel->cpu_count;
	struct burst_estimate *estimate = &bursts->seen->bursts;
	struct lane_factor *factors = xcalloc((size_t)cpu_count, sizeof(*factors));
	double cpu_ns = bursts->tried_at_ns - estimate->cpu_ns;

	bursts->seen->window_ns += window->length_ns;
	if (burst_estimate__add(estimate, window->lanes, cpu_count, cpu_ns, factors)) {
		weigh_samples(bursts, window, factors, profile, heap);
		remember(bursts, window, factors, cpu_ns);
		allow_for_unseen(bursts, profile, heap);
	}
	bursts->waiting.count = 0;
	free(factors);
}
