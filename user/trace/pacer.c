#include "trace/pacer.h"

#include <math.h>

#include "kernel/worker_process.h"
#include "sandbox/sandbox.h"
#include "trace/heap.h"
#include "trace/samples.h"
#include "util/clock.h"

#define for_each_heap(heap, pacer)                                                                 \
	vec_for_each(tracee_, &(pacer)->targets->tracees)                                          \
		vec_for_each(heap, &(*tracee_)->heaps)

#define for_each_awake_heap(heap, pacer)                                                           \
	vec_for_each(tracee_, &(pacer)->awake)                                                     \
		vec_for_each(heap, &(*tracee_)->heaps)

void pacer__init(struct pacer *pacer, struct targets *targets)
{
	*pacer = (struct pacer){ .targets = targets };
	schedule__init(&pacer->schedule, now_ns());
}

void pacer__clear(struct pacer *pacer)
{
	vec_free(&pacer->awake);
}

bool pacer__is_alarmed(const struct pacer *pacer)
{
	for_each_heap(heap, pacer) {
		if (heap__is_alarmed(*heap))
			return true;
	}
	return false;
}

uint64_t pacer__due_ns(const struct pacer *pacer)
{
	return schedule__due_ns(&pacer->schedule, &pacer->targets->session->governor);
}

static double untraced_ns(const struct overhead *overhead)
{
	return (double)overhead->target_ns - (double)overhead->alloc_probe_ns -
	       (double)overhead->pause_probe_ns;
}

static void publish_overhead(const struct session *session)
{
	struct overhead *overhead = &session->profile->overhead;

	overhead->tracer_ns = worker_process__process_cpu_ns() + sandbox_cpu_ns();
	overhead->start_ns = overhead->start_ns ?: overhead->tracer_ns;
	overhead->budget_ns = (uint64_t)(session->options->budget *
					 budget_base_ns((double)session->profile->duration_ns,
							untraced_ns(overhead)));
}

/* For a stretch in which the targets did so much work. */
static void pay_for_tracer(struct pacer *pacer, double work_ns)
{
	struct session *session = pacer->targets->session;
	uint64_t loop_ns = worker_process__thread_cpu_ns() +
			   symbolizer__cpu_ns(session->symbolizer) + sandbox_cpu_ns();
	uint64_t workers_ns = workers__cpu_ns(session->workers);
	double looped = (double)(loop_ns - MIN(pacer->loop_cpu_ns, loop_ns));
	double worked = (double)(workers_ns - MIN(pacer->workers_cpu_ns, workers_ns));

	/* What the workers do while there are bursts is nearly all for those. */
	if (pacer->schedule.next_window_ns) {
		governor__pay_bursts(&session->governor, worked);
		worked = 0;
	}
	governor__pay_tracer(&session->governor, looped, worked, work_ns);
	pacer->loop_cpu_ns = loop_ns;
	pacer->workers_cpu_ns = workers_ns;
	publish_overhead(session);
}

/* A short-lived process is often gone before its clock can be read, but its parent has the sum. */
static void find_unseen_cpu(struct pacer *pacer)
{
	struct session *session = pacer->targets->session;

	if (!pacer->any_departed || !session->options->follow_children)
		return;
	vec_for_each(tracee, &pacer->targets->tracees)
		pacer->unseen_cpu_ns += (int64_t)tracee__take_reaped_cpu(*tracee);
	if (pacer->unseen_cpu_ns > 0) {
		session->profile->overhead.target_ns += (uint64_t)pacer->unseen_cpu_ns;
		pacer->departed_work_ns += (double)pacer->unseen_cpu_ns;
		pacer->unseen_cpu_ns = 0;
	}
	pacer->any_departed = false;
}

/* Returns the work that they have done. */
static double update_tracees(struct pacer *pacer, uint64_t now, uint64_t wall_ns)
{
	struct session *session = pacer->targets->session;
	uint64_t *pause_probe_ns = &session->profile->overhead.pause_probe_ns;
	unsigned int sampled = 0;
	double work_ns = 0;

	pacer->awake.count = 0;
	vec_for_each(tracee, &pacer->targets->tracees) {
		uint64_t paid_ns = *pause_probe_ns;

		if (tracee__is_asleep(*tracee, now))
			continue;
		tracee__update(*tracee, now);
		governor__pay_pauses(&session->governor, (double)(*pause_probe_ns - paid_ns),
				     (*tracee)->work_ns);
		vec_push(&pacer->awake, *tracee);
		work_ns += (*tracee)->work_ns;
		sampled += (*tracee)->work_ns > 0 && tracee__has_breakpoints(*tracee);
	}
	governor__share(&session->governor, wall_ns, sampled);
	return work_ns;
}

/* Returns whether any of them had to go over to bursts. */
static bool judge_heaps(struct pacer *pacer, bool are_sparse, unsigned int spenders)
{
	bool evicted = false;

	for_each_awake_heap(heap, pacer) {
		bool was_on = (*heap)->duty.now == DUTY_ALWAYS;

		if (!(*heap)->probes.tracee->ended && (*heap)->source->is_sparse == are_sparse)
			heap__judge(*heap, spenders);
		evicted |= was_on && (*heap)->duty.now != DUTY_ALWAYS;
	}
	return evicted;
}

