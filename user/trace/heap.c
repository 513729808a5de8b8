#include "trace/heap.h"

#include <errno.h>
#include <math.h>

#include "profile/sites.h"
#include "trace/sampler.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* CPU time for setting a probe and taking it off, and for copying and unwinding a stack. */
#define PROBE_SETUP_NS 60000.0
#define SAMPLE_NS 20000.0
/* Back to every-call, once that would have taken under this part of the budget for this long. */
#define QUIET_SHARE 0.5
#define QUIET_NS NS_PER_S
#define EAGER_SAMPLING 8
#define MIN_PROMINENCE 0.2
#define EAGER_NS (10.0 * NS_PER_S)
/* The calls of a stretch are at least this far apart, however much of it traps seem to explain. */
#define MIN_CALL_NS 30.0
/*
 * Each hit goes through the probes of all processes on that instruction, so a host has few seats
 * for malloc heaps on every call. They go to processes that run, but too little for a burst to see.
 */
#define HOST_SEATS 16
#define SEAT_IDLE_NS (60 * NS_PER_S)
#define BUSY_SHARE 0.03
#define REFILL_PRIORITY 4
/* Slow paths favour some sizes of block: the standard error that this gives a stack's bytes. */
#define SLOW_PATH_BIAS 0.06

enum method heap__method(const struct heap *heap)
{
	const struct runtime *runtime = heap->probes.plan->runtime;

	return runtime->samples_for ? METHOD_PRELOAD
	       : runtime->refills   ? METHOD_REFILL
				    : METHOD_EVERY_CALL;
}

/*
 * Beside a collected heap, malloc's is mostly a small part of the picture, and needs fewer
 * stacks.
 */
static double prominence(const struct heap *heap)
{
	double largest = 0;

	vec_for_each(other, &heap->probes.tracee->heaps)
		largest = fmax(largest, (*other)->totals.bytes);
	if (!heap->probes.session->options->budget || !(heap->totals.bytes < largest))
		return 1;
	return fmax(heap->totals.bytes / largest, MIN_PROMINENCE);
}

static double sample_rate(const struct heap *heap)
{
	double rate = probes__sample_rate(&heap->probes);

	double eagerness = EAGER_SAMPLING;

	if (!heap->blocks || heap->gave_up_ns)
		return rate * prominence(heap);
	/* A slow leak needs many samples to show in a short trace. A long one has enough. */
	if (heap__method(heap) == METHOD_PRELOAD)
		eagerness *= fmin(EAGER_NS / fmax(heap->seen.spans.on.work_ns, 1), 1);
	return rate * fmax(eagerness, 1);
}

/* Naming refill or preload says nothing of an allocator that has no such method. */
static bool is_told(const struct heap *heap)
{
	const struct trace_options *options = heap->probes.session->options;

	return options->force_method &&
	       (options->method <= METHOD_BURST || options->method == heap__method(heap));
}

static bool is_free_to_choose(const struct heap *heap)
{
	return !is_told(heap) && heap->probes.session->options->budget && !heap->broken &&
	       heap__method(heap) != METHOD_PRELOAD;
}

static bool needs_seat(const struct heap *heap)
{
	return heap->probes.session->is_host_wide && heap__method(heap) == METHOD_EVERY_CALL &&
	       is_free_to_choose(heap);
}

static void take_seat(struct heap *heap, bool takes)
{
	heap->probes.session->seated += takes - heap->is_seated;
	heap->is_seated = takes;
}

static bool starts_in_bursts(const struct heap *heap)
{
	const struct session *session = heap->probes.session;

	if (!heap->probes.set->probes.count || heap__method(heap) == METHOD_PRELOAD)
		return false;
	if (is_told(heap))
		return session->options->method == METHOD_BURST;
	if (needs_seat(heap) && (session->options->selector.all || session->seated >= HOST_SEATS))
		return true;
	/* Slow paths mostly fit in what is left, and are judged soon enough if not. */
	return heap__method(heap) != METHOD_REFILL && !tracee__is_affordable(heap->probes.tracee);
}

