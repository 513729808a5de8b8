#include "trace/collector.h"

#include <math.h>

#include "budget/sampler.h"
#include "measure/weight.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Of the rate for a heap: pauses have fewer distinct stacks. */
#define SAMPLE_RATE_SHARE 0.4
#define LONG_PAUSE_NS NS_PER_MS
#define MAX_EARLY_STACKS 4096
/* More than can be on their way. */
#define MAX_AWAITED_STACKS 65536
/* How long to wait for the other threads' parts of a pause. */
#define STRAGGLER_NS (100 * NS_PER_MS)

struct awaited_stack {
	uint32_t kind;
	struct pause pause;
};

static double sample_rate(const struct collector *collector)
{
	return probes__sample_rate(&collector->probes) * SAMPLE_RATE_SHARE;
}

struct collector *collector__new(struct instance *instance)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));
	struct probes *probes = &collector->probes;

	if (probes__open(probes, instance, &instance->plan->pauses)) {
		free(collector);
		return NULL;
	}
	sampler__adapt(&probes->channel->sampler, sample_rate(collector));
	if (!probes__attach(probes)) {
		throttling__open(&collector->throttling, &probes->tracee->process);
		return collector;
	}
	collector__free(collector);
	return NULL;
}

void collector__free(struct collector *collector)
{
	probes__close(&collector->probes);
	hashmap__clear(&collector->early_stacks);
	throttling__close(&collector->throttling);
	free(collector);
}

static struct pause_profile *entry_for(struct collector *collector, uint32_t kind)
{
	const struct runtime *runtime = collector->probes.plan->runtime;
	struct pause_profile **entry = &collector->kinds[kind];

	if (!*entry) {
		*entry = profile__pause_kind(collector->probes.session->profile,
					     collector->probes.tracee->profile, runtime->name,
					     runtime->pause_kinds[kind].name);
		(*entry)->is_gc = !runtime->pause_kinds[kind].is_other_stop;
	}
	return *entry;
}

/* Takes over `awaited`, which is NULL for a stack that is not wanted. */
static void add_stack(struct collector *collector, struct awaited_stack *awaited, uint32_t stack)
{
	struct profile *profile = collector->probes.session->profile;

	if (!awaited)
		return;
	awaited->pause.stack = stack;
	profile->lost.samples += stack == STACK_LOST;
	profile__add_pause_stack(profile, entry_for(collector, awaited->kind), &awaited->pause);
	free(awaited);
}

static void give_up_stacks(struct collector *collector)
{
	hashmap_for_each(entry, &collector->awaited_stacks)
		add_stack(collector, entry->pointer, STACK_LOST);
	hashmap__clear(&collector->awaited_stacks);
}

static void await_stack(struct collector *collector, uint64_t key, struct awaited_stack *awaited)
{
	const struct hashmap_entry *early = hashmap__find(&collector->early_stacks, key);

	if (early) {
		add_stack(collector, awaited, (uint32_t)early->value);
		hashmap__remove(&collector->early_stacks, key);
		return;
	}
	if (collector->awaited_stacks.count == MAX_AWAITED_STACKS)
		give_up_stacks(collector);
	hashmap__insert(&collector->awaited_stacks, key)->pointer = awaited;
}

/* The same for a pause and its sample, and never 0. */
static uint64_t stack_key(const struct event_header *header, int tid)
{
	return header->time_ns ^ hash_u64((uint64_t)tid) ?: 1;
}

void collector__on_sample(struct collector *collector, const struct sample_event *sample,
			  uint32_t stack)
{
	uint64_t key = stack_key(&sample->header, sample->tid);
	const struct hashmap_entry *awaited = hashmap__find(&collector->awaited_stacks, key);

	if (awaited) {
		add_stack(collector, awaited->pointer, stack);
		hashmap__remove(&collector->awaited_stacks, key);
		return;
	}
	/* Only those whose pause was lost stay for long. */
	if (collector->early_stacks.count == MAX_EARLY_STACKS)
		hashmap__clear(&collector->early_stacks);
	hashmap__insert(&collector->early_stacks, key)->value = stack;
}

static struct pause_details details_of(const struct collector *collector,
				       const struct pause_event *event)
{
	uint64_t length_ns = event->header.time_ns - event->start_ns;
	bool is_long = length_ns >= LONG_PAUSE_NS;
	bool waited = is_long && (event->cpu_ns == UNKNOWN_CPU_TIME || event->cpu_ns < length_ns);

	return (struct pause_details){
		.cpu_ns =
			is_long && event->cpu_ns != UNKNOWN_CPU_TIME ? (double)event->cpu_ns : NAN,
		.throttled_ns =
			waited ? throttling__since(&collector->throttling, event->start_ns) : NAN,
		.stop_ns = event->known & FOUND_STOP ? (double)event->stop_ns : NAN,
		.copied_bytes = event->known & FOUND_COPIED ? (double)event->copied : NAN,
		.live_bytes = event->known & FOUND_LIVE ? (double)event->live : NAN,
		.collected_objects =
			event->known & FOUND_COLLECTED ? (double)event->collected : NAN,
	};
}

