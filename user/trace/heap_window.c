/* A heap in bursts: sets up each of its windows, and puts what that saw into the profile. */
#include <errno.h>
#include <math.h>

#include "budget/sampler.h"
#include "trace/heap.h"
#include "trace/tracee.h"

/* More would tell little: the samples of one window mostly come from one phase of the program. */
#define SAMPLES_PER_WINDOW 16.0
/* Reading an interpreter's frames would fill the window, and leave its caches cold throughout. */
#define SAMPLES_PER_INTERPRETED_WINDOW 3.0

double heap__urgency(const struct heap *heap)
{
	const struct tracee *tracee = heap->probes.tracee;

	return bursts__unseen_work_ns(&heap->bursts) *
	       duty__window_priority(&heap->duty, &tracee->session->governor, tracee->stretch_ns,
				     tracee->work_ns);
}

static link_requests request_points(const struct probes *probes, bool skips_unused)
{
	const uint8_t *seen = probes->channel->entry_seen;
	link_requests requests = { 0 };

	skips_unused = skips_unused && memchr(seen, true, MAX_ENTRY_POINTS);
	vec_for_each(probed, &probes->files) {
		vec_push(&requests, probes__request(probes, probed, probes__link_kind(probes)));
		vec_for_each(probe, &probed->set->probes) {
			if (!skips_unused || seen[probe->spec.index])
				probes__add_point(probes, probed, probe, vec_last(&requests));
		}
	}
	return requests;
}

/*
 * Notes the points in use that another tracer has a uprobe on, and that trap anyway. False if it
 * may be our own, from the last window.
 */
static bool find_shared_points(const struct probes *probes)
{
	vec_for_each(probe, &probes->set->probes) {
		uint8_t *is_shared = &probes->channel->is_shared[probe->spec.index];
		bool is_set = probes->channel->entry_seen[probe->spec.index] &&
			      probes__breakpoint_at(probes, probe) == BREAKPOINT_SET;

		if (is_set && !*is_shared && workers__backlog(probes->session->workers))
			return false;
		*is_shared = is_set;
	}
	return true;
}

static void add_echo(const struct probes *probes, struct link_request *request)
{
	/* The last to be hit is most often the one that is hit most. */
	const struct probe *probe = &probes->set->probes.items[probes->channel->last_entry];
	struct probe echo = {
		.offset = probe->echo,
		.spec = { .action = ACTION_ECHO, .flags = probe->spec.flags & PROBE_STEPPED },
	};

	if (echo.offset && !probes->channel->is_shared[probe->spec.index % MAX_ENTRY_POINTS])
		probes__add_point(probes, probes->files.items, &echo, request);
}

static void aim_sampler(const struct heap *heap, double max_interval)
{
	struct sampler *sampler = &heap->probes.channel->sampler;
	uint64_t interval = heap->probes.session->options->interval;
	const struct instance *language = heap->probes.tracee->language;
	double samples = language && language->plan->runtime->kind == RUNTIME_INTERPRETER
				 ? SAMPLES_PER_INTERPRETED_WINDOW
				 : SAMPLES_PER_WINDOW;

	if (interval)
		sampler__fix(sampler,
			     fmin((double)interval / heap->bursts.last_factor, max_interval));
	else
		sampler__aim(sampler, samples,
			     fmin(heap->bursts.seen_bytes, max_interval * samples));
}

void heap__start_window(struct heap *heap)
{
	struct probes *probes = &heap->probes;
	link_requests requests;
	struct window_plan plan;

	if (!find_shared_points(probes))
		return;
	bursts__start(&heap->bursts);
	plan = heap->source->plan_window(&heap->bursts);
	requests = request_points(probes, plan.skips_unused);
	if (plan.has_echo)
		add_echo(probes, requests.items);
	aim_sampler(heap, plan.max_interval);
	heap->window =
		window__start(probes->session->kernel, probes->session->workers, probes->channel,
			      requests, probes->tracee->process.pid, (uint64_t)plan.length_ns);
}

void heap__end_window(struct heap *heap)
{
	struct window *window = heap->window;
	window_sites weighed = { 0 };

	if (!window->err) {
		bursts__settle(&heap->bursts,
			       &(struct window_counts){ window->id, window->length_ns,
							window->tallies,
							window->kernel->cpu_count },
			       &weighed);
	} else if (window->err != -ESRCH) {
		probes__note_failure(&heap->probes, window->err);
		heap__change_duty(heap, DUTY_STOP);
	}
	vec_for_each(site, &weighed)
		profile__add_allocation(heap->probes.session->profile, heap->samples, site->stack,
					site->weight);
	vec_free(&weighed);
	window__free(window);
	heap->window = NULL;
}