static void set_alarm(struct heap *heap)
{
	const struct session *session = heap->probes.session;
	struct channel *channel = heap->probes.channel;
	double trap_ns = (double)(channel->stepped_traps * 2 > channel->traps
					  ? session->kernel->control->stepped_trap_ns
					  : session->kernel->control->trap_ns);

	WRITE_ONCE(channel->alarm_at,
		   heap->probes.collected.traps + 1 +
			   (uint64_t)(governor__allowance_ns(&session->governor) / trap_ns));
	WRITE_ONCE(channel->alarm_set, !heap->in_bursts && is_free_to_choose(heap));
}

bool heap__is_alarmed(const struct heap *heap)
{
	const struct channel *channel = heap->probes.channel;

	return heap->probes.attached.count && is_free_to_choose(heap) &&
	       READ_ONCE(channel->traps) >= channel->alarm_at;
}

static int count_every_call(struct heap *heap)
{
	struct session *session = heap->probes.session;
	struct sampler *sampler = &heap->probes.channel->sampler;
	int err;

	if (session->options->interval)
		sampler__fix(sampler, (double)session->options->interval);
	else
		sampler__adapt(sampler, sample_rate(heap));
	heap->in_bursts = false;
	take_seat(heap, needs_seat(heap));
	session->governor.credit_ns -= PROBE_SETUP_NS * (double)heap->probes.set->probes.count;
	set_alarm(heap);
	err = probes__attach(&heap->probes);
	spans__switch(&heap->seen.spans, !err, now_ns());
	return err;
}

static void start_bursts(struct heap *heap)
{
	int err;

	spans__switch(&heap->seen.spans, false, now_ns());
	probes__detach(&heap->probes);
	err = kernel__follow_scheduler(heap->probes.session->kernel);
	heap__stop_following(heap);
	take_seat(heap, false);
	heap->in_bursts = true;
	heap->quiet_ns = 0;
	heap->overrun_ns = 0;
	set_alarm(heap);
	if (!is_told(heap))
		heap__recommend_injection(heap);
	if (err) {
		probes__note_failure(&heap->probes, err);
		heap->broken = true;
	}
}

/* A library that is loaded under our eyes is at work before its probes are on. */
static void note_lateness(struct heap *heap, const struct instance *allocator)
{
	const struct tracee *tracee = allocator->tracee;
	uint64_t now = now_ns();

	if (tracee->born_ns)
		heap->seen.late_ns = now - MAX(tracee->born_ns, allocator->loaded_ns);
	else if (allocator->loaded_ns)
		heap->probes.missed_ns += now - allocator->loaded_ns;
}

struct heap *heap__new(const struct instance *allocator, struct instance *source,
		       const struct probe_set *set)
{
	struct tracee *tracee = source->tracee;
	struct session *session = tracee->session;
	struct heap *heap = xcalloc(1, sizeof(*heap));

	if (probes__open(&heap->probes, source, set)) {
		free(heap);
		return NULL;
	}
	burst_estimate__init(&heap->seen.bursts, (double)session->kernel->control->trap_ns);
	bursts__init(&heap->bursts, &heap->seen);
	heap->profile =
		profile__heap(session->profile, tracee->profile, allocator->plan->runtime->name);
	heap->samples = source->plan->direct.probes.count ? &heap->totals : heap->profile;
	heap__start_following(heap);
	if (starts_in_bursts(heap)) {
		start_bursts(heap);
	} else if (count_every_call(heap)) {
		heap->profile->bytes = heap->profile->objects = NAN;
		source->unprobed = heap->profile;
		heap__free(heap);
		return NULL;
	}
	spans__init(&heap->seen.spans, !heap->in_bursts, now_ns());
	note_lateness(heap, allocator);
	return heap;
}

void heap__free(struct heap *heap)
{
	take_seat(heap, false);
	probes__close(&heap->probes);
	bursts__clear(&heap->bursts);
	blocks__free(heap->blocks);
	profile__clear_allocations(heap->probes.session->profile, &heap->totals);
	free(heap);
}

/* More samples do not average it out, so it grows with the square of the stack's bytes. */
static double new_bias_variance(const struct heap *heap, uint32_t stack, double bytes)
{
	const struct weight *before = site_table__find(&heap->samples->sites, stack);

	return SLOW_PATH_BIAS * SLOW_PATH_BIAS * bytes *
	       (bytes + (before ? 2 * before->amount : 0));
}

