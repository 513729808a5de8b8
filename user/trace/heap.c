#include "trace/heap.h"

#include <math.h>

#include "budget/sampler.h"
#include "measure/weight.h"
#include "profile/sites.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* CPU time for setting a probe and taking it off, and for copying and unwinding a stack. */
#define PROBE_SETUP_NS 60000.0
#define SAMPLE_NS 20000.0

static double sample_rate(const struct heap *heap)
{
	double rate = probes__sample_rate(&heap->probes), largest = 0;

	if (heap->probes.channel->follows_blocks)
		return rate * live_sampling_factor(heap->source->samples_in_target
							   ? heap->seen.spans.on.work_ns
							   : 0);
	if (!heap->probes.session->options->budget)
		return rate;
	vec_for_each(other, &heap->probes.tracee->heaps)
		largest = fmax(largest, (*other)->totals.bytes);
	return rate * minor_heap_sampling_factor(heap->totals.bytes, largest);
}

static enum duty_rule rule_for(const struct heap *heap)
{
	const struct trace_options *options = heap->probes.session->options;

	if (!heap->source->plan_window || !heap->probes.set->probes.count)
		return RULE_ALWAYS;
	if (options->force_method && options->method == METHOD_BURST)
		return RULE_BURSTS;
	/* Naming one source says nothing of a heap that has another. */
	if (options->force_method &&
	    (options->method == METHOD_EVERY_CALL || options->method == heap->source->method))
		return RULE_ALWAYS;
	return options->budget ? RULE_BUDGET : RULE_ALWAYS;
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
	WRITE_ONCE(channel->alarm_set, duty__is_evictable(&heap->duty));
}

bool heap__is_alarmed(const struct heap *heap)
{
	const struct channel *channel = heap->probes.channel;

	return duty__is_evictable(&heap->duty) && !heap->probes.tracee->ended &&
	       READ_ONCE(channel->traps) >= channel->alarm_at;
}

static int enter_always(struct heap *heap)
{
	struct session *session = heap->probes.session;
	struct sampler *sampler = &heap->probes.channel->sampler;
	int err;

	if (session->options->interval)
		sampler__fix(sampler, (double)session->options->interval);
	else
		sampler__adapt(sampler, sample_rate(heap));
	governor__pay_upkeep(&session->governor,
			     PROBE_SETUP_NS * (double)heap->probes.set->probes.count);
	set_alarm(heap);
	err = heap->source->turn_on(&heap->probes);
	spans__switch(&heap->seen.spans, !err, now_ns());
	return err;
}

static int enter_bursts(struct heap *heap)
{
	int err;

	spans__switch(&heap->seen.spans, false, now_ns());
	heap->source->turn_off(&heap->probes);
	err = kernel__follow_scheduler(heap->probes.session->kernel);
	heap__stop_following(heap);
	set_alarm(heap);
	if (heap->duty.rule == RULE_BUDGET)
		heap__recommend_injection(heap);
	if (err)
		probes__note_failure(&heap->probes, err);
	return err;
}

