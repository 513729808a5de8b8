#include "runtime/plan.h"

#include "runtime/custom_malloc.h"
#include "runtime/live_set.h"
#include "runtime/plan_message.h"
#include "target/arch.h"
#include "target/code.h"
#include "target/linkage.h"
#include "target/usdt.h"
#include "util/hashmap.h"
#include "util/text.h"

#define MAX_ANSWER_SIZE (4 << 20)
/* Enough for what the loop compares with the process. */
#define PREFETCHED_SIZE 64

struct planner {
	struct elf_file *file;
	struct runtime_plan *plan;

	struct hashmap *claimed; /* addresses of the entry points that an allocator has already */
	bool is_barred;
};

static const uint8_t argument_registers[MAX_ARGS] = { ARGUMENT_REGISTERS };

static const uint8_t action_of_role[] = {
	[ALLOCATES] = ACTION_ALLOC,	    [FREES] = ACTION_FREE,
	[PAUSE_BEGIN] = ACTION_PAUSE_BEGIN, [PAUSE_END] = ACTION_PAUSE_END,
	[PAUSE_CALL] = ACTION_PAUSE_CALL,   [PAUSE_STOPPED] = ACTION_PAUSE_STOPPED,
	[OBSERVES] = ACTION_OBSERVE,
};

static void add_probe(struct planner *planner, struct code_location point, struct probe probe)
{
	bool allocates = probe.spec.action == ACTION_ALLOC;
	struct runtime_plan *plan = planner->plan;
	struct probe_set *set = probe.is_direct			   ? &plan->direct
				: allocates			   ? &plan->allocs
				: probe.spec.action == ACTION_FREE ? &plan->live
								   : &plan->pauses;

	planner->is_barred |= point.barred;
	if (!elf_file__offset_of(planner->file, point.address, &probe.offset))
		return;
	if (set->probes.count == (allocates ? MAX_ENTRY_POINTS : MAX_PAUSE_PROBES)) {
		runtime_facts__lack(
			&planner->plan->facts,
			"%s has more than %zu places to probe; the rest are not traced.",
			planner->plan->runtime->name, set->probes.count);
		return;
	}
	if (allocates)
		probe.spec.index = (uint8_t)set->probes.count;
	if (point.stepped)
		probe.spec.flags |= PROBE_STEPPED;
	vec_for_each(known, &set->probes) {
		if (known->offset == probe.offset &&
		    !memcmp(&known->spec, &probe.spec, sizeof(probe.spec)))
			return;
	}
	range__widen(&set->code, point.address, point.address + 1);
	vec_push(&set->probes, probe);
}

static struct probe_spec spec_of(const struct probe_point *point)
{
	return (struct probe_spec){
		.action = action_of_role[point->role],
		.flags = (uint8_t)(point->flags | (point->weight ? PROBE_WEIGHTED : 0)),
		.id = point->id,
		.index = point->kind,
	};
}

static uint8_t argument_for(const struct probe_point *point, int operand)
{
	const uint8_t of_request[MAX_OPERANDS] = { [OPERAND_SIZE] = point->size,
						   [OPERAND_COUNT] = point->count ?: point->weight,
						   [OPERAND_RESULT] = point->result,
						   [OPERAND_OLD_BLOCK] = point->old_block };

	return point->id ? point->operands[operand] : of_request[operand];
}

static bool usdt_operand(const struct usdt_location *point, uint8_t arg, struct operand *operand)
{
	static const uint8_t kinds[] = {
		[USDT_ARG_CONSTANT] = OPERAND_CONSTANT,
		[USDT_ARG_REGISTER] = OPERAND_REGISTER,
		[USDT_ARG_MEMORY] = OPERAND_MEMORY,
	};
	const struct usdt_arg *found;

	if (!arg)
		return true;
	if (arg > point->arg_count)
		return false;
	found = &point->args[arg - 1];
	*operand = (struct operand){ found->kind == USDT_ARG_REGISTER ? 0 : (int32_t)found->value,
				     kinds[found->kind], found->reg, found->size };
	return operand->kind != OPERAND_NONE && found->value == (int32_t)found->value;
}

