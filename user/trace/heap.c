#include "trace/heap.h"

#include <errno.h>
#include <math.h>

#include "trace/sampler.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* CPU time for setting a probe and taking it off, and for copying and unwinding a stack. */
#define PROBE_SETUP_NS 60000.0
#define SAMPLE_NS 20000.0
/* Back to every-call, once that would have taken under this part of the budget for this long. */
#define QUIET_SHARE 0.5
#define QUIET_NS NS_PER_S
/* How far a refill heap's samples are scaled up to its runtime's own count. */
#define MAX_REFILL_SCALE 1.5
#define UNSAMPLED_SLACK (64 << 20)

static bool refills(const struct heap *heap)
{
	return heap->probes.plan->runtime->refills;
}

/* Naming refill says nothing of an allocator that has no such method. */
static bool is_told(const struct heap *heap)
{
	const struct trace_options *options = heap->probes.session->options;

	return options->force_method && (options->method != METHOD_REFILL || refills(heap));
}

static bool is_free_to_choose(const struct heap *heap)
{
	return !is_told(heap) && heap->probes.session->options->budget && !heap->broken;
}

static bool starts_in_bursts(const struct heap *heap)
{
	if (!heap->probes.set->probes.count)
		return false;
	if (is_told(heap))
		return heap->probes.session->options->method == METHOD_BURST;
	/* Slow paths mostly fit in what is left, and are judged soon enough if not. */
	return !refills(heap) && !tracee__is_affordable(heap->probes.tracee);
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

	if (session->options->interval)
		sampler__fix(sampler, (double)session->options->interval);
	else
		sampler__adapt(sampler, governor__sample_rate(&session->governor));
	heap->in_bursts = false;
	session->governor.credit_ns -= PROBE_SETUP_NS * (double)heap->probes.set->probes.count;
	set_alarm(heap);
	return probes__attach(&heap->probes);
}

static void start_bursts(struct heap *heap)
{
	int err = kernel__follow_scheduler(heap->probes.session->kernel);

	probes__detach(&heap->probes);
	heap->in_bursts = true;
	heap->quiet_ns = 0;
	set_alarm(heap);
	if (err) {
		probes__note_failure(&heap->probes, err);
		heap->broken = true;
	}
}

struct heap *heap__new(struct instance *instance)
{
	const struct runtime_plan *plan = instance->plan;
	struct tracee *tracee = instance->tracee;
	struct session *session = tracee->session;
	struct heap *heap = xcalloc(1, sizeof(*heap));

	if (probes__open(&heap->probes, instance, &plan->allocs)) {
		free(heap);
		return NULL;
	}
	bursts__init(&heap->bursts, session->kernel);
	if (starts_in_bursts(heap)) {
		start_bursts(heap);
	} else if (count_every_call(heap)) {
		heap__free(heap);
		return NULL;
	}
	heap->profile = profile__heap(session->profile, tracee->profile, plan->runtime->name);
	return heap;
}

void heap__free(struct heap *heap)
{
	probes__close(&heap->probes);
	bursts__clear(&heap->bursts);
	free(heap);
}

