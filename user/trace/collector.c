#include "trace/collector.h"

#include "trace/sampler.h"
#include "trace/tracee.h"
#include "util/clock.h"

/* Of the rate for a heap: pauses have fewer distinct stacks. */
#define SAMPLE_RATE_SHARE 0.4
#define FIRST_INTERVAL_NS 1000
#define MAX_EARLY_STACKS 4096
/* How long to wait for the other threads' parts of a pause. */
#define STRAGGLER_NS (100 * NS_PER_MS)

static double sample_rate(const struct collector *collector)
{
	return governor__sample_rate(&collector->probes.session->governor) * SAMPLE_RATE_SHARE;
}

struct collector *collector__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
				 const struct runtime_plan *plan)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));
	struct probes *probes = &collector->probes;

	if (probes__open(probes, tracee, file, bias, plan, &plan->pauses)) {
		free(collector);
		return NULL;
	}
	sampler__adapt(&probes->channel->sampler, sample_rate(collector));
	probes->channel->sampler.interval = FIRST_INTERVAL_NS;
	if (!probes__attach(probes))
		return collector;
	collector__free(collector);
	return NULL;
}

void collector__free(struct collector *collector)
{
	probes__close(&collector->probes);
	hashmap__clear(&collector->early_stacks);
	free(collector);
}

static uint64_t stack_key(const struct event_header *header, int tid)
{
	return header->time_ns ^ hash_u64((uint64_t)tid);
}

void collector__on_sample(struct collector *collector, const struct sample_event *sample)
{
	/* Only those whose pause was lost stay for long. */
	if (collector->early_stacks.count == MAX_EARLY_STACKS)
		hashmap__clear(&collector->early_stacks);
	hashmap__insert(&collector->early_stacks, stack_key(&sample->header, sample->tid))->value =
		probes__resolve_stack(&collector->probes, sample);
}

bool collector__awaits_stack(const struct collector *collector, const struct pause_event *event)
{
	return event->interval_ns &&
	       !hashmap__find(&collector->early_stacks, stack_key(&event->header, event->tid));
}

static void take_stack(struct collector *collector, const struct pause_event *event,
		       struct pause *pause)
{
	uint64_t key = stack_key(&event->header, event->tid);
	const struct hashmap_entry *early = hashmap__find(&collector->early_stacks, key);

	if (!event->interval_ns)
		return;
	pause->stack = early ? (uint32_t)early->value : STACK_LOST;
	pause->stands_for = sample_multiplicity(pause->own_ns, event->interval_ns);
	collector->probes.session->profile->lost.samples += !early;
	hashmap__remove(&collector->early_stacks, key);
}

static void record(struct collector *collector, uint32_t kind, const struct pause *pause)
{
	const struct runtime *runtime = collector->probes.plan->runtime;
	struct process_profile *process = collector->probes.tracee->profile;
	struct session *session = collector->probes.session;
	struct pause_profile **entry = &collector->kinds[kind];

	collector->paused_ns += (double)pause->own_ns;
	collector->probes.tracee->has_results = true;
	if (!*entry)
		*entry = profile__pause_kind(session->profile, process, runtime->name,
					     runtime->pause_kinds[kind].name);
	profile__add_pause(session->profile, process, *entry, pause);
	WRITE_ONCE(collector->probes.channel->stack_above_ns,
		   process_profile__longest_floor(process));
	if (session->options->on_pause)
		session->options->on_pause(session->options->context, session->profile,
					   &(struct pause_report){ process, *entry, pause });
}

static void record_shared(struct collector *collector, uint32_t kind)
{
	struct shared_pause *shared = &collector->shared[kind];

	if (shared->is_pending)
		record(collector, kind, &shared->pause);
	shared->is_pending = false;
}

/* One more thread's part in a pause of them all. */
static void widen(struct pause *whole, const struct pause *part)
{
	uint64_t inner_ns = whole->end_ns - whole->start_ns - whole->own_ns;

	whole->start_ns = MIN(whole->start_ns, part->start_ns);
	whole->end_ns = MAX(whole->end_ns, part->end_ns);
	whole->own_ns = whole->end_ns - whole->start_ns - inner_ns;
	/* Taking any thread's sample would raise the pause's chance of one beyond its weight. */
	if (!whole->stack && part->stands_for == 1) {
		whole->stack = part->stack;
		whole->stands_for = 1;
	}
}

void collector__on_pause(struct collector *collector, const struct pause_event *event)
{
	struct shared_pause *shared = &collector->shared[event->kind];
	struct pause pause = {
		.start_ns = event->start_ns,
		.end_ns = event->header.time_ns,
		.own_ns = event->header.time_ns - event->start_ns - event->inner_ns,
		.tid = event->tid,
	};

	take_stack(collector, event, &pause);
	if (!collector->probes.plan->runtime->pause_kinds[event->kind].on_every_thread) {
		record(collector, event->kind, &pause);
	} else if (pause.start_ns < shared->pause.end_ns) {
		widen(&shared->pause, &pause);
	} else {
		record_shared(collector, event->kind);
		*shared = (struct shared_pause){ pause, true };
	}
}

void collector__update(struct collector *collector, uint64_t wall_ns)
{
	struct probes *probes = &collector->probes;

	for (uint32_t kind = 0; kind < MAX_PAUSE_KINDS; kind++) {
		if (probes->tracee->drained ||
		    collector->shared[kind].pause.end_ns + STRAGGLER_NS < now_ns())
			record_shared(collector, kind);
	}
	probes->session->profile->overhead.pause_probe_ns += (uint64_t)probes__collect(probes);
	sampler__steer(&probes->channel->sampler, sample_rate(collector), wall_ns,
		       collector->paused_ns);
	collector->paused_ns = 0;
}