void heap__change_duty(struct heap *heap, enum duty_event event)
{
	struct governor *governor = &heap->probes.session->governor;

	if (!duty__apply(&heap->duty, governor, event))
		return;
	if (event == DUTY_EVICT)
		heap->seen.leaving_rate = heap->seen.last_rate;
	if (heap->duty.now == DUTY_OFF)
		heap->source->turn_off(&heap->probes);
	else if (heap->duty.now == DUTY_ALWAYS ? enter_always(heap) : enter_bursts(heap))
		duty__apply(&heap->duty, governor, DUTY_STOP);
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

struct heap *heap__new(const struct instance *allocator, struct instance *probed,
		       const struct probe_set *set)
{
	struct tracee *tracee = probed->tracee;
	struct session *session = tracee->session;
	struct heap *heap = xcalloc(1, sizeof(*heap));
	enum duty_event first;

	if (probes__open(&heap->probes, probed, set)) {
		free(heap);
		return NULL;
	}
	heap->source = source_for(probed);
	burst_estimate__init(&heap->seen.bursts, (double)session->kernel->control->trap_ns);
	bursts__init(&heap->bursts, &heap->seen);
	heap->profile =
		profile__heap(session->profile, tracee->profile, allocator->plan->runtime->name);
	heap->samples = probed->plan->direct.probes.count ? &heap->totals : heap->profile;
	heap__start_following(heap);
	heap->duty = (struct duty_state){ rule_for(heap), .is_sparse = heap->source->is_sparse };
	first = duty__first(&heap->duty, &session->governor, session->options->selector.all,
			    tracee->born_ns &&
				    workers__backlog(session->workers) >= SWAMPING_BACKLOG);
	heap__change_duty(heap, first);
	if (first == DUTY_ADMIT && heap->duty.now == DUTY_OFF) {
		heap->profile->bytes = heap->profile->objects = NAN;
		probed->unprobed = heap->profile;
		heap__free(heap);
		return NULL;
	}
	spans__init(&heap->seen.spans, heap->duty.now == DUTY_ALWAYS, now_ns());
	note_lateness(heap, allocator);
	return heap;
}

void heap__free(struct heap *heap)
{
	heap__change_duty(heap, DUTY_STOP);
	probes__close(&heap->probes);
	bursts__clear(&heap->bursts);
	blocks__free(heap->blocks);
	profile__clear_allocations(heap->probes.session->profile, &heap->totals);
	site_table__clear(&heap->totals.new_sites);
	free(heap);
}

void heap__on_sample(struct heap *heap, const struct sample_event *sample, uint32_t stack)
{
	struct session *session = heap->probes.session;
	struct weight weight = sample_weight(sample->size, sample->weight, sample->interval);

	heap->probes.tracee->has_results = true;
	if (sample->window) {
		bursts__on_sample(&heap->bursts,
				  &(struct burst_sample){ stack, sample->window, sample->cpu,
							  sample->size >= LARGE_BLOCK, weight });
		return;
	}
	profile__add_allocation(session->profile, heap->samples, stack, weight);
	observations__add_sample(&heap->seen, weight.amount);
	if (heap->duty.rule == RULE_BUDGET)
		bursts__on_counted_sample(&heap->bursts, stack, weight.amount, sample->weight);
	if (heap__is_following(heap, &sample->header))
		blocks__on_sample(heap->blocks, sample, stack, weight);
	if (heap->source->samples_in_target) {
		heap->seen.variance +=
			weight.amount * fmax((double)sample->weight - (double)sample->size, 0);
	} else {
		governor__pay_upkeep(&session->governor, SAMPLE_NS);
		heap->duty.spent_ns += SAMPLE_NS;
	}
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
	if (heap->duty.now != DUTY_ALWAYS && heap->bursts.started)
		governor__pay_bursts(&session->governor, cost);
	else
		governor__pay_counting(&session->governor, cost);
	heap->duty.spent_ns += cost;
}

void heap__update(struct heap *heap, uint64_t wall_ns, double used_ns)
{
	struct probes *probes = &heap->probes;
	struct tracee *tracee = probes->tracee;
	struct observations *seen = &heap->seen;
	struct tally counted = { (double)probes__take(probes, bytes),
				 (double)probes__take(probes, objects) };
	struct weight lost = { .amount = (double)probes__take(probes, lost_bytes),
			       .objects = (double)probes__take(probes, lost_objects) };

	tracee->has_results |= counted.objects > 0;
	if (lost.objects)
		profile__add_allocation(probes->session->profile, heap->samples, STACK_LOST, lost);
	seen->counted.bytes += counted.bytes;
	seen->counted.objects += counted.objects;
	seen->lost_requests += (double)probes__take(probes, lost_requests);
	seen->missed_ns = probes->missed_ns;
	seen->is_blind = probes->is_blind;
	spans__advance(&seen->spans, tracee->ended ? tracee->profile->end_ns : tracee->updated_ns);
	if (!isnan(used_ns))
		spans__add_cpu(&seen->spans, (uint64_t)used_ns, tracee->work_ns);
	if (heap->source->observe)
		heap->source->observe(heap, counted);
	if (heap->duty.now == DUTY_ALWAYS)
		sampler__steer(&probes->channel->sampler, sample_rate(heap), wall_ns);
}

void heap__judge(struct heap *heap, unsigned int spenders)
{
	const struct tracee *tracee = heap->probes.tracee;
	const struct session *session = tracee->session;
	struct duty_stretch stretch = {
		.wall_ns = tracee->stretch_ns,
		.work_ns = tracee->work_ns,
		.idle_ns = tracee->updated_ns - MIN(tracee->active_ns, tracee->updated_ns),
		.spenders = spenders,
		.would_cost_ns = heap->bursts.call_rate * tracee->work_ns *
				 (double)session->kernel->control->trap_ns,
		.follows_blocks = heap->blocks,
		.can_turn_on = heap->duty.now == DUTY_BURSTS && !heap->window &&
			       !probes__are_congested(&heap->probes),
	};
	enum duty_event event;

	if (heap->source->judge)
		heap->source->judge(heap, &stretch);
	event = duty__judge(&heap->duty, &session->governor, &stretch);
	if (event != DUTY_KEEP)
		heap__change_duty(heap, event);
	else if (duty__is_evictable(&heap->duty))
		set_alarm(heap);
}
