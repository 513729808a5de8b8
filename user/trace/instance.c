#include "trace/instance.h"

#include <math.h>

#include "gctrace/sampler_library.h"
#include "trace/collector.h"
#include "trace/faults.h"
#include "trace/heap.h"
#include "trace/tracee.h"

static double uncollected_bytes(const struct heap *heap)
{
	if (!heap)
		return 0;
	return (double)(READ_ONCE(heap->probes.channel->bytes) - heap->probes.collected.bytes);
}

/* The process ran on after `seen` was taken, and a counter that is read later includes that. */
static struct seen_bytes seen_by_now(const struct instance *instance, struct seen_bytes seen)
{
	seen.counted += uncollected_bytes(instance->heap) + uncollected_bytes(instance->direct);
	return seen;
}

static bool poll_counter(struct instance *instance, struct seen_bytes seen)
{
	const struct runtime *runtime = instance->plan->runtime;
	uint64_t bytes, lag = 0;

	if (runtime->read_lag)
		lag = runtime->read_lag(&instance->process);
	if (!runtime->read_allocated || !runtime->read_allocated(&instance->process, &bytes) ||
	    bytes < instance->last_poll)
		return false;
	/*
	 * In a runtime that was there before us, what came before the counter could first be read
	 * is known from the probes alone.
	 */
	if (instance->was_polled)
		instance->last_step = bytes - instance->last_poll;
	else if (!instance->loaded_ns)
		instance->first_poll =
			bytes - MIN((uint64_t)(seen.counted + seen.estimated), bytes);
	if (!instance->was_polled && !instance->loaded_ns)
		instance->first_lag = lag;
	instance->last_lag = lag;
	instance->was_polled = true;
	instance->last_poll = bytes;
	instance->seen_at_last_poll = seen_by_now(instance, seen);
	return true;
}

static uint64_t time_of_loading(const struct tracee *tracee, const struct elf_file *file)
{
	uint64_t first_ns = UINT64_MAX;

	vec_for_each(mapping, &tracee->space.mappings) {
		if (mapping->file == file)
			first_ns = MIN(first_ns, mapping->since_ns);
	}
	return first_ns >= tracee->since_ns && first_ns != UINT64_MAX ? first_ns : 0;
}

struct instance *instance__new(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			       const struct runtime_plan *plan)
{
	struct instance *instance = xmalloc(sizeof(*instance));

	*instance = (struct instance){
		.tracee = tracee,
		.plan = plan,
		.loaded_ns = time_of_loading(tracee, file),
		.process = {
			.process = &tracee->process,
			.space = &tracee->space,
			.file = elf_file__get(file),
			.bias = bias,
			.facts = &plan->facts,
		},
	};
	if (plan->runtime->open)
		plan->runtime->open(&instance->process);
	poll_counter(instance, (struct seen_bytes){ 0 });
	return instance;
}

static bool wants_samplers(const struct trace_options *options)
{
	return options->force_method ? options->method > METHOD_BURST : options->budget > 0;
}

static const struct runtime_plan *adopt(struct instance *instance, struct runtime_plan *fitted)
{
	if (fitted)
		instance->plan = instance->fitted = fitted;
	return instance->plan;
}

static struct instance *claim_sampler(struct instance *allocator)
{
	struct session *session = allocator->tracee->session;
	const struct runtime *runtime = allocator->plan->runtime;

	if (runtime->refills || runtime->samples_for || runtime->user_sites)
		return NULL;
	allocator->could_be_wrapped = could_be_wrapped(&allocator->process);
	vec_for_each(other, &allocator->tracee->instances) {
		struct instance *sampler = *other;

		if (!sampler->plan->runtime->samples_for || sampler->is_claimed ||
		    !sampler->plan->runtime->samples_for(&sampler->process, &allocator->process))
			continue;
		sampler->is_claimed = true;
		if (!wants_samplers(session->options))
			return NULL;
		if (goes_round_wrapper(&sampler->process, &allocator->process))
			session__note(
				session,
				"The program also calls %s by names of its own, and the sampler library sees none of those calls; --method every-call does.",
				runtime->name);
		if (session->options->interval && !session->options->expects_sampler)
			session__note(
				session,
				"--interval has no effect on a process that samples for itself. The sampler library takes it from " SAMPLER_INTERVAL_VARIABLE
				" when the process starts.");
		adopt(sampler,
		      plan__fit_sampler(sampler->plan, &sampler->process, &allocator->process));
		return sampler;
	}
	return NULL;
}

static bool has_own_heap(const struct instance *instance)
{
	const struct runtime_plan *plan = instance->plan;

	return (plan->allocs.probes.count || plan->facts.counts_bytes) && !plan->facts.is_wrapper &&
	       !instance->is_claimed;
}

static void start_heap(struct instance *instance, struct instance *source)
{
	instance->heap = heap__new(instance, source, &source->plan->allocs);
	instance->has_failed |= !instance->heap;
	if (instance->heap && source->plan->direct.probes.count)
		instance->direct = heap__new(instance, source, &source->plan->direct);
}

/* The instance that this is only a copy of, started; or NULL. */
static struct instance *join_original(struct instance *copy)
{
	const struct runtime *runtime = copy->plan->runtime;

	vec_for_each(other, &copy->tracee->instances) {
		if (!runtime->join || (*other)->plan->runtime != runtime ||
		    !runtime->join(&copy->process, &(*other)->process))
			continue;
		if (!(*other)->is_started)
			instance__start(*other);
		return *other;
	}
	return NULL;
}

static void lend_set(struct instance *copy, struct probes *probes, const struct probe_set *set)
{
	copy->has_failed |= probes__add_copy(probes, (struct probe_copy){ copy, set }) != 0;
}

