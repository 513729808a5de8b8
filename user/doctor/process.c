#include <errno.h>
#include <stdio.h>

#include "census/subject.h"
#include "doctor/doctor.h"
#include "doctor/lines.h"
#include "inject/survey.h"

#define MAX_FILES_NAMED 5

struct target {
	struct process process;
	struct elf_cache *files;
	struct address_space space;
	VEC(const struct mapping *) code; /* one for each file */
};

struct file_list {
	char names[512];
	size_t count;
};

static void list_code(struct target *target)
{
	vec_for_each(mapping, &target->space.mappings) {
		uint64_t bias;

		if (mapping__bias(mapping, &bias) &&
		    (!target->code.count || (*vec_last(&target->code))->file != mapping->file))
			vec_push(&target->code, mapping);
	}
}

static struct runtime_process place(const struct target *target, const struct mapping *mapping,
				    const struct runtime_plan *plan)
{
	struct runtime_process placed = { &target->process, &target->space, mapping->file,
					  .facts = &plan->facts, .own_facts = plan->own_facts };

	mapping__bias(mapping, &placed.bias);
	return placed;
}

static bool has_sampler(const struct target *target, const struct runtime_process *allocator)
{
	vec_for_each(mapping, &target->code) {
		vec_for_each(plan, builtin_plan_for_file((*mapping)->file)) {
			struct runtime_process sampler = place(target, *mapping, plan);

			if (plan->runtime->kind == RUNTIME_SAMPLER &&
			    plan->runtime->samples_for(&sampler, allocator))
				return true;
		}
	}
	return false;
}

static void describe_pauses(const struct runtime_plan *plan)
{
	char kinds[256] = "";

	for (size_t i = 0; i < MAX_PAUSE_KINDS && plan->runtime->pause_kinds[i].name; i++)
		snprintf(kinds + strlen(kinds), sizeof(kinds) - strlen(kinds), "%s%s",
			 i ? ", " : "", plan->runtime->pause_kinds[i].name);
	found_good("  pauses, by %zu probes; its kinds are %s", plan->pauses.probes.count, kinds);
}

static void describe_allocations(const struct target *target, const struct mapping *mapping,
				 const struct runtime_plan *plan)
{
	struct runtime_process allocator = place(target, mapping, plan);
	size_t probes = plan->allocs.probes.count + plan->direct.probes.count;

	if (plan->runtime->kind == RUNTIME_COLLECTOR)
		found_good("  allocations, by %zu probes; method refill", probes);
	else if (plan->runtime->kind == RUNTIME_SAMPLER || has_sampler(target, &allocator))
		found_good("  allocations, which it samples itself; method preload");
	else
		found_good(
			"  allocations, by %zu probes; method every-call, or burst while it is busy",
			probes);
}

/* Returns whether there is anything of it to trace. */
static bool describe_runtime(const struct target *target, const struct mapping *mapping,
			     const struct runtime_plan *plan)
{
	const struct runtime_facts *facts = &plan->facts;

	if (plan->runtime->kind == RUNTIME_UNPORTED)
		found_lack("", "%s", facts->problem);
	if (facts->is_wrapper || plan->runtime->kind == RUNTIME_UNPORTED)
		return false;
	found_good("%s%s%s in %s", plan->runtime->name, *facts->version ? " " : "", facts->version,
		   elf_file__path(mapping->file));
	if (plan->pauses.probes.count)
		describe_pauses(plan);
	if (plan->allocs.probes.count)
		describe_allocations(target, mapping, plan);
	if (*facts->problem)
		found_lack("", "  %s", facts->problem);
	return plan->pauses.probes.count || plan->allocs.probes.count || facts->counts_bytes;
}

static bool describe_runtimes(const struct target *target)
{
	bool any = false;

	/* All first, since one file's malloc may hide another's. */
	vec_for_each(mapping, &target->code)
		builtin_plan_for_file((*mapping)->file);
	vec_for_each(mapping, &target->code) {
		vec_for_each(plan, builtin_plan_for_file((*mapping)->file)) {
			struct runtime_process placed = place(target, *mapping, plan);
			struct runtime_plan *fitted = plan__fit(plan, &placed, true);

			any |= describe_runtime(target, *mapping, fitted ?: plan);
			fitted_plan__free(fitted);
		}
	}
	return any;
}

