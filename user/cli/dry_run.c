#include "cli/dry_run.h"

#include <stdio.h>

#include "runtime/plan.h"
#include "trace/discovery.h"
#include "util/text.h"

#define NAME_WIDTH 16
#define HOME_WIDTH 28
#define CLEAN_SIZE 256
#define SHORT_ID_LENGTH 12

struct survey {
	const struct trace_options *options;
	struct elf_cache *files;
	struct process process;
	VEC(const struct runtime *) found;
};

static void print_cell(const char *bytes, size_t width)
{
	char text[CLEAN_SIZE];

	text_clean(text, sizeof(text), bytes);
	printf("%s%*s ", text, (int)(width - MIN(text_width(text), width)), "");
}

static void print_runtime(struct survey *survey, const struct runtime_plan *plan)
{
	char version[CLEAN_SIZE];

	vec_for_each(known, &survey->found) {
		if (*known == plan->runtime)
			return;
	}
	text_clean(version, sizeof(version), plan->facts.version);
	printf("%s%s%s%s%s", survey->found.count ? ", " : "", plan->runtime->name,
	       *version ? " " : "", version,
	       plan->runtime->kind == RUNTIME_UNPORTED ? " (not on " ARCH_NAME ")"
	       : plan->facts.problem[0]		       ? " (in part)"
						       : "");
	vec_push(&survey->found, plan->runtime);
}

static void look_at_code(void *context, const struct mapped_code *code)
{
	struct survey *survey = context;
	struct elf_file *file = process__open_code(&survey->process, survey->files, code);

	if (!file)
		return;
	vec_for_each(plan, plan_for_file(file, &survey->options->customs))
		print_runtime(survey, plan);
	elf_file__put(file);
}

static void print_process(struct survey *survey)
{
	struct placement placement;
	char comm[COMM_SIZE];

	process__read_comm(&survey->process, comm);
	placement__read(&placement, survey->process.tid);
	placement.container_id[SHORT_ID_LENGTH] = '\0';
	printf("%8d ", survey->process.pid);
	print_cell(comm, NAME_WIDTH);
	print_cell(*placement.container	     ? placement.container
		   : *placement.container_id ? placement.container_id
		   : *placement.unit	     ? placement.unit
					     : placement.cgroup,
		   HOME_WIDTH);
	survey->found.count = 0;
	process__for_each_code(&survey->process, look_at_code, survey);
	puts(survey->found.count ? "" : "nothing that gctrace knows");
}

static void print_omitted(const struct discovery *discovery)
{
	uint64_t counts[OMISSION_COUNT] = { 0 };

	discovery__count_omissions(discovery, counts);
	for (int omission = 0; omission < OMISSION_COUNT; omission++) {
		if (counts[omission])
			say("%llu more: %s%s", (unsigned long long)counts[omission],
			    omission_reason(omission),
			    omission == OMITTED_FORBIDDEN ? "; run gctrace with sudo" : "");
	}
}

int dry_run(const struct trace_options *options)
{
	struct survey survey = { .options = options, .files = elf_cache__new() };
	const struct hashmap none = { 0 };
	struct discovery discovery;
	uint64_t born_ns;
	bool any = false;
	int err;

	discovery__init(&discovery, &options->selector);
	discovery__scan(&discovery);
	printf("%8s %-*s %-*s %s\n", "PID", NAME_WIDTH, "COMM", HOME_WIDTH, "WHERE", "RUNTIMES");
	while (discovery__next(&discovery, &none, &survey.process, &born_ns)) {
		print_process(&survey);
		process__close(&survey.process);
		any = true;
	}
	err = fflush(stdout);
	print_omitted(&discovery);
	if (!any)
		say("no running process is selected");
	discovery__clear(&discovery);
	elf_cache__free(survey.files);
	vec_free(&survey.found);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}