void heap__on_sample(struct heap *heap, const struct sample_event *sample)
{
	struct session *session = heap->probes.session;
	struct weight weight = sample_weight(sample->size, sample->weight, sample->interval);
	uint32_t stack = STACK_UNSAMPLED;

	if (sample->point != POINT_NO_STACK)
		stack = tracee__resolve_stack(heap->probes.tracee, &heap->probes, sample);
	heap->probes.tracee->has_results = true;
	if (sample->window) {
		bursts__on_sample(&heap->bursts,
				  &(struct burst_sample){ stack, sample->window, sample->cpu,
							  sample->size >= LARGE_BLOCK, weight });
		return;
	}
	if (heap__method(heap) == METHOD_REFILL && sample->weight > sample->size &&
	    !stack_is_unattributed(stack))
		weight.variance += new_bias_variance(heap, stack, weight.amount);
	profile__add_allocation(session->profile, heap->samples, stack, weight);
	observations__add_sample(&heap->seen, weight.amount);
	if (is_free_to_choose(heap))
		bursts__on_counted_sample(&heap->bursts, stack, weight.amount, sample->weight);
	if (heap__method(heap) == METHOD_PRELOAD)
		heap->seen.variance +=
			weight.amount * fmax((double)sample->weight - (double)sample->size, 0);
	if (heap__is_following(heap, &sample->header))
		blocks__on_sample(heap->blocks, sample, stack, weight);
	if (heap__method(heap) == METHOD_PRELOAD)
		return;
	session->governor.credit_ns -= SAMPLE_NS;
	heap->spent_ns += SAMPLE_NS;
}

void heap__on_block(struct heap *heap, const struct block_event *event)
{
	if (heap__is_following(heap, &event->header))
		blocks__on_event(heap->blocks, event);
}

void heap__pay(struct heap *heap)
{
	struct session *session = heap->probes.session;
	double cost = probes__collect(&heap->probes);

	session->profile->overhead.alloc_probe_ns += (uint64_t)cost;
	if (heap->in_bursts && heap->bursts.started)
		governor__pay_bursts(&session->governor, cost);
	else
		governor__pay_counting(&session->governor, cost);
	heap->spent_ns += cost;
}

static void extend_spans(struct heap *heap, double used_ns)
{
	const struct tracee *tracee = heap->probes.tracee;

	heap->seen.missed_ns = heap->probes.missed_ns;
	spans__advance(&heap->seen.spans,
		       tracee->ended ? tracee->profile->end_ns : tracee->updated_ns);
	if (!isnan(used_ns))
		spans__add_cpu(&heap->seen.spans, (uint64_t)used_ns, tracee->work_ns);
}

void heap__update(struct heap *heap, uint64_t wall_ns, double used_ns)
{
	struct probes *probes = &heap->probes;
	struct observations *seen = &heap->seen;
	double bytes = (double)probes__take(probes, bytes);
	double objects = (double)probes__take(probes, objects);
	double calls = heap__method(heap) == METHOD_REFILL ? 0 : objects;
	struct weight lost = { .amount = (double)probes__take(probes, lost_bytes),
			       .objects = (double)probes__take(probes, lost_objects) };

	probes->tracee->has_results |= objects > 0;
	if (lost.objects)
		profile__add_allocation(probes->session->profile, heap->samples, STACK_LOST, lost);
	seen->counted.bytes += bytes;
	seen->counted.objects += objects;
	if (heap__method(heap) == METHOD_REFILL && heap != probes->instance->direct)
		seen->stride = seen->counted.bytes / fmax((double)probes->collected.traps, 1);
	seen->lost_requests += (double)probes__take(probes, lost_requests);
	seen->gap_is_typical = heap__method(heap) == METHOD_REFILL
				       ? !heap->in_bursts
				       : heap->is_seated && !heap->was_evicted;
	extend_spans(heap, used_ns);
	if (!heap->in_bursts) {
		heap->last_rate = bytes / fmax(probes->tracee->work_ns, (calls + 1) * MIN_CALL_NS);
		sampler__steer(&probes->channel->sampler, sample_rate(heap), wall_ns);
	}
	heap__work_out_totals(heap);
}

