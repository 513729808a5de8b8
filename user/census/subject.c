#include "census/subject.h"

#include <errno.h>
#include <stdio.h>

/* Returns any collected runtime that it met. */
static const struct runtime *find_runtime(struct subject *subject)
{
	struct runtime_process *instance = &subject->instance;
	const struct runtime *met = NULL;

	vec_for_each(mapping, &subject->space.mappings) {
		vec_for_each(plan, builtin_plan_for_file(mapping->file)) {
			if (plan->runtime->pause_kinds[0].name ||
			    plan->runtime->kind == RUNTIME_UNPORTED)
				met = plan->runtime;
			if (!plan->runtime->walker || !mapping__bias(mapping, &instance->bias))
				continue;
			subject->runtime = plan->runtime;
			instance->file = mapping->file;
			instance->facts = &plan->facts;
			instance->own_facts = plan->own_facts;
			return met;
		}
	}
	return met;
}

static int explain_no_walker(int pid, bool is_forbidden, const struct runtime *other,
			     struct error *error)
{
	char known[128] = "";

	if (is_forbidden) {
		error__set(error, -EACCES, "not allowed to read the files of process %d", pid);
		return error__cure(error, -EACCES, "run gctrace with sudo");
	}
	if (other && other->kind == RUNTIME_UNPORTED) {
		error__set(error, -ENOTSUP,
			   "process %d runs %s, which gctrace does not support on " ARCH_NAME, pid,
			   other->name);
		return error__cure(
			error, -ENOTSUP,
			"on x86-64, `gctrace doctor -p PID` says whether its heap can be walked");
	}
	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		if ((*runtime)->walker)
			snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s",
				 *known ? ", " : "", (*runtime)->walker->title);
	}
	error__set(error, -ENOTSUP, "process %d has no heap that a census can walk (%s)%s%s", pid,
		   known, other ? "; its runtime is " : "", other ? other->name : "");
	return error__cure(
		error, -ENOTSUP,
		"`gctrace -p %d` shows what it allocates, and --live what it keeps of malloc's blocks",
		pid);
}

int subject__open(struct subject *subject, const struct process *process, struct elf_cache *files,
		  bool now, struct error *error)
{
	const struct runtime *met;
	int err;

	*subject = (struct subject){ .instance = { .process = process, .space = &subject->space } };
	err = address_space__read(&subject->space, process, files);
	met = find_runtime(subject);
	if (!subject->runtime)
		return explain_no_walker(process->pid, err == -EACCES, met, error);
	subject->state = subject->runtime->walker->prepare(&subject->instance,
							   now ? NULL : &subject->point, error);
	return subject->state ? 0 : -ENOTSUP;
}

void subject__close(struct subject *subject)
{
	if (subject->state)
		subject->runtime->walker->release(subject->state);
	vec_free(&subject->point.locations);
	address_space__clear(&subject->space);
}