/* It does not wait for its stack, which has the key; or 0 if it has none. */
static void record(struct collector *collector, uint32_t kind, const struct pause *pause,
		   uint64_t key)
{
	struct process_profile *process = collector->probes.tracee->profile;
	struct session *session = collector->probes.session;
	struct pause_profile *entry = entry_for(collector, kind);

	collector->probes.tracee->has_results = true;

	profile__add_pause(session->profile, process, entry, pause);
	WRITE_ONCE(collector->probes.channel->stack_above_ns,
		   process_profile__longest_floor(process));
	if (session->options->on_pause)
		session->options->on_pause(session->options->context, session->profile,
					   &(struct pause_report){ process, entry, pause });
	if (key) {
		struct awaited_stack *awaited = xmalloc(sizeof(*awaited));

		*awaited = (struct awaited_stack){ kind, *pause };
		awaited->pause.details = NULL;
		await_stack(collector, key, awaited);
	}
}

static void record_shared(struct collector *collector, uint32_t kind)
{
	struct shared_pause *shared = &collector->shared[kind];

	if (shared->is_pending)
		record(collector, kind, &shared->pause, shared->stack_key);
	shared->is_pending = false;
}

/* One more thread's part in a pause of them all. */
static void widen(struct collector *collector, struct shared_pause *shared,
		  const struct pause *part, uint64_t key)
{
	struct pause *whole = &shared->pause;
	uint64_t inner_ns = whole->end_ns - whole->start_ns - whole->own_ns;

	whole->start_ns = MIN(whole->start_ns, part->start_ns);
	whole->end_ns = MAX(whole->end_ns, part->end_ns);
	whole->own_ns = whole->end_ns - whole->start_ns - inner_ns;
	shared->details.copied_bytes += part->details->copied_bytes;
	shared->details.collected_objects += part->details->collected_objects;
	if (!isnan(part->details->live_bytes))
		shared->details.live_bytes = part->details->live_bytes;
	/* Taking any thread's sample would raise the pause's chance of one beyond its weight. */
	if (shared->is_pending && !shared->stack_key && part->stands_for == 1) {
		shared->stack_key = key;
		whole->stands_for = 1;
	} else if (key) {
		await_stack(collector, key, NULL);
	}
}

void collector__on_pause(struct collector *collector, const struct pause_event *event)
{
	struct shared_pause *shared = &collector->shared[event->kind];
	struct pause_details details = details_of(collector, event);
	uint64_t key = event->interval_ns ? stack_key(&event->header, event->tid) : 0;
	struct pause pause = {
		.details = &details,
		.start_ns = event->start_ns,
		.end_ns = event->header.time_ns,
		.own_ns = event->header.time_ns - event->start_ns - event->inner_ns,
		.tid = event->tid,
	};

	collector->probes.channel->pauses_read++;
	if (key)
		pause.stands_for = sample_multiplicity(pause.own_ns, event->interval_ns);
	if (!collector->probes.plan->runtime->pause_kinds[event->kind].on_every_thread) {
		record(collector, event->kind, &pause, key);
	} else if (pause.start_ns < shared->pause.end_ns) {
		widen(collector, shared, &pause, key);
	} else {
		record_shared(collector, event->kind);
		*shared = (struct shared_pause){ pause, details, key, true };
		shared->pause.details = &shared->details;
	}
}

void collector__update(struct collector *collector, uint64_t wall_ns)
{
	struct probes *probes = &collector->probes;

	for (uint32_t kind = 0; kind < MAX_PAUSE_KINDS; kind++) {
		if (probes->tracee->drained ||
		    collector->shared[kind].pause.end_ns + STRAGGLER_NS < now_ns())
			record_shared(collector, kind);
		if (collector->kinds[kind] && READ_ONCE(probes->channel->knows_copied[kind]))
			collector->kinds[kind]->copied_bytes =
				(double)READ_ONCE(probes->channel->copied[kind]);
	}
	if (probes->tracee->drained) {
		probes->session->profile->lost.pauses += probes__take(probes, doubtful_pauses);
		give_up_stacks(collector);
	}
	probes->tracee->profile->throttled_ns = throttling__poll(&collector->throttling);
	probes->session->profile->overhead.pause_probe_ns += (uint64_t)probes__collect(probes);
	sampler__steer(&probes->channel->sampler, sample_rate(collector), wall_ns);
}