void heap__on_sample(struct heap *heap, const struct sample_event *sample)
{
	struct session *session = heap->probes.session;
	double hits = sample_multiplicity(sample->weight, sample->interval);
	struct weight weight = { hits * (double)sample->weight,
				 hits * sample_multiplicity(sample->size, sample->weight), 1 };
	uint32_t stack = probes__resolve_stack(&heap->probes, sample);

	heap->probes.tracee->has_results = true;
	if (sample->window) {
		bursts__on_sample(&heap->bursts,
				  &(struct burst_sample){ stack, sample->window, sample->cpu,
							  sample->size >= LARGE_BLOCK, weight });
		return;
	}
	profile__add_allocation(session->profile, heap->profile, stack, weight);
	session->governor.credit_ns -= SAMPLE_NS;
	heap->spent_ns += SAMPLE_NS;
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

static void work_out_totals(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	double counted = (double)heap->probes.collected.bytes;
	struct estimated_totals rest = { .spread = 1 };

	totals->estimated = heap->bursts.cpu_ns > 0 || (heap->in_bursts && !counted);
	totals->method = totals->estimated ? METHOD_BURST : METHOD_EVERY_CALL;
	totals->windows = heap->bursts.estimate.windows;
	if (totals->estimated && !bursts__totals(&heap->bursts, &rest))
		rest.bytes = rest.objects = NAN;
	totals->bytes = counted + rest.bytes;
	totals->objects = (double)heap->probes.collected.objects + rest.objects;
	totals->bytes_low = counted + rest.bytes / rest.spread;
	totals->bytes_high = counted + rest.bytes * rest.spread;
}

/* A slow path that a program never takes must not have its bytes put down to those that it does. */
static void set_aside_unsampled(struct heap *heap, double exact, double seen)
{
	double more = exact - seen * MAX_REFILL_SCALE - UNSAMPLED_SLACK - heap->unsampled_bytes;

	if (more <= 0 || heap->totals.estimated)
		return;
	heap->unsampled_bytes += more;
	profile__add_allocation(heap->probes.session->profile, heap->profile, STACK_UNSAMPLED,
				(struct weight){ .amount = more });
}

static void scale_to_own_counter(struct heap *heap)
{
	struct heap_profile *totals = &heap->totals;
	double counted = (double)heap->probes.collected.bytes;
	double seen = counted + heap->bursts.estimate.bytes + heap->bursts.large.amount;
	double objects = (double)heap->probes.collected.objects + heap->bursts.estimate.objects +
			 heap->bursts.large.objects;
	double exact = instance__count_bytes(heap->probes.instance, seen);

	totals->method = METHOD_REFILL;
	if (isnan(exact) && !heap->probes.set->probes.count)
		totals->bytes = totals->objects = totals->bytes_low = totals->bytes_high = NAN;
	if (isnan(exact))
		return;
	/* A count that is taken at each collection lags behind. */
	if (!heap->probes.instance->was_polled)
		exact = fmax(exact, counted);
	set_aside_unsampled(heap, exact, seen);
	heap->probes.tracee->has_results |= exact > 0;
	totals->bytes = totals->bytes_low = totals->bytes_high = exact;
	totals->objects = seen > 0 ? round(objects * (exact - heap->unsampled_bytes) / seen) : NAN;
}

void heap__update(struct heap *heap, uint64_t wall_ns, double cpu_ns)
{
	struct probes *probes = &heap->probes;
	double bytes = (double)probes__take(probes, bytes);
	struct weight lost = { .amount = (double)probes__take(probes, lost_bytes),
			       .objects = (double)probes__take(probes, lost_objects) };

	probes->tracee->has_results |= probes__take(probes, objects) > 0;
	if (lost.objects)
		profile__add_allocation(probes->session->profile, heap->profile, STACK_LOST, lost);
	if (heap->in_bursts)
		heap->bursts.cpu_ns += cpu_ns;
	else
		sampler__steer(&probes->channel->sampler,
			       governor__sample_rate(&probes->session->governor), wall_ns, bytes);
	work_out_totals(heap);
	if (refills(heap))
		scale_to_own_counter(heap);
}

static void consider_every_call(struct heap *heap, uint64_t wall_ns, double cpu_ns)
{
	const struct session *session = heap->probes.session;
	double would_cost =
		heap->bursts.call_rate * cpu_ns * (double)session->kernel->control->trap_ns;

	if (would_cost > session->governor.budget * QUIET_SHARE * (double)wall_ns) {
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

void heap__judge(struct heap *heap, uint64_t wall_ns, double cpu_ns, unsigned int spenders)
{
	const struct governor *governor = &heap->probes.session->governor;
	double spent_ns = heap->spent_ns;

	heap->spent_ns = 0;
	if (!is_free_to_choose(heap))
		return;
	if (heap->in_bursts)
		consider_every_call(heap, wall_ns, cpu_ns);
	else if (governor__evicts(governor, spent_ns, wall_ns, spenders))
		start_bursts(heap);
	else
		set_alarm(heap);
}

void heap__leave_to_bursts(struct heap *heap)
{
	if (!heap->in_bursts && is_free_to_choose(heap))
		start_bursts(heap);
}

double heap__urgency(const struct heap *heap)
{
	return heap->in_bursts && !heap->broken ? bursts__urgency(&heap->bursts) : 0;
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
			       heap->profile);
	} else if (err != -ESRCH) {
		probes__note_failure(&heap->probes, err);
		heap->broken = true;
	}
	window__free(heap->window);
	heap->window = NULL;
}
