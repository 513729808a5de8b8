/* Finds the runtimes in a tracee's code, and starts them in order. */
#include <errno.h>
#include <limits.h>
#include <math.h>

#include "trace/evidence.h"
#include "trace/faults.h"
#include "trace/instance.h"
#include "trace/tracee.h"
#include "util/clock.h"
#include "util/text.h"

/* No runtime gets from its loading to its first collection much sooner. */
#define NOTABLE_LATENESS_NS (5 * NS_PER_MS)

static bool has_own_frames(const struct instance *instance)
{
	const struct language *language = &instance->plan->runtime->language;

	return instance->reader > 0 && (language->walk || language->name_generated);
}

static int request_reader(const struct tracee *tracee, const struct runtime *runtime)
{
	return runtime->reader ? readers__request(tracee->session->kernel->readers, runtime->reader)
			       : 0;
}

static void add_instance(struct tracee *tracee, struct elf_file *file, uint64_t bias,
			 const struct runtime_plan *plan)
{
	struct instance *instance = instance__new(tracee, file, bias, plan);

	instance->mapped_ns = now_ns();
	instance->reader = request_reader(tracee, plan->runtime);
	vec_push(&tracee->instances, instance);
	if (has_own_frames(instance) && !tracee->language) {
		tracee->language = instance;
		vec_for_each(probes, &tracee->probes)
			probes__choose_reader(*probes);
		if (tracee->faults)
			probes__choose_reader(&tracee->faults->probes);
	}
}

/* In the table's order, in which an allocator comes before the one that it hides. Samplers last. */
static int start_rank(const struct instance *instance)
{
	int rank = 0;

	while (builtin_runtimes[rank] && builtin_runtimes[rank] != instance->plan->runtime)
		rank++;
	return instance->plan->runtime->kind == RUNTIME_SAMPLER ? INT_MAX : rank;
}

/* Breakpoints would be copied with its code, and kill it. */
static const char *option_that_moves_code(const struct instance *instance)
{
	const char *option = NULL;

	vec_for_each(other, &instance->tracee->instances) {
		const struct runtime *mover = (*other)->plan->runtime;

		if (!option && mover->option_that_moves_code &&
		    (*other)->process.file == instance->process.file)
			option = mover->option_that_moves_code(&(*other)->process);
	}
	return option;
}

static bool leave_unprobed(struct instance *instance)
{
	const struct runtime *runtime = instance->plan->runtime;
	const char *option = option_that_moves_code(instance);
	struct tracee *tracee = instance->tracee;
	struct session *session = tracee->session;

	if (option)
		diagnose_option_remaps_code(instance__about(instance), option);
	else if (instance->reader < 0)
		diagnose_reader_not_loaded(instance__about(instance), instance->reader);
	else
		return false;
	instance->is_started = instance->has_failed = tracee->has_results = true;
	tracee->profile->has_unseen_pauses |=
		instance->plan->pauses.probes.count && !session->options->skip_pauses;
	profile__add_runtime(session->profile, tracee->profile, runtime->name,
			     instance->plan->facts.version);
	if (!session->options->skip_allocs && runtime->kind != RUNTIME_INTERPRETER) {
		struct heap_profile *heap =
			profile__heap(session->profile, tracee->profile, runtime->name);

		heap->bytes = heap->objects = NAN;
		heap->coverage = 0;
	}
	return true;
}

/* The lateness of a newcomer as a whole is told already. */
static void note_late_collector(const struct instance *instance)
{
	const struct tracee *tracee = instance->tracee;
	uint64_t late_ns = now_ns() - instance->loaded_ns;

	if (instance->collector && instance->loaded_ns && late_ns > NOTABLE_LATENESS_NS &&
	    (!tracee->born_ns || tracee->was_caught))
		diagnose_collector_late(instance__about(instance), late_ns);
}

static void start_instances(struct tracee *tracee)
{
	for (;;) {
		struct instance *next = NULL;

		vec_for_each(instance, &tracee->instances) {
			if (!(*instance)->is_started &&
			    (!next || start_rank(*instance) < start_rank(next)))
				next = *instance;
		}
		if (!next)
			return;
		if (!leave_unprobed(next))
			instance__start(next);
		note_late_collector(next);
	}
}

