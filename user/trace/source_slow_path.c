/*
 * Probes on the paths that a collected runtime takes once in so many bytes. They give the stacks,
 * and the runtime's own counter gives the total, where it has one.
 */
#include <math.h>

#include "trace/collector.h"
#include "trace/heap.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Hits are far apart, so a window stays open for about so many, within a limit. */
#define HITS_PER_WINDOW 48
#define MAX_WINDOW_NS (3.0 * NS_PER_MS)
/* Where traps take less of the time than this, their calibrated cost is near enough. */
#define ECHO_WORTHY_SHARE 0.3

static bool serves(const struct instance *instance)
{
	return instance->plan->runtime->kind == RUNTIME_COLLECTOR;
}

static void observe(struct heap *heap, struct tally counted)
{
	const struct probes *probes = &heap->probes;
	struct observations *seen = &heap->seen;
	double hits = (double)probes->collected.traps;

	observations__note_rate(seen, counted.bytes, 0, probes->tracee->work_ns);
	if (heap != probes->instance->direct)
		seen->stride = seen->counted.bytes / fmax(hits, 1);
	/* One that has come back was off only for a clump. */
	seen->gap_is_typical = heap->duty.now == DUTY_ALWAYS;
	/* So that it can come back even if no window is granted. */
	if (heap->duty.now == DUTY_ALWAYS && !heap->bursts.started)
		heap->bursts.call_rate = hits / fmax(seen->spans.on.work_ns, 1);
}

static struct window_plan plan_window(const struct bursts *bursts)
{
	return (struct window_plan){
		.length_ns =
			fmin(fmax(HITS_PER_WINDOW / bursts->call_rate, WINDOW_NS), MAX_WINDOW_NS),
		.has_echo = bursts->call_rate * bursts->seen->bursts.trap_ns > ECHO_WORTHY_SHARE,
		.max_interval = MAX_INTERVAL,
	};
}

static void add_reported(struct counter_reading *reading, const struct channel *channel)
{
	if (READ_ONCE(channel->knows_allocated))
		reading->reported =
			fmax(reading->reported, 0) + (double)READ_ONCE(channel->allocated);
}

static void add_seen(struct counter_reading *reading, const struct heap *part)
{
	const struct probes *probes = &part->probes;

	reading->seen.counted += part->seen.counted.bytes;
	if (part->seen.bursts.windows)
		reading->seen.estimated += totals__of_gap(&part->seen).bytes[BOUND_LIKELY];
	reading->counted_since +=
		(double)(READ_ONCE(probes->channel->bytes) - probes->collected.bytes);
}

static void read_counter(struct instance *instance)
{
	struct counter_reading reading = instance__poll(instance);

	if (instance->collector)
		add_reported(&reading, instance->collector->probes.channel);
	add_reported(&reading, instance->heap->probes.channel);
	add_seen(&reading, instance->heap);
	if (instance->direct)
		add_seen(&reading, instance->direct);
	runtime_counter__add(&instance->counter, &reading);
}

static struct heap_totals totals(struct heap *heap)
{
	struct instance *instance = heap->probes.instance;
	struct heap_totals found, of_direct;

	/* The direct part comes second, and shares this reading. */
	if (heap == instance->heap)
		read_counter(instance);
	if (!isnan(instance->counter.bytes)) {
		runtime_counter__totals(&instance->counter, &instance->heap->seen,
					instance->direct ? &instance->direct->seen : NULL, &found,
					&of_direct);
		return heap == instance->direct ? of_direct : found;
	}
	found = totals__from_probes(&heap->seen);
	/* With no probe point, or a reader that could make no sense of one, 0 would be a guess. */
	if (!heap->probes.set->probes.count || heap->probes.collected.nonsense)
		found.bytes = found.objects = found.bytes_low = found.bytes_high = NAN;
	return found;
}

const struct source slow_path_source = {
	.method = METHOD_REFILL,
	.method_with_gaps = METHOD_REFILL,
	.is_sparse = true,
	.serves = serves,
	.turn_on = probes__attach,
	.turn_off = probes__detach,
	.totals = totals,
	.observe = observe,
	.plan_window = plan_window,
};
