/* Recognising each real runtime in a damaged file: versions, layouts, functions and probe points.
 */
#include "runtime/plan.h"
#include "scene.h"

static bool play(struct scene *scene, unsigned int part)
{
	struct runtime_process instance = scene->instance;
	const file_plan *plans;

	(void)part;
	elf_file__set_annex(instance.file, ELF_ANNEX_RUNTIMES, NULL, NULL);
	plans = builtin_plan_for_file(instance.file);
	vec_for_each(plan, plans) {
		instance = scene->instance;
		instance.facts = &plan->facts;
		instance.own_facts = plan->own_facts;
		runtime_process__open(&instance, plan->runtime);
		runtime_process__close(&instance);
	}
	return plans->count;
}

FUZZ(input)
{
	scenes__fuzz("seeds/scenes/*.stacks", 1, input, play);
}