/* Most of a host's heaps are in bursts, and have nothing to show in one. */
static bool wants_windows(const struct pacer *pacer)
{
	for_each_awake_heap(heap, pacer) {
		if (pacer->targets->session->is_host_wide ? heap__urgency(*heap) > 0
							  : (*heap)->duty.now == DUTY_BURSTS)
			return true;
	}
	return false;
}

void pacer__update(struct pacer *pacer)
{
	struct governor *governor = &pacer->targets->session->governor;
	uint64_t now = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t wall_ns = now - pacer->schedule.updated_ns;
	unsigned int spenders = 0;
	double work_ns;

	find_unseen_cpu(pacer);
	work_ns = pacer->departed_work_ns + update_tracees(pacer, now, wall_ns);
	pacer->departed_work_ns = 0;
	schedule__note_update(&pacer->schedule, now,
			      (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns));
	pay_for_tracer(pacer, work_ns);
	governor__earn(governor, wall_ns, (uint64_t)work_ns);
	for_each_awake_heap(heap, pacer)
		spenders += (*heap)->duty.spent_ns > 0;
	/* A sparse source tells more for its cost, so the others give way first. */
	if (judge_heaps(pacer, false, spenders))
		spenders = 0;
	judge_heaps(pacer, true, spenders);
	schedule__want_windows(&pacer->schedule, governor, wants_windows(pacer),
			       work_ns > 0 ? wall_ns : 0, now_ns());
}

void pacer__retire(struct pacer *pacer, struct tracee *tracee)
{
	tracee__update(tracee, now_ns());
	tracee__publish_stacks(tracee);
	pacer->departed_work_ns += tracee->work_ns;
	pacer->any_departed = true;
	if (tracee->is_target)
		pacer->unseen_cpu_ns += (int64_t)tracee__take_reaped_cpu(tracee);
	else
		pacer->unseen_cpu_ns -= (int64_t)tracee->profile->cpu_ns;
	vec_for_each(heap, &tracee->heaps) {
		heap__explain_method(*heap);
		if ((*heap)->bursts.held_back.count)
			diagnose_large_blocks_unscaled(about_trace(tracee->session->profile),
						       LARGE_BLOCK);
		if (isnan((*heap)->totals.bytes) &&
		    probes__link_kind(&(*heap)->probes) == LINK_PERF)
			diagnose_bursts_too_slow(about_trace(tracee->session->profile));
	}
}

void pacer__suspend(struct pacer *pacer)
{
	pacer__update(pacer);
	for_each_heap(heap, pacer) {
		if (duty__is_evictable(&(*heap)->duty) && !(*heap)->probes.tracee->ended)
			heap__change_duty(*heap, DUTY_DEFER);
	}
}

static void note_broken_budget(struct session *session)
{
	const struct trace_options *options = session->options;
	const struct overhead *overhead = &session->profile->overhead;
	struct spending spending = {
		.budget = options->budget,
		.wall_ns = (double)session->profile->duration_ns,
		.work_ns = untraced_ns(overhead),
		.probe_ns = (double)overhead->alloc_probe_ns,
		.tracer_ns = (double)(overhead->tracer_ns - overhead->start_ns),
	};

	if (!options->budget)
		return;
	if (options->force_method &&
	    spending__probes_overran(&spending, options->method == METHOD_BURST))
		diagnose_method_broke_budget(about_trace(session->profile),
					     method_traits[options->method].name, options->budget);
	else if (spending__overran(&spending))
		diagnose_budget_broken(about_trace(session->profile), options->budget,
				       spending__allowed_ns(&spending), spending.probe_ns,
				       spending.tracer_ns);
}

void pacer__finish(struct pacer *pacer)
{
	find_unseen_cpu(pacer);
	pay_for_tracer(pacer, 0);
	note_broken_budget(pacer->targets->session);
}

void pacer__start_window(struct pacer *pacer)
{
	const struct session *session = pacer->targets->session;
	struct heap *chosen = NULL;
	double most_urgent = 0;

	if (!schedule__take_window(&pacer->schedule, &session->governor, now_ns()) ||
	    pacer->bursting)
		return;
	for_each_heap(heap, pacer) {
		if (!(*heap)->probes.tracee->ended && !(*heap)->window &&
		    heap__urgency(*heap) > most_urgent) {
			chosen = *heap;
			most_urgent = heap__urgency(chosen);
		}
	}
	if (chosen && !probes__are_congested(&chosen->probes)) {
		heap__start_window(chosen);
		pacer->bursting = chosen->window ? chosen : NULL;
	}
}

bool pacer__window_is_done(const struct pacer *pacer)
{
	return pacer->bursting && window__is_done(pacer->bursting->window);
}

bool pacer__has_window_on(const struct pacer *pacer, const struct tracee *tracee)
{
	return pacer->bursting && pacer->bursting->probes.tracee == tracee;
}

void pacer__end_window(struct pacer *pacer)
{
	samples__end_window(pacer->bursting);
	pacer->bursting = NULL;
}
