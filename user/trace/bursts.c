#include "trace/bursts.h"

#include <math.h>

#include "trace/sampler.h"
#include "trace/tracee.h"

#define SAMPLES_PER_WINDOW 16.0
#define MAX_WAITING_SAMPLES 4096
#define WINDOWS_TO_SCALE_LARGE 8
/* Each probe costs a walk over the file's mappers, so most windows skip the unused entry points. */
#define FULL_WINDOW_EVERY 8
#define EMPTY_WINDOWS_OF_UNUSED_HEAP 4
#define UNUSED_HEAP_DISCOUNT 0.15
#define MEMORY 0.8

/* To start from, as for a program that allocates a great deal. */
#define FIRST_SEEN_BYTES 8192
#define FIRST_CALL_RATE 0.01
#define FIRST_FACTOR 1000

void bursts__init(struct bursts *bursts, const struct kernel *kernel)
{
	*bursts = (struct bursts){
		.estimate.trap_ns = (double)kernel->control->trap_ns,
		.seen_bytes = FIRST_SEEN_BYTES,
		.call_rate = FIRST_CALL_RATE,
		.last_factor = FIRST_FACTOR,
	};
}

void bursts__clear(struct bursts *bursts)
{
	vec_free(&bursts->waiting);
	vec_free(&bursts->held_back);
}

double bursts__urgency(const struct bursts *bursts)
{
	bool seems_unused = bursts->empty_in_a_row >= EMPTY_WINDOWS_OF_UNUSED_HEAP &&
			    !(bursts->estimate.objects > 0);

	return (bursts->cpu_ns - bursts->tried_at_ns) * (seems_unused ? UNUSED_HEAP_DISCOUNT : 1);
}

static void add_echo(const struct probes *probes, struct link_request *request)
{
	/* The last to be hit is most often the one that is hit most. */
	const struct probe *probe = &probes->set->probes.items[probes->channel->last_entry];
	struct probe echo = {
		.offset = probe->echo,
		.spec = { .action = ACTION_ECHO, .flags = probe->spec.flags & SITE_STEPPED },
	};

	if (echo.offset)
		probes__add_point(probes, request, &echo);
}

static void aim_sampler(const struct bursts *bursts, struct probes *probes)
{
	struct sampler *sampler = &probes->channel->sampler;
	uint64_t interval = probes->session->options->interval;
	double limit = probes->plan->runtime->refills ? MAX_INTERVAL : LARGE_BLOCK;

	if (interval) {
		sampler__fix(sampler, fmin((double)interval / bursts->last_factor, limit));
		return;
	}
	sampler__aim(sampler, SAMPLES_PER_WINDOW,
		     fmin(bursts->seen_bytes, limit * SAMPLES_PER_WINDOW));
}

struct window *bursts__start(struct bursts *bursts, struct probes *probes)
{
	struct session *session = probes->session;
	struct link_request request = probes__request(probes);
	const uint8_t *seen = probes->channel->entry_seen;
	bool refills = probes->plan->runtime->refills;
	bool all = ++bursts->started % FULL_WINDOW_EVERY == 0 || refills ||
		   !memchr(seen, true, MAX_ENTRY_POINTS);

	vec_for_each(probe, &probes->set->probes) {
		if (all || seen[probe->spec.index])
			probes__add_point(probes, &request, probe);
	}
	add_echo(probes, &request);
	aim_sampler(bursts, probes);
	bursts->tried_at_ns = bursts->cpu_ns;
	return window__start(session->kernel, session->workers, probes->channel, &request,
			     probes->tracee->process.pid, refills);
}

void bursts__on_sample(struct bursts *bursts, const struct burst_sample *sample)
{
	if (bursts->waiting.count < MAX_WAITING_SAMPLES)
		vec_push(&bursts->waiting, *sample);
}

static struct weight scaled(struct weight weight, double factor, uint64_t samples)
{
	return (struct weight){ weight.amount * factor, weight.objects * factor, samples, 0 };
}

static void add_large(struct bursts *bursts, struct profile *profile, struct heap_profile *heap,
		      uint32_t stack, struct weight weight)
{
	bursts->large.amount += weight.amount;
	bursts->large.objects += weight.objects;
	profile__add_allocation(profile, heap, stack, weight);
}

static void weigh_samples(struct bursts *bursts, const struct window *window, const double *factors,
			  struct profile *profile, struct heap_profile *heap)
{
	bool met_large = false;

	vec_for_each(sample, &bursts->waiting) {
		double factor = factors[sample->cpu];

		if (sample->window != window->id)
			continue;
		if (!sample->is_large) {
			profile__add_allocation(profile, heap, sample->stack,
						scaled(sample->weight, factor, 1));
			continue;
		}
		met_large = true;
		add_large(bursts, profile, heap, sample->stack, sample->weight);
		sample->weight = scaled(sample->weight, factor - 1, 0);
		vec_push(&bursts->held_back, *sample);
	}
	bursts->windows_with_large += met_large;
	if (bursts->windows_with_large < WINDOWS_TO_SCALE_LARGE)
		return;
	vec_for_each(sample, &bursts->held_back)
		add_large(bursts, profile, heap, sample->stack, sample->weight);
	bursts->held_back.count = 0;
}

static void remember(struct bursts *bursts, const struct window *window, const double *factors,
		     double cpu_ns)
{
	double bytes = 0, hits = 0, calls = 0;

	for (int cpu = 0; cpu < window->kernel->cpu_count; cpu++) {
		double own_hits = (double)(window->lanes[cpu].hits - window->lanes[cpu].echoes);

		bytes += (double)window->lanes[cpu].bytes;
		hits += own_hits;
		calls += own_hits * factors[cpu];
	}
	bursts->call_rate = bursts->call_rate * MEMORY + calls / cpu_ns * (1 - MEMORY);
	bursts->empty_in_a_row = hits ? 0 : bursts->empty_in_a_row + 1;
	if (hits) {
		bursts->seen_bytes = bursts->seen_bytes * MEMORY + bytes * (1 - MEMORY);
		bursts->last_factor = calls / hits;
	}
}

void bursts__settle(struct bursts *bursts, const struct window *window, struct profile *profile,
		    struct heap_profile *heap)
{
	int cpu_count = window->kernel->cpu_count;
	double *factors = xcalloc((size_t)cpu_count, sizeof(*factors));
	double cpu_ns = bursts->tried_at_ns - bursts->estimate.cpu_ns;

	if (burst_estimate__add(&bursts->estimate, window->lanes, cpu_count, cpu_ns, factors)) {
		weigh_samples(bursts, window, factors, profile, heap);
		remember(bursts, window, factors, cpu_ns);
	}
	bursts->waiting.count = 0;
	free(factors);
}

bool bursts__totals(const struct bursts *bursts, struct estimated_totals *totals)
{
	if (!burst_estimate__totals(&bursts->estimate, bursts->cpu_ns, totals))
		return false;
	totals->bytes += bursts->large.amount;
	totals->objects += bursts->large.objects;
	return true;
}