static void find_usdt(struct elf_file *file, const char *symbol, usdt_locations *found)
{
	char *name = xstrdup(symbol + strlen(USDT_PREFIX));
	char *slash = strchr(name, '/');

	if (slash) {
		*slash = ':';
		usdt_find(file, name, found);
	}
	free(name);
}

static void plan_usdt(struct planner *planner, const struct probe_point *point)
{
	usdt_locations found = { 0 };

	find_usdt(planner->file, point->symbol, &found);
	vec_for_each(usdt, &found) {
		struct probe probe = { .spec = spec_of(point), .is_direct = point->is_direct };

		bool readable = true;

		probe.spec.flags |= PROBE_IN_BODY;
		if (usdt->semaphore &&
		    !elf_file__offset_of(planner->file, usdt->semaphore, &probe.semaphore))
			continue;
		for (int i = 0; i < MAX_OPERANDS; i++)
			readable &=
				usdt_operand(usdt, argument_for(point, i), &probe.spec.operands[i]);
		if (readable)
			add_probe(planner,
				  (struct code_location){ .address = usdt->address,
							  .stepped = arch.steps_over_nop },
				  probe);
		else
			runtime_facts__lack(
				&planner->plan->facts,
				"The size cannot be read at some places of %s, which are not traced.",
				point->symbol);
	}
	vec_free(&found);
}

static register_set register_bit(uint8_t arg)
{
	return arg ? REG_BIT(argument_registers[arg - 1]) : 0;
}

static struct operand register_operand(const struct entry_location *entry, uint8_t arg)
{
	uint8_t reg;

	if (!arg)
		return (struct operand){ 0 };
	reg = argument_registers[arg - 1];
	return (struct operand){ 0, OPERAND_REGISTER, entry ? entry->holder[reg] : reg,
				 sizeof(uint64_t) };
}

static void plan_entry(struct planner *planner, const struct probe_point *point, uint64_t function,
		       uint8_t flags)
{
	struct probe probe = { .function = function,
			       .spec = spec_of(point),
			       .is_direct = point->is_direct };
	struct entry_location entry;

	register_set wanted = 0;

	for (int i = 0; i < MAX_OPERANDS; i++)
		wanted |= register_bit(argument_for(point, i));
	code_find_entry(planner->file, function, wanted, &entry);
	probe.spec.flags |= flags;
	probe.spec.frame_size = entry.frame_size;
	for (int i = 0; i < MAX_OPERANDS; i++)
		probe.spec.operands[i] = register_operand(&entry, argument_for(point, i));
	if (entry.echo)
		elf_file__offset_of(planner->file, entry.echo, &probe.echo);
	add_probe(planner, entry.location, probe);
}

/* The calls that leave by a jump end where they come back to. Others are counted as lost. */
static bool plan_return_points(struct planner *planner, uint64_t function)
{
	struct probe probe = { .spec = { .action = ACTION_PAUSE_RETURN,
					 .flags = PROBE_IN_BODY,
					 .frame_size = -PUSHED_BY_CALL } };
	code_locations points = { 0 };
	bool found = code_find_return_locations(planner->file, function, &points);

	vec_for_each(point, &points)
		add_probe(planner, *point, probe);
	vec_free(&points);
	return found;
}

static void plan_call(struct planner *planner, const struct probe_point *point, uint64_t function)
{
	struct probe probe = { .spec = { .action = ACTION_PAUSE_RETURN, .id = point->end_id } };
	code_locations exits = { 0 };
	enum exits found = code_find_exits(planner->file, function, &exits);
	/* A known runtime only jumps away to tidy up. A stranger's jump may lead to all the work.
	 */
	bool is_users = planner->plan->runtime->kind == RUNTIME_USER_DEFINED;

	if (found == EXITS_ALL || (found == EXITS_SOME_JUMP && !is_users)) {
		vec_for_each(exit, &exits)
			add_probe(planner, *exit, probe);
		plan_entry(planner, point, function, PROBE_RETURNS);
	} else if (is_users && plan_return_points(planner, function)) {
		plan_entry(planner, point, function, 0);
	} else {
		runtime_facts__lack(
			&planner->plan->facts, "The pauses of %s are not timed: %s.%s",
			point->symbol,
			found == EXITS_UNKNOWN
				? "it cannot be decoded with certainty, or one of its returns cannot take a probe"
				: "it may end by a jump to other code, and not all of its callers can be probed",
			is_users ? " Name an end: --pause NAME=BEGIN,END." : "");
	}
	vec_free(&exits);
}

