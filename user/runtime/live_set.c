#include "runtime/live_set.h"

#include "target/code.h"

static void add_exit(struct probe_set *set, struct elf_file *file, struct code_location point,
		     uint8_t result)
{
	struct probe probe = { .spec = { .action = ACTION_ALLOC_RETURN,
					 .flags = point.stepped ? PROBE_STEPPED : 0 } };

	probe.spec.operands[OPERAND_RESULT] =
		(struct operand){ 0, OPERAND_REGISTER, result, sizeof(uint64_t) };
	if (set->probes.count >= MAX_LIVE_PROBES ||
	    !elf_file__offset_of(file, point.address, &probe.offset))
		return;
	vec_for_each(known, &set->probes) {
		if (known->offset == probe.offset && known->spec.action == ACTION_ALLOC_RETURN)
			return;
	}
	range__widen(&set->code, point.address, point.address + 1);
	vec_push(&set->probes, probe);
}

/* A call that leaves by any other way is noticed in the kernel, and its block counted apart. */
static void add_exits(struct probe_set *set, struct elf_file *file,
		      const struct function_exits *exits)
{
	static const uint8_t arguments[] = { ARGUMENT_REGISTERS };

	vec_for_each(point, &exits->returns)
		add_exit(set, file, *point, REG_RESULT);
	vec_for_each(point, &exits->fills)
		add_exit(set, file, *point, arguments[0]);
}

void probe_set__add_exits(struct probe_set *set, struct elf_file *file, uint64_t function)
{
	struct function_exits exits;

	function_exits__find(&exits, file, function, true);
	add_exits(set, file, &exits);
	function_exits__clear(&exits);
}

static void plan_exits(struct runtime_plan *plan, struct elf_file *file, uint64_t function)
{
	struct function_exits exits;

	function_exits__find(&exits, file, function, true);
	add_exits(&plan->live, file, &exits);
	plan->escapes |= exits.escapes;
	vec_for_each(name, &exits.imports)
		vec_push(&plan->imports, xstrdup(*name));
	function_exits__clear(&exits);
}

void plan__complete_live_set(struct runtime_plan *plan, struct elf_file *file)
{
	range__widen(&plan->live.code, plan->allocs.code.start, plan->allocs.code.end);
	/* The exits first: where one is the entry too, the probe that was set last is served first.
	 */
	vec_for_each(probe, &plan->allocs.probes) {
		if (probe->function && !probe->spec.id)
			plan_exits(plan, file, probe->function);
	}
	vec_for_each(probe, &plan->allocs.probes) {
		vec_push(&plan->live.probes, *probe);
		if (probe->function && !probe->spec.id)
			vec_last(&plan->live.probes)->spec.flags |= PROBE_RETURNS;
	}
}

bool probe__ends_block(const struct probe *probe)
{
	return probe->spec.operands[OPERAND_OLD_BLOCK].kind != OPERAND_NONE;
}
