#include "trace/pacer.h"

#include <math.h>

#include "kernel/worker_process.h"
#include "trace/heap.h"
#include "util/clock.h"

/* Less than this is spent at the start of any trace, and is not worth a warning. */
#define NOTABLE_OVERRUN_NS (100.0 * NS_PER_MS)
/*
 * On a host, a process that pauses wildly must not leave all heaps without bursts. So its probes,
 * and the loop that reads them, are charged no more than these parts of the budget.
 */
#define HOST_PAUSE_SHARE 0.15
#define HOST_LOOP_SHARE 0.35

#define TICK_NS (100 * NS_PER_MS)
#define UPDATE_COST_MEMORY 0.75
/* What reading symbols, the first credit and the first windows may take, whatever the budget. */
#define ONE_OFF_COSTS_NS (300.0 * NS_PER_MS)
#define NOTABLE_OVERRUN 1.25

#define for_each_heap(heap, pacer)                                                                 \
	vec_for_each(tracee_, &(pacer)->family->tracees)                                           \
		vec_for_each(heap, &(*tracee_)->heaps)

#define for_each_awake_heap(heap, pacer)                                                           \
	vec_for_each(tracee_, &(pacer)->awake)                                                     \
		vec_for_each(heap, &(*tracee_)->heaps)

void pacer__init(struct pacer *pacer, struct family *family)
{
	uint64_t now = now_ns();

	*pacer = (struct pacer){ .family = family, .updated_ns = now };
	memcpy(pacer->random, &now, sizeof(pacer->random));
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

static uint64_t update_gap_ns(const struct pacer *pacer)
{
	return governor__update_gap_ns(&pacer->family->session->governor, pacer->update_cost_ns);
}

uint64_t pacer__next_update_ns(const struct pacer *pacer)
{
	return pacer->updated_ns + MAX(TICK_NS, update_gap_ns(pacer));
}

/* At random, so that windows cannot keep step with the program. */
static void schedule_window(struct pacer *pacer)
{
	/* Each takes an update. */
	double gap = (double)MAX(governor__window_gap_ns(&pacer->family->session->governor),
				 update_gap_ns(pacer));

	pacer->next_window_ns = now_ns() + (uint64_t)(gap * (0.5 + erand48(pacer->random)));
}

static double untraced_ns(const struct overhead *overhead)
{
	return (double)overhead->target_ns - (double)overhead->alloc_probe_ns -
	       (double)overhead->pause_probe_ns;
}

static void publish_overhead(const struct session *session)
{
	struct overhead *overhead = &session->profile->overhead;

	overhead->tracer_ns = worker_process__process_cpu_ns();
	overhead->start_ns = overhead->start_ns ?: overhead->tracer_ns;
	overhead->budget_ns = (uint64_t)(session->options->budget *
					 budget_base_ns((double)session->profile->duration_ns,
							untraced_ns(overhead)));
}

/* Of the loop's own CPU time, at most `loop_limit_ns` is charged. */
static void pay_for_tracer(struct pacer *pacer, double loop_limit_ns)
{
	struct session *session = pacer->family->session;
	uint64_t loop_ns = worker_process__thread_cpu_ns();
	uint64_t workers_ns = workers__cpu_ns(session->workers);
	double looped = (double)(loop_ns - MIN(pacer->loop_cpu_ns, loop_ns));
	double worked = (double)(workers_ns - MIN(pacer->workers_cpu_ns, workers_ns));

	/* What the workers do while there are bursts is nearly all for those. */
	if (pacer->next_window_ns)
		governor__pay_bursts(&session->governor, worked);
	governor__pay_tracer(&session->governor, (uint64_t)(fmin(looped, loop_limit_ns) +
							    (pacer->next_window_ns ? 0 : worked)));
	pacer->loop_cpu_ns = loop_ns;
	pacer->workers_cpu_ns = workers_ns;
	publish_overhead(session);
}

/* A short-lived process is often gone before its clock can be read, but its parent has the sum. */
static void find_unseen_cpu(struct pacer *pacer)
{
	struct session *session = pacer->family->session;

	if (!pacer->any_departed || !session->options->follow_children)
		return;
	vec_for_each(tracee, &pacer->family->tracees)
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
	struct session *session = pacer->family->session;
	uint64_t *pause_probe_ns = &session->profile->overhead.pause_probe_ns;
	unsigned int sampled = 0;
	double work_ns = 0;

	pacer->awake.count = 0;
	vec_for_each(tracee, &pacer->family->tracees) {
		uint64_t paid_ns = *pause_probe_ns;

		if (tracee__dozes(*tracee, now))
			continue;
		tracee__update(*tracee, now);
		if (session->is_host_wide)
			governor__pay_pauses(&session->governor,
					     fmin((double)(*pause_probe_ns - paid_ns),
						  HOST_PAUSE_SHARE * session->governor.budget *
							  (*tracee)->work_ns));
		vec_push(&pacer->awake, *tracee);
		work_ns += (*tracee)->work_ns;
		sampled += (*tracee)->work_ns > 0 && tracee__has_breakpoints(*tracee);
	}
	governor__share(&session->governor, wall_ns, sampled);
	return work_ns;
}

/* Returns whether any of them had to go over to bursts. */
static bool judge_heaps(struct pacer *pacer, bool refilled, unsigned int spenders)
{
	bool evicted = false;

	for_each_awake_heap(heap, pacer) {
		const struct tracee *tracee = (*heap)->probes.tracee;
		bool was_in_bursts = (*heap)->in_bursts;

		if (!tracee->ended && (heap__method(*heap) == METHOD_REFILL) == refilled)
			heap__judge(*heap, tracee->stretch_ns, tracee->work_ns, spenders);
		evicted |= (*heap)->in_bursts && !was_in_bursts;
	}
	return evicted;
}

void pacer__update(struct pacer *pacer)
{
	struct session *session = pacer->family->session;
	uint64_t now = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t wall_ns = now - pacer->updated_ns;
	double work_ns;
	unsigned int spenders = 0;
	bool any_in_bursts = false;

	find_unseen_cpu(pacer);
	work_ns = pacer->departed_work_ns + update_tracees(pacer, now, wall_ns);
	pacer->update_cost_ns =
		pacer->update_cost_ns * UPDATE_COST_MEMORY +
		(double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * (1 - UPDATE_COST_MEMORY);
	pacer->departed_work_ns = 0;
	pacer->updated_ns = now;
	pay_for_tracer(pacer, session->is_host_wide && work_ns > 0
				      ? HOST_LOOP_SHARE * session->governor.budget * work_ns
				      : INFINITY);
	governor__earn(&session->governor, wall_ns, (uint64_t)work_ns);
	for_each_awake_heap(heap, pacer)
		spenders += (*heap)->spent_ns > 0;
	/* A slow path tells more for its cost than malloc does, so malloc gives way first. */
	if (judge_heaps(pacer, false, spenders))
		spenders = 0;
	judge_heaps(pacer, true, spenders);
	for_each_awake_heap(heap, pacer)
		any_in_bursts |=
			session->is_host_wide ? heap__urgency(*heap) > 0 : (*heap)->in_bursts;
	if (!any_in_bursts) {
		pacer->next_window_ns = 0;
		governor__rest(&session->governor);
	} else if (!pacer->next_window_ns) {
		schedule_window(pacer);
	} else if (work_ns > 0) {
		governor__advance(&session->governor, wall_ns);
	}
}

void pacer__take_leave(struct pacer *pacer, struct tracee *tracee)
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
		pacer->held_back_large |= (*heap)->bursts.held_back.count > 0;
		pacer->starved |=
			isnan((*heap)->totals.bytes) && tracee__link_kind(tracee) == LINK_PERF;
	}
}