static bool is_usdt(const struct probe_point *point)
{
	return text_starts_with(point->symbol, USDT_PREFIX);
}

/* False if there is no such way round the instructions that are costly to probe. */
static bool plan_detour(struct planner *planner, const struct probe_point *point, uint64_t function)
{
	struct probe probe = { .spec = spec_of(point), .is_direct = point->is_direct };
	struct elf_file *file = planner->file;
	code_locations points = { 0 };
	struct entry_location entry;
	bool found;

	if (point->role == PAUSE_CALL) {
		probe.spec.action = ACTION_PAUSE_END;
		probe.spec.id = point->end_id;
		found = code_find_last_branches(file, function, &points) ||
			code_find_callers(file, function, true, &points);
	} else {
		code_find_entry(file, function, 0, &entry);
		found = entry.location.stepped && code_find_callers(file, function, false, &points);
		/* At a call, the arguments are where the function would find them. */
		for (int i = 0; i < MAX_OPERANDS; i++)
			probe.spec.operands[i] = register_operand(NULL, argument_for(point, i));
	}
	probe.spec.flags |= PROBE_IN_BODY;
	vec_for_each(at, &points)
		add_probe(planner, *at, probe);
	vec_free(&points);
	return found;
}

static void plan_in_body(struct planner *planner, const struct probe_point *point)
{
	struct probe probe = { .spec = spec_of(point), .is_direct = point->is_direct };
	struct code_location place;

	probe.spec.flags |= PROBE_IN_BODY;
	memcpy(probe.spec.operands, point->places, sizeof(point->places));
	if (point->function.end
		    ? code_location_within(planner->file, point->function, point->address, &place)
		    : code_location_at(planner->file, point->address, &place))
		add_probe(planner, place, probe);
	else
		runtime_facts__lack(
			&planner->plan->facts,
			"%s of %s is not traced: its code cannot be decoded with certainty.",
			point->symbol, planner->plan->runtime->name);
}

static void plan_point(struct planner *planner, const struct probe_point *point)
{
	struct elf_symbol symbol = { .address = point->address };
	char *name;
	bool found;

	if (is_usdt(point)) {
		plan_usdt(planner, point);
		return;
	}
	if (point->in_body) {
		plan_in_body(planner, point);
		return;
	}
	name = concat(point->prefix, point->symbol, NULL);
	found = point->address ||
		(elf_file__symbol(planner->file, name, &symbol) && symbol.is_function);
	free(name);
	if (!found)
		return;
	if ((point->role == ALLOCATES || point->role == FREES) &&
	    hashmap__insert(planner->claimed, symbol.address)->value++)
		return;
	if (point->role == ALLOCATES && !point->is_direct)
		range__widen(&planner->plan->allocs.code, symbol.address,
			     symbol.address + symbol.size);
	found = point->is_frequent && plan_detour(planner, point, symbol.address);
	if (point->role != PAUSE_CALL && !found)
		plan_entry(planner, point, symbol.address, 0);
	else if (point->role == PAUSE_CALL && found)
		plan_entry(planner, point, symbol.address, PROBE_RETURNS);
	else if (point->role == PAUSE_CALL)
		plan_call(planner, point, symbol.address);
}