/* A pause may begin in one copy and end in another, so they share its channel too. */
static void lend_sites(struct instance *copy, struct instance *original)
{
	if (original->collector)
		lend_set(copy, &original->collector->probes, &copy->plan->pauses);
	if (original->heap)
		lend_set(copy, &original->heap->probes, &copy->plan->allocs);
	if (original->direct)
		lend_set(copy, &original->direct->probes, &copy->plan->direct);
}

void instance__start(struct instance *instance)
{
	struct tracee *tracee = instance->tracee;
	struct session *session = tracee->session;
	const struct runtime_plan *plan =
		adopt(instance, plan__fit(instance->plan, &instance->process,
					  wants_samplers(session->options)));
	struct instance *original = join_original(instance);

	instance->is_started = true;
	if (!plan->facts.is_wrapper && !instance->is_claimed && !original)
		profile__add_runtime(session->profile, tracee->profile, plan->runtime->name,
				     plan->facts.version[0] ? plan->facts.version : NULL);
	if (plan->facts.problem[0])
		session__note(session, "%s", plan->facts.problem);
	if (original) {
		lend_sites(instance, original);
		return;
	}
	if (plan->pauses.probes.count && !session->options->skip_pauses) {
		session->has_met_collector = true;
		instance->collector = collector__new(instance);
		instance->has_failed = !instance->collector;
	}
	if (has_own_heap(instance) && !session->options->skip_allocs)
		start_heap(instance, claim_sampler(instance) ?: instance);
	if (instance->collector)
		vec_push(&tracee->collectors, instance->collector);
	if (instance->heap)
		vec_push(&tracee->heaps, instance->heap);
	if (instance->direct)
		vec_push(&tracee->heaps, instance->direct);
}

/* Those that consult its reader: its own, and if it is the process's language, those of malloc. */
static void follow_move(const struct instance *moved, struct probes *probes)
{
	bool has_own_reader = probes->plan && probes->plan->runtime->reader;

	if (probes->instance == moved)
		probes__locate_code(probes);
	if (has_own_reader ? probes->instance != moved : probes->tracee->speaker != moved)
		return;
	WRITE_ONCE(probes->channel->reader, 0);
	probes__choose_reader(probes);
}

/* The runtime has started afresh, and all that was known of its memory is void. */
void instance__move(struct instance *instance, uint64_t bias, uint64_t time_ns)
{
	const struct runtime *runtime = instance->plan->runtime;
	struct runtime_process *process = &instance->process;
	struct tracee *tracee = instance->tracee;

	if (runtime->close)
		runtime->close(process);
	process->bias = bias;
	process->state = NULL;
	memset(process->reader_state, 0, sizeof(process->reader_state));
	if (runtime->open)
		runtime->open(process);
	instance->mapped_ns = instance->loaded_ns = time_ns;
	instance->earlier_bytes = instance->last_count;
	instance->first_poll = instance->last_poll = 0;
	vec_for_each(heap, &tracee->heaps)
		follow_move(instance, &(*heap)->probes);
	vec_for_each(collector, &tracee->collectors)
		follow_move(instance, &(*collector)->probes);
	if (tracee->faults)
		follow_move(instance, &tracee->faults->probes);
}

void instance__free(struct instance *instance)
{
	if (instance->heap)
		heap__free(instance->heap);
	if (instance->direct)
		heap__free(instance->direct);
	if (instance->collector)
		collector__free(instance->collector);
	if (instance->plan->runtime->close)
		instance->plan->runtime->close(&instance->process);
	fitted_plan__free(instance->fitted);
	elf_file__put(instance->process.file);
	free(instance);
}

static void add_reported(const struct probes *probes, double *bytes)
{
	if (READ_ONCE(probes->channel->knows_allocated))
		*bytes = fmax(*bytes, 0) + (double)READ_ONCE(probes->channel->allocated);
}

/* A process that has ended cannot be polled. Only what was counted is added to its last figure. */
static double add_tail(struct instance *instance, double polled, struct seen_bytes seen)
{
	double counted = fmax(seen.counted - instance->seen_at_last_poll.counted, 0);
	double estimated = seen.estimated - instance->seen_at_last_poll.estimated;

	instance->likely_most = polled + fmax(counted + estimated, (double)instance->last_step);
	/* A hit may stand for bytes from before the poll, so a last report is the surer figure. */
	instance->has_tail =
		!instance->plan->runtime->collects_at_exit || instance->last_report < polled;
	if (!instance->has_tail)
		instance->last_lag = 0;
	if (instance->plan->runtime->collects_at_exit && instance->last_report > polled)
		counted = 0;
	/* Either may be the more recent. */
	return fmax(polled + counted,
		    instance->last_report +
			    fmax(seen.counted - instance->counted_at_last_report, 0));
}

double instance__count_bytes(struct instance *instance, struct seen_bytes seen)
{
	bool is_current = poll_counter(instance, seen);
	double polled =
		instance->earlier_bytes + (double)(instance->last_poll - instance->first_poll);
	double reported = NAN;

	if (instance->collector)
		add_reported(&instance->collector->probes, &reported);
	add_reported(&instance->heap->probes, &reported);
	if (!instance->was_polled)
		return reported;
	if (is_current || reported > instance->last_report) {
		instance->last_report = fmax(reported, 0);
		instance->counted_at_last_report = seen_by_now(instance, seen).counted;
	}
	instance->likely_most = 0;
	instance->has_tail = false;
	instance->last_count =
		is_current ? fmax(reported, polled) : add_tail(instance, polled, seen);
	return instance->last_count;
}
