#include "trace/instance.h"

#include "trace/collector.h"
#include "trace/faults.h"
#include "trace/heap.h"
#include "trace/tracee.h"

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
	struct counter_reading first;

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
			.own_facts = plan->own_facts,
		},
	};
	runtime_process__open(&instance->process, instance->plan->runtime);
	instance->counter.starts_at_zero = instance->loaded_ns;
	instance->counter.is_reported_at_end = plan->runtime->collects_at_exit;
	first = instance__poll(instance);
	runtime_counter__add(&instance->counter, &first);
	return instance;
}

static bool wants_samplers(const struct trace_options *options)
{
	return options->force_method ? !method_traits[options->method].probes_entries
				     : options->budget > 0;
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

	if (runtime->kind != RUNTIME_ALLOCATOR)
		return NULL;
	allocator->could_be_wrapped = could_be_wrapped(&allocator->process);
	vec_for_each(other, &allocator->tracee->instances) {
		struct instance *sampler = *other;

		if (sampler->plan->runtime->kind != RUNTIME_SAMPLER || sampler->is_claimed ||
		    !sampler->plan->runtime->samples_for(&sampler->process, &allocator->process))
			continue;
		sampler->is_claimed = true;
		if (!wants_samplers(session->options))
			return NULL;
		if (goes_round_wrapper(&sampler->process, &allocator->process))
			diagnose_sampler_misses_calls(instance__about(allocator));
		if (session->options->interval && !session->options->expects_sampler)
			diagnose_interval_ignored(tracee__about(allocator->tracee));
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

static struct heap *add_heap(struct instance *instance, struct instance *probed,
			     const struct probe_set *set)
{
	struct heap *heap = heap__new(instance, probed, set);

	if (heap) {
		vec_push(&instance->tracee->heaps, heap);
		vec_push(&instance->tracee->probes, &heap->probes);
	}
	return heap;
}

static void start_heap(struct instance *instance, struct instance *probed)
{
	instance->counter.needs_heap_probes = !instance->collector;
	instance->heap = add_heap(instance, probed, &probed->plan->allocs);
	instance->has_failed |= !instance->heap;
	if (instance->heap && probed->plan->direct.probes.count)
		instance->direct = add_heap(instance, probed, &probed->plan->direct);
}

static void start_collector(struct instance *instance)
{
	instance->tracee->session->has_met_collector = true;
	instance->collector = collector__new(instance);
	instance->has_failed = !instance->collector;
	if (instance->collector) {
		vec_push(&instance->tracee->collectors, instance->collector);
		vec_push(&instance->tracee->probes, &instance->collector->probes);
	}
}

/* The instance that this is only a copy of, started; or NULL. */
static struct instance *join_original(struct instance *copy)
{
	const struct runtime *runtime = copy->plan->runtime;

	vec_for_each(other, &copy->tracee->instances) {
		if (!runtime->is_copy_of || (*other)->plan->runtime != runtime ||
		    !runtime->is_copy_of(&copy->process, &(*other)->process))
			continue;
		if (!(*other)->is_started)
			instance__start(*other);
		return *other;
	}
	return NULL;
}

/* A pause may begin in one copy and end in another, so they share its channel too. */
static void share_channels(struct instance *copy, struct instance *original)
{
	if (original->collector)
		probes__add_copy(&original->collector->probes, copy, &copy->plan->pauses);
	if (original->heap)
		probes__add_copy(&original->heap->probes, copy, &copy->plan->allocs);
	if (original->direct)
		probes__add_copy(&original->direct->probes, copy, &copy->plan->direct);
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
		diagnose_runtime_limits(instance__about(instance), plan->facts.problem);
	if (original) {
		share_channels(instance, original);
		return;
	}
	if (plan->pauses.probes.count && !session->options->skip_pauses)
		start_collector(instance);
	if (has_own_heap(instance) && !session->options->skip_allocs)
		start_heap(instance, claim_sampler(instance) ?: instance);
}

/* Those that consult its reader: its own, and if it is the process's language, those of malloc. */
static void follow_move(const struct instance *moved, struct probes *probes)
{
	bool has_own_reader = probes->plan && probes->plan->runtime->reader;

	if (probes->instance == moved)
		probes__locate_code(probes);
	if (has_own_reader ? probes->instance != moved : probes->tracee->language != moved)
		return;
	WRITE_ONCE(probes->channel->reader, 0);
	probes__choose_reader(probes);
}

/* The runtime has started afresh, and all that was known of its memory is void. */
void instance__move(struct instance *instance, uint64_t bias, uint64_t time_ns)
{
	struct tracee *tracee = instance->tracee;

	runtime_process__close(&instance->process);
	instance->process.bias = bias;
	runtime_process__open(&instance->process, instance->plan->runtime);
	instance->mapped_ns = instance->loaded_ns = time_ns;
	runtime_counter__restart(&instance->counter);
	vec_for_each(probes, &tracee->probes)
		follow_move(instance, *probes);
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
	runtime_process__close(&instance->process);
	fitted_plan__free(instance->fitted);
	elf_file__put(instance->process.file);
	free(instance);
}