/* Half a pause would never be reported, and silence must not pass for "no pauses". */
static void check_pairs(struct runtime_plan *plan)
{
	for (int kind = 0; kind < MAX_PAUSE_KINDS && plan->runtime->pause_kinds[kind].name;
	     kind++) {
		bool begins = false, ends = false, calls = false;

		vec_for_each(probe, &plan->pauses.probes) {
			bool ours = probe->spec.index == kind;

			begins |= ours && probe->spec.action == ACTION_PAUSE_BEGIN;
			calls |= ours && probe->spec.action == ACTION_PAUSE_CALL;
			ends |= ours && probe->spec.action == ACTION_PAUSE_END;
		}
		if (begins != ends && !calls)
			runtime_facts__lack(
				&plan->facts,
				"The %s of %s's '%s' pauses was not found in the file with their %s, so they are not timed.",
				begins ? "end" : "beginning", plan->runtime->name,
				plan->runtime->pause_kinds[kind].name,
				begins ? "beginning" : "end");
	}
}

/* By its path, or by its base name with or without a library's version. */
static bool is_named(const struct elf_file *file, const char *name)
{
	const char *path = elf_file__path(file);
	const char *base = lbasename(path);
	size_t length = strlen(lbasename(name));

	if (name[0] == '/' && !strcmp(path, name))
		return true;
	return !strncmp(base, lbasename(name), length) && (!base[length] || base[length] == '.');
}

static bool recognise(struct elf_file *file, const struct runtime *runtime,
		      struct recognition *found)
{
	if (runtime->kind != RUNTIME_USER_DEFINED)
		return runtime->recognise(file, found);
	recognition__add(found, "", runtime->user_points);
	return !runtime->user_file || is_named(file, runtime->user_file);
}

static void free_probes(struct runtime_plan *plan)
{
	vec_free(&plan->pauses.probes);
	vec_free(&plan->allocs.probes);
	vec_free(&plan->direct.probes);
	vec_free(&plan->live.probes);
	vec_for_each(name, &plan->imports)
		free(*name);
	vec_free(&plan->imports);
}

/* The other probes would give part of the truth, which would pass for all of it. */
static void give_up_barred(struct runtime_plan *plan, const struct elf_file *file)
{
	free_probes(plan);
	plan->facts.counts_bytes = false;
	runtime_facts__lack(
		&plan->facts,
		"%s is not traced in %s: one of its functions starts with an instruction that cannot take a probe. Name another place with --pause or --alloc.",
		plan->runtime->name, lbasename(elf_file__path(file)));
}

void runtime_plan__clear(struct runtime_plan *plan)
{
	free_probes(plan);
	free(plan->own_facts);
}

static void plan_runtime(file_plan *plans, struct elf_file *file, const struct runtime *runtime,
			 struct hashmap *claimed)
{
	struct recognition found = { .own_facts = xcalloc(1, runtime->facts_size) };
	bool is_there = recognise(file, runtime, &found);
	struct runtime_plan plan = { runtime, found.facts, .own_facts = found.own_facts };
	struct planner planner = { .file = file, .plan = &plan, .claimed = claimed };

	for (size_t i = 0; is_there && i < found.points.count; i++)
		plan_point(&planner, &found.points.items[i]);
	vec_free(&found.points);
	if (!is_there) {
		free(plan.own_facts);
		return;
	}
	if (runtime->kind == RUNTIME_UNPORTED) {
		runtime_facts__lack(
			&plan.facts,
			"gctrace does not support %s on " ARCH_NAME
			", so neither its pauses nor its own heap are traced. Trace it on x86-64 for those; malloc, --faults, --pause and --alloc work here.",
			runtime->name);
		vec_push(plans, plan);
		return;
	}
	check_pairs(&plan);
	if (runtime == &custom_malloc_runtime)
		custom_malloc__widen_plan(&plan, file);
	/* That one may leave free to the allocator behind it. */
	if (plan.live.probes.count || runtime == &custom_malloc_runtime)
		plan__complete_live_set(&plan, file);
	if (planner.is_barred)
		give_up_barred(&plan, file);
	if (plan.pauses.probes.count || plan.allocs.probes.count || plan.facts.problem[0])
		vec_push(plans, plan);
	else
		runtime_plan__clear(&plan);
}