static void check_census(struct target *target)
{
	struct subject subject;
	struct error error;

	if (!subject__open(&subject, &target->process, target->files, false, &error))
		found_good("a census can be taken of its heap");
	else if (subject.runtime)
		found_lack(error.cure, "no census: %s", error.cause);
	subject__close(&subject);
}

static void check_injection(const struct target *target)
{
	struct error error;
	struct survey survey;

	if (survey__take(&survey, &target->process, &target->space, &error))
		found_lack(error.cure, "%s", error.cause);
	else if (!survey.is_preloaded)
		found_good("--inject can be tried%s",
			   process__has_seccomp(&target->process)
				   ? ", and will first judge its seccomp filter"
				   : "");
}

static void add_file(struct file_list *list, struct elf_file *file)
{
	size_t used = strlen(list->names);

	if (list->count++ < MAX_FILES_NAMED)
		snprintf(list->names + used, sizeof(list->names) - used, "%s%s", used ? ", " : "",
			 lbasename(elf_file__path(file)));
}

static void tell_of(const struct file_list *list, const char *lack, const char *cure)
{
	char more[32] = "";

	if (list->count > MAX_FILES_NAMED)
		snprintf(more, sizeof(more), " and %zu more", list->count - MAX_FILES_NAMED);
	if (list->count)
		found_lack(cure, "%s: %s%s", lack, list->names, more);
}

static void check_stacks(const struct target *target)
{
	struct file_list stripped = { 0 }, lineless = { 0 }, tableless = { 0 };

	vec_for_each(mapping, &target->code) {
		struct elf_file *file = (*mapping)->file;

		/* The vDSO has no path, and no package. */
		if (elf_file__has_part(file, ELF_PART_DEBUG) || *elf_file__path(file) != '/')
			continue;
		if (!elf_file__has_section(file, ".symtab") &&
		    !elf_file__has_part(file, ELF_PART_MINI_DEBUG))
			add_file(&stripped, file);
		else if (!elf_file__has_dwarf(file))
			add_file(&lineless, file);
		if (!elf_file__has_section(file, ".eh_frame") &&
		    !elf_file__has_section(file, ".debug_frame"))
			add_file(&tableless, file);
	}
	tell_of(&stripped, "stripped, so private native functions show as offsets",
		"install their -dbgsym or -dbg packages, or keep the symbols of your own");
	tell_of(&lineless, "no lines for native frames", "compile with -g");
	tell_of(&tableless, "no unwind tables, so native stacks may be cut short",
		"compile with -fasynchronous-unwind-tables");
	if (!stripped.count && !lineless.count && !tableless.count)
		found_good("all its files have symbols and debug information");
}

static int examine(struct target *target, struct error *error)
{
	int pid = target->process.pid;
	bool is_forbidden =
		address_space__read(&target->space, &target->process, target->files) == -EACCES;
	char comm[COMM_SIZE];

	process__read_comm(&target->process, comm);
	found_good("process %d is %s", pid, comm);
	if (is_forbidden)
		found_lack("run gctrace with sudo", "some of its files may not be read");
	list_code(target);
	if (!describe_runtimes(target)) {
		error__set(error, -ENOENT,
			   "process %d has no allocator or garbage collector that gctrace knows",
			   pid);
		return error__cure(
			error, -ENOENT,
			"a static program needs its symbols; --pause and --alloc describe your own, and --faults needs neither");
	}
	check_census(target);
	check_injection(target);
	check_stacks(target);
	return 0;
}

bool examine_process(int pid)
{
	struct target target = { .files = elf_cache__new() };
	struct error error;
	int err = process__open(&target.process, pid);

	err = process__check(&target.process, err, &error) ?: examine(&target, &error);
	if (err)
		found_obstacle(&error);
	vec_free(&target.code);
	address_space__clear(&target.space);
	elf_cache__free(target.files);
	process__close(&target.process);
	return !err;
}