static void find_runtimes(struct tracee *tracee, const struct mapping *mapping)
{
	const file_plan *plans = plan_for_file(mapping->file, &tracee->session->options->customs);
	bool is_known = false;
	uint64_t bias;

	if (!plans->count || !mapping__bias(mapping, &bias))
		return;
	vec_for_each(instance, &tracee->instances) {
		if (!elf_file__same_inode((*instance)->process.file, mapping->file))
			continue;
		/* The probes are on the file, so they follow it when it is loaded anew. */
		if (mapping->since_ns > (*instance)->mapped_ns && bias != (*instance)->process.bias)
			instance__move(*instance, bias, mapping->since_ns);
		is_known = true;
	}
	if (is_known)
		return;

	vec_for_each(plan, plans)
		add_instance(tracee, mapping->file, bias, plan);
}

/* In the order of their mapping: an allocator is fitted to the files that came before it. */
static bool is_planned(const struct tracee *tracee, const struct mapping *mapping)
{
	return mapping->file && mapping->since_ns < tracee->read_until_ns &&
	       elf_file__is_settled(mapping->file) && !elf_file__error(mapping->file);
}

/* False while it waits for the files that the first search asked for. */
static bool find_copied_code(struct tracee *tracee)
{
	if (!tracee->evidence) {
		tracee->evidence = xcalloc(1, sizeof(*tracee->evidence));
		evidence__find_copied_code(tracee, true);
	}
	vec_for_each(file, &tracee->awaited) {
		if (!elf_file__is_settled(*file) && !elf_file__has_stalled(*file))
			return false;
	}
	if (tracee->awaited.count)
		evidence__find_copied_code(tracee, false);
	vec_for_each(file, &tracee->awaited)
		elf_file__put(*file);
	vec_free(&tracee->awaited);
	return true;
}

/* Whether the readers of all runtimes in the file are loaded, or have failed. It asks for them. */
static bool has_readers(const struct tracee *tracee, struct elf_file *file)
{
	bool has_all = true;

	vec_for_each(plan, plan_for_file(file, &tracee->session->options->customs))
		has_all &= request_reader(tracee, plan->runtime) != -EINPROGRESS;
	return has_all;
}

/* A runtime would run free while its file is read and then its reader verified. */
static void expect_runtimes(const struct tracee *tracee, const struct elf_file *file)
{
	const char *name = lbasename(elf_file__path(file));

	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		if ((*runtime)->program_name && text_starts_with(name, (*runtime)->program_name))
			request_reader(tracee, *runtime);
	}
}

bool tracee__prepare(struct tracee *tracee)
{
	bool is_ready = tracee__settle_files(tracee) && find_copied_code(tracee);

	/* The verifier need not wait for the other files. */
	vec_for_each(mapping, &tracee->space.mappings) {
		if (mapping->file)
			expect_runtimes(tracee, mapping->file);
		if (is_planned(tracee, mapping))
			has_readers(tracee, mapping->file);
	}
	return is_ready;
}

/* A newcomer is late until the last of the runtimes that it started with has its probes. */
static void note_lateness(struct tracee *tracee, bool awaits_reader)
{
	if (!tracee->born_ns || tracee->was_caught || !tracee__is_probed(tracee))
		return;
	tracee->profile->late_ns = now_ns() - tracee->born_ns;
	tracee->session->profile->lost.late_processes += !tracee->counted_late;
	tracee->counted_late = true;
	tracee->was_caught = !awaits_reader;
}

void tracee__probe(struct tracee *tracee)
{
	bool awaits_reader = false;

	evidence__check_code(tracee, false);
	tracee__settle_files(tracee);
	if (!tracee->has_new_code || tracee->ended || process__has_ended(&tracee->process))
		return;
	if (tracee->session->options->faults && !tracee->faults)
		tracee->faults = faults__new(tracee);
	if (!tracee__prepare(tracee))
		return;
	vec_for_each(mapping, &tracee->space.mappings) {
		if (!is_planned(tracee, mapping))
			continue;
		if (has_readers(tracee, mapping->file))
			find_runtimes(tracee, mapping);
		else
			awaits_reader = true;
	}
	if (tracee->read_until_ns != UINT64_MAX)
		tracee->new_code_ns = tracee->read_until_ns;
	start_instances(tracee);
	tracee__measure_memory(tracee);
	evidence__measure_memory(tracee);
	evidence__check_code(tracee, false);
	tracee->has_new_code = awaits_reader ||
			       (!tracee__is_probed(tracee) && process__has_ended(&tracee->process));
	tracee->session->has_probed |= tracee__is_probed(tracee);
	note_lateness(tracee, awaits_reader);
}