static void free_plans(void *data)
{
	file_plan *plans = data;

	vec_for_each(plan, plans)
		runtime_plan__clear(plan);
	vec_free(plans);
	free(plans);
}

static void make_plans(void *file, struct message *request, struct message *answer)
{
	file_plan *plans = xcalloc(1, sizeof(*plans));
	custom_runtimes customs = { 0 };
	struct hashmap claimed = { 0 };

	custom_runtimes__take(&customs, request);
	/* So that a runtime can see what those before it have found. */
	elf_file__set_annex(file, ELF_ANNEX_RUNTIMES, plans, free_plans);
	for (size_t row = 0; builtin_runtimes[row]; row++) {
		const char *const *names = builtin_runtimes[row]->own_names;

		plan_runtime(plans, file, builtin_runtimes[row], &claimed);
		if (names && elf_file__section_mentions(file, ".dynstr", names))
			plans->calls_own_names |= UINT64_C(1) << row;
	}
	vec_for_each(custom, &customs) {
		hashmap__clear(&claimed);
		plan_runtime(plans, file, &(*custom)->runtime, &claimed);
	}
	file_plan__put(plans, &customs, answer);
	elf_file__set_annex(file, ELF_ANNEX_RUNTIMES, NULL, NULL);
	custom_runtimes__free(&customs);
	hashmap__clear(&claimed);
}

/* The loop looks at the code under each probe, and is not to wait for that. */
static void prefetch_code(struct elf_file *file, const struct probe_set *set)
{
	char code[PREFETCHED_SIZE];

	vec_for_each(probe, &set->probes) {
		elf_file__read_at(file, probe->offset, code, sizeof(code));
		if (probe->echo)
			elf_file__read_at(file, probe->echo, code, sizeof(code));
	}
}

const file_plan *plan_for_file(struct elf_file *file, const custom_runtimes *customs)
{
	file_plan *plans = elf_file__annex(file, ELF_ANNEX_RUNTIMES);
	struct message request = { 0 }, answer;
	int err;

	if (plans)
		return plans;
	plans = xcalloc(1, sizeof(*plans));
	custom_runtimes__put(customs, &request);
	err = elf_file__ask(file, make_plans, &request, &answer, MAX_ANSWER_SIZE);
	elf_file__fail(file, err ?: file_plan__take(plans, customs, file, &answer));
	vec_for_each(plan, plans) {
		prefetch_code(file, &plan->pauses);
		prefetch_code(file, &plan->allocs);
		prefetch_code(file, &plan->direct);
		prefetch_code(file, &plan->live);
		/* It is fitted to each process by what it imports. */
		if (plan->runtime == &custom_malloc_runtime) {
			struct linkage linkage;

			linkage__read(&linkage, file);
			linkage__clear(&linkage);
		}
	}
	message__clear(&request);
	message__clear(&answer);
	elf_file__set_annex(file, ELF_ANNEX_RUNTIMES, plans, free_plans);
	return plans;
}

const file_plan *builtin_plan_for_file(struct elf_file *file)
{
	static const custom_runtimes none;

	return plan_for_file(file, &none);
}

const struct runtime_plan *allocator_plan_of(const struct elf_file *file)
{
	const file_plan *plans = file ? elf_file__annex(file, ELF_ANNEX_RUNTIMES) : NULL;

	for (size_t i = 0; plans && i < plans->count; i++) {
		if (plans->items[i].live.probes.count &&
		    plans->items[i].runtime->kind != RUNTIME_SAMPLER)
			return &plans->items[i];
	}
	return NULL;
}

bool calls_own_names(const struct elf_file *file, const struct runtime *runtime)
{
	const file_plan *plans = file ? elf_file__annex(file, ELF_ANNEX_RUNTIMES) : NULL;

	for (size_t row = 0; plans && builtin_runtimes[row]; row++) {
		if (builtin_runtimes[row] == runtime)
			return plans->calls_own_names >> row & 1;
	}
	return false;
}
