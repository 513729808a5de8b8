#include "trace/collector.h"

#include "trace/sampler.h"
#include "trace/tracee.h"

/* Of the rate for a heap: pauses have fewer distinct stacks. */
#define SAMPLE_RATE_SHARE 0.4
#define FIRST_INTERVAL_NS 1000
#define MAX_EARLY_STACKS 4096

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

void collector__on_pause(struct collector *collector, const struct pause_event *event)
{
	const struct runtime *runtime = collector->probes.plan->runtime;
	const struct pause_kind *kind = &runtime->pause_kinds[event->kind];
	struct process_profile *process = collector->probes.tracee->profile;
	struct session *session = collector->probes.session;
	struct pause_profile **entry = &collector->kinds[event->kind];
	struct pause pause = {
		.start_ns = event->start_ns,
		.end_ns = event->header.time_ns,
		.own_ns = event->header.time_ns - event->start_ns - event->inner_ns,
		.tid = event->tid,
	};

	take_stack(collector, event, &pause);
	if (kind->on_every_thread && pause.start_ns < collector->last_end_ns[event->kind])
		return;
	collector->last_end_ns[event->kind] = pause.end_ns;
	collector->paused_ns += (double)pause.own_ns;
	collector->probes.tracee->has_results = true;
	if (!*entry)
		*entry = profile__pause_kind(session->profile, process, runtime->name, kind->name);
	profile__add_pause(session->profile, process, *entry, &pause);
	WRITE_ONCE(collector->probes.channel->stack_above_ns,
		   process_profile__longest_floor(process));
	if (session->options->on_pause)
		session->options->on_pause(session->options->context, session->profile,
					   &(struct pause_report){ process, *entry, &pause });
}

void collector__update(struct collector *collector, uint64_t wall_ns)
{
	struct probes *probes = &collector->probes;

	probes->session->profile->overhead.pause_probe_ns += (uint64_t)probes__collect(probes);
	sampler__steer(&probes->channel->sampler, sample_rate(collector), wall_ns,
		       collector->paused_ns);
	collector->paused_ns = 0;
}