static bool is_busy(const struct tracee *tracee)
{
	return tracee->work_ns > BUSY_SHARE * (double)tracee->stretch_ns;
}

static bool would_fit(const struct heap *heap, uint64_t wall_ns, double cpu_ns)
{
	const struct session *session = heap->probes.session;
	double would_cost =
		heap->bursts.call_rate * cpu_ns * (double)session->kernel->control->trap_ns;

	/* No burst will ever tell for one that runs so little, so it gets one try. */
	if (needs_seat(heap) && !heap->was_evicted && !is_busy(heap->probes.tracee))
		return true;
	return would_cost <= session->governor.budget * QUIET_SHARE * (double)wall_ns;
}

static void consider_every_call(struct heap *heap, uint64_t wall_ns, double cpu_ns)
{
	const struct session *session = heap->probes.session;

	if (needs_seat(heap) && (cpu_ns <= 0 || session->seated >= HOST_SEATS))
		return;
	if (!would_fit(heap, wall_ns, cpu_ns)) {
		heap->quiet_ns = 0;
		return;
	}
	heap->quiet_ns += wall_ns;
	if (heap->quiet_ns >= QUIET_NS && !heap->window && governor__admits(&session->governor) &&
	    !session__is_congested(session, tracee__link_kind(heap->probes.tracee)) &&
	    count_every_call(heap)) {
		heap->in_bursts = true;
		heap->broken = true;
	}
}

static bool is_too_costly(struct heap *heap, double spent_ns, uint64_t wall_ns,
			  unsigned int spenders)
{
	const struct governor *governor = &heap->probes.session->governor;

	if (heap__method(heap) != METHOD_REFILL)
		return governor__evicts(governor, spent_ns, wall_ns, spenders);
	return governor__evicts_slowly(governor, &heap->overrun_ns, spent_ns, wall_ns, spenders);
}

void heap__judge(struct heap *heap, uint64_t wall_ns, double cpu_ns, unsigned int spenders)
{
	const struct tracee *tracee = heap->probes.tracee;
	const struct session *session = tracee->session;
	double spent_ns = heap->spent_ns;

	heap->spent_ns = 0;
	heap__judge_bypass(heap, wall_ns, spenders);
	if (!is_free_to_choose(heap))
		return;
	if (heap->in_bursts) {
		consider_every_call(heap, wall_ns, cpu_ns);
	} else if (is_too_costly(heap, spent_ns, wall_ns, spenders)) {
		heap->was_evicted = true;
		heap->seen.leaving_rate = heap->last_rate;
		/* So it can come back after a clump, even if no window is granted. */
		if (heap__method(heap) == METHOD_REFILL && !heap->bursts.started)
			heap->bursts.call_rate = (double)heap->probes.collected.traps /
						 fmax(heap->seen.spans.on.work_ns, 1);
		start_bursts(heap);
	} else if (heap->is_seated && !heap->blocks && session->seated >= HOST_SEATS &&
		   tracee->updated_ns > tracee->active_ns + SEAT_IDLE_NS) {
		start_bursts(heap);
	} else {
		set_alarm(heap);
	}
}

void heap__leave_to_bursts(struct heap *heap)
{
	if (heap->probes.attached.count && is_free_to_choose(heap))
		start_bursts(heap);
}

double heap__urgency(const struct heap *heap)
{
	const struct tracee *tracee = heap->probes.tracee;

	if (!heap->in_bursts || heap->broken)
		return 0;
	if (!tracee->session->is_host_wide)
		return bursts__urgency(&heap->bursts);
	return is_busy(tracee) ? bursts__urgency(&heap->bursts) *
					 (heap__method(heap) == METHOD_REFILL ? REFILL_PRIORITY : 1)
			       : 0;
}

void heap__start_window(struct heap *heap)
{
	heap->window = bursts__start(&heap->bursts, &heap->probes);
}

void heap__end_window(struct heap *heap)
{
	int err = heap->window->err;

	if (!err) {
		bursts__settle(&heap->bursts, heap->window, heap->probes.session->profile,
			       heap->samples);
	} else if (err != -ESRCH) {
		probes__note_failure(&heap->probes, err);
		heap->broken = true;
	}
	window__free(heap->window);
	heap->window = NULL;
}
