#include "census/subject.h"

#include <errno.h>
#include <stdio.h>

struct survey {
	struct subject *subject;
	struct elf_cache *files;
	const char *other_runtime;
	bool is_forbidden;
};

static void look_at_code(void *context, const struct mapped_code *code)
{
	static const custom_runtimes none;
	struct survey *survey = context;
	struct subject *subject = survey->subject;
	struct runtime_process *instance = &subject->instance;
	struct mapping mapping = { code->start, code->end, code->offset,
				   .file = process__open_code(instance->process, survey->files,
							      code) };

	survey->is_forbidden |= !mapping.file && errno == EACCES;
	if (!mapping.file)
		return;
	if (address_space__add(&subject->space, &mapping) && !subject->runtime) {
		vec_for_each(plan, plan_for_file(mapping.file, &none)) {
			if (plan->runtime->pause_kinds[0].name)
				survey->other_runtime = plan->runtime->name;
			if (!plan->runtime->walker || !mapping__bias(&mapping, &instance->bias))
				continue;
			subject->runtime = plan->runtime;
			instance->file = mapping.file;
			instance->facts = &plan->facts;
		}
	}
	elf_file__put(mapping.file);
}

static int explain_no_walker(const struct survey *survey, struct error *error)
{
	int pid = survey->subject->instance.process->pid;
	char known[128] = "";

	if (survey->is_forbidden) {
		error__set(error, -EACCES, "not allowed to read the files of process %d", pid);
		return error__cure(error, -EACCES, "run gctrace with sudo");
	}
	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		if ((*runtime)->walker)
			snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s",
				 *known ? ", " : "", (*runtime)->walker->title);
	}
	error__set(error, -ENOTSUP, "process %d has no heap that a census can walk (%s)%s%s", pid,
		   known, survey->other_runtime ? "; its runtime is " : "",
		   survey->other_runtime ?: "");
	return error__cure(
		error, -ENOTSUP,
		"`gctrace -p %d` shows what it allocates, and --live what it keeps of malloc's blocks",
		pid);
}

int subject__open(struct subject *subject, const struct process *process, struct elf_cache *files,
		  bool now, struct error *error)
{
	struct survey survey = { .subject = subject, .files = files };

	*subject = (struct subject){ .instance = { .process = process, .space = &subject->space } };
	process__for_each_code(process, look_at_code, &survey);
	if (!subject->runtime)
		return explain_no_walker(&survey, error);
	subject->state = subject->runtime->walker->prepare(&subject->instance,
							   now ? NULL : &subject->point, error);
	return subject->state ? 0 : -ENOTSUP;
}

void subject__close(struct subject *subject)
{
	if (subject->state)
		subject->runtime->walker->release(subject->state);
	vec_free(&subject->point.sites);
	address_space__clear(&subject->space);
}