void pacer__stand_back(struct pacer *pacer)
{
	pacer__update(pacer);
	for_each_heap(heap, pacer)
		heap__leave_to_bursts(*heap);
}

static void note_broken_budget(const struct pacer *pacer)
{
	struct session *session = pacer->family->session;
	const struct trace_options *options = session->options;
	const struct overhead *overhead = &session->profile->overhead;
	double in_probes = (double)overhead->alloc_probe_ns;
	double in_tracer = (double)(overhead->tracer_ns - overhead->start_ns);
	double allowed = options->budget * credit_base_ns((double)session->profile->duration_ns,
							  untraced_ns(overhead));

	if (!options->budget)
		return;
	if (options->force_method &&
	    in_probes > options->budget * fmax(untraced_ns(overhead),
					       (double)session->profile->duration_ns) &&
	    in_probes > (options->method == METHOD_BURST ? NOTABLE_OVERRUN_NS : 0))
		diagnose_method_broke_budget(about_trace(session->profile),
					     method_name(options->method), options->budget);
	else if (in_probes + in_tracer > allowed * NOTABLE_OVERRUN + ONE_OFF_COSTS_NS)
		diagnose_budget_broken(about_trace(session->profile), options->budget, allowed,
				       in_probes, in_tracer);
}

void pacer__finish(struct pacer *pacer)
{
	struct session *session = pacer->family->session;

	find_unseen_cpu(pacer);
	pay_for_tracer(pacer, INFINITY);
	if (pacer->held_back_large)
		diagnose_large_blocks_unscaled(about_trace(session->profile), LARGE_BLOCK);
	if (pacer->starved)
		diagnose_bursts_too_slow(about_trace(session->profile));
	note_broken_budget(pacer);
}

bool pacer__window_is_due(const struct pacer *pacer)
{
	return pacer->next_window_ns && now_ns() >= pacer->next_window_ns;
}

void pacer__start_window(struct pacer *pacer)
{
	const struct session *session = pacer->family->session;
	struct heap *chosen = NULL;
	double most_urgent = 0;

	if (!pacer__window_is_due(pacer))
		return;
	schedule_window(pacer);
	if (pacer->bursting || !governor__allows_window(&session->governor))
		return;
	for_each_heap(heap, pacer) {
		if (!(*heap)->probes.tracee->ended && heap__urgency(*heap) > most_urgent) {
			chosen = *heap;
			most_urgent = heap__urgency(chosen);
		}
	}
	if (chosen && !session__is_congested(session, tracee__link_kind(chosen->probes.tracee))) {
		heap__start_window(chosen);
		pacer->bursting = chosen;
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
	heap__end_window(pacer->bursting);
	pacer->bursting = NULL;
}
