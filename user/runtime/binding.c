/*
 * Fits the plan of a file to how one process has bound the allocation functions.
 *
 * A request is counted by the file that the program's call reaches first. Nothing tells whether an
 * unknown malloc has a heap of its own or passes requests on, and it may do both. So the allocators
 * that it could pass them to keep only the standard functions that it does not define.
 */
#include "gctrace/injection.h"
#include "gctrace/sampler_library.h"
#include "runtime/custom_malloc.h"
#include "runtime/live_set.h"
#include "runtime/malloc.h"
#include "target/link_order.h"
#include "target/linkage.h"

static const struct probe_point *const standard_points[] = { malloc_points, replacement_points };

static struct probe_set copy_set(const struct probe_set *set)
{
	struct probe_set copy = { .code = set->code };

	vec_for_each(probe, &set->probes)
		vec_push(&copy.probes, *probe);
	return copy;
}

/* It shares all but these two sets with the original. */
static struct runtime_plan *copy_plan(const struct runtime_plan *plan)
{
	struct runtime_plan *copy = xmemdup(plan, sizeof(*plan), sizeof(*plan));

	copy->allocs = copy_set(&plan->allocs);
	copy->live = copy_set(&plan->live);
	return copy;
}

void fitted_plan__free(struct runtime_plan *plan)
{
	if (!plan)
		return;
	vec_for_each(foreign, &plan->live.elsewhere) {
		elf_file__put(foreign->file);
		vec_free(&foreign->set.probes);
	}
	vec_free(&plan->live.elsewhere);
	vec_free(&plan->live.probes);
	vec_free(&plan->allocs.probes);
	free(plan);
}

/* Takes over the set. */
static void add_foreign(struct runtime_plan *plan, struct elf_file *file, struct probe_set set)
{
	if (set.probes.count)
		vec_push(&plan->live.elsewhere,
			 (struct foreign_probes){ elf_file__get(file), set });
}

/* For a realloc that is not followed to its end, the old block is gone. */
static struct probe as_free(struct probe probe)
{
	probe.spec.action = ACTION_FREE;
	probe.spec.flags &= PROBE_STEPPED;
	probe.spec.index = 0;
	return probe;
}

static bool has_entry_point(const struct runtime_plan *plan, uint64_t function)
{
	vec_for_each(probe, &plan->allocs.probes) {
		if (function && probe->function == function)
			return true;
	}
	return false;
}

static bool may_pass_on(struct elf_file *from, struct elf_file *to)
{
	const struct runtime_plan *next = allocator_plan_of(to);
	struct linkage linkage;
	bool may = false;

	if (!next || from == to)
		return false;
	if (allocator_plan_of(from)->facts.looks_up && has_symbol(to, "malloc"))
		return true;
	linkage__read(&linkage, from);
	vec_for_each(symbol, &linkage.symbols) {
		const char *name = linkage__name(&linkage, symbol);

		may |= symbol->st_shndx == SHN_UNDEF &&
		       has_entry_point(next, elf_file__symbol_address(to, name));
	}
	linkage__clear(&linkage);
	return may;
}

/* What stands in front of an allocator. */
struct front {
	struct elf_file *file;
	bool passes_on;
	bool is_sampled; /* by the preloaded library, which then counts every C function */
};

static bool is_counted_in_front(const struct front *front, struct elf_file *file, uint64_t function)
{
	bool is_reached = false;

	for (size_t i = 0; i < ARRAY_SIZE(standard_points); i++) {
		for (const struct probe_point *point = standard_points[i]; point->symbol; point++) {
			if (elf_file__symbol_address(file, point->symbol) != function)
				continue;
			if (has_symbol(front->file, point->symbol) ||
			    (front->is_sampled && standard_points[i] == malloc_points))
				return true;
			is_reached = true;
		}
	}
	return front->passes_on && !is_reached;
}

static void drop_entry_point(struct runtime_plan *plan, size_t index)
{
	vec_remove(&plan->allocs.probes, index);
	for (size_t i = index; i < plan->allocs.probes.count; i++)
		plan->allocs.probes.items[i].spec.index--;
	for (size_t i = plan->live.probes.count; i--;) {
		struct probe *probe = &plan->live.probes.items[i];

		if (probe->spec.action != ACTION_ALLOC || probe->spec.index < index)
			continue;
		if (probe->spec.index > index)
			probe->spec.index--;
		else if (probe__ends_block(probe))
			*probe = as_free(*probe);
		else
			vec_remove(&plan->live.probes, i);
	}
}

static struct runtime_plan *fit_behind(const struct runtime_plan *plan, struct elf_file *file,
				       const struct front *front)
{
	struct runtime_plan *fitted = copy_plan(plan);

	for (size_t i = plan->allocs.probes.count; i--;) {
		if (is_counted_in_front(front, file, plan->allocs.probes.items[i].function))
			drop_entry_point(fitted, i);
	}
	return fitted;
}

static void add_exits_of(struct probe_set *set, struct elf_file *file, const char *name)
{
	uint64_t function = function_named(file, name);

	if (function)
		probe_set__add_exits(set, file, function);
}

/* Those of the next allocator's that the program's calls reach with the front's blocks. */
static void add_missing_frees(struct probe_set *set, struct elf_file *front, struct elf_file *next)
{
	for (const struct probe_point *point = malloc_points; point->symbol; point++) {
		uint64_t function = elf_file__symbol_address(next, point->symbol);

		if (!point->old_block || !function || has_symbol(front, point->symbol))
			continue;
		vec_for_each(probe, &allocator_plan_of(next)->live.probes) {
			if (probe->function == function)
				vec_push(&set->probes, as_free(*probe));
		}
	}
}

/* A function that ends by jumping into another file returns its block from there. */
static struct runtime_plan *fit_in_front(const struct runtime_plan *plan, struct elf_file *front,
					 const elf_files *files)
{
	struct runtime_plan *fitted = copy_plan(plan);

	vec_for_each(file, files) {
		bool is_looked_up = plan->escapes && plan->facts.looks_up;
		struct probe_set set = { 0 };

		if (*file == front)
			continue;
		vec_for_each(name, &plan->imports)
			add_exits_of(&set, *file, *name);
		for (const struct probe_point *point = malloc_points; point->symbol; point++) {
			if (is_looked_up && point->role == ALLOCATES)
				add_exits_of(&set, *file, point->symbol);
		}
		if (may_pass_on(front, *file))
			add_missing_frees(&set, front, *file);
		add_foreign(fitted, *file, set);
	}
	return fitted;
}

static bool is_sampled(const struct runtime_process *process, struct elf_file *front,
		       const elf_files *files)
{
	struct runtime_process allocator = *process;

	allocator.file = front;
	for (size_t i = 0; i < files->count && files->items[i] != front; i++) {
		if (has_symbol(files->items[i], SAMPLER_WRAPS_SYMBOL))
			return could_be_wrapped(&allocator);
	}
	return false;
}

static struct runtime_plan *fit_custom(const struct runtime_plan *plan, struct elf_file *file,
				       bool is_bound, const elf_files *files)
{
	struct runtime_plan *fitted;
	bool passes_on = false;

	vec_for_each(other, files)
		passes_on |= !is_bound && may_pass_on(file, *other);
	fitted = passes_on ? copy_plan(plan) : fit_in_front(plan, file, files);
	/* One that is not first, and has something to pass requests on to, is counted by others. */
	fitted->facts.is_wrapper = passes_on;
	return fitted;
}

struct runtime_plan *plan__fit(const struct runtime_plan *plan,
			       const struct runtime_process *process, bool wants_sampler)
{
	bool is_custom = plan->runtime == &custom_malloc_runtime;
	struct runtime_plan *fitted = NULL;
	struct front front = { 0 };
	elf_files files = { 0 };

	if (plan != allocator_plan_of(process->file))
		return NULL;
	front.file = custom_malloc__find_bound(process);
	if (!front.file && !is_custom)
		return NULL;
	link_order__read(&files, process->process, process->space);
	if (front.file && front.file != process->file) {
		front.passes_on = may_pass_on(front.file, process->file);
		front.is_sampled = wants_sampler && is_sampled(process, front.file, &files);
	}
	if (front.passes_on || front.is_sampled)
		fitted = fit_behind(plan, process->file, &front);
	else if (is_custom)
		fitted = fit_custom(plan, process->file, front.file == process->file, &files);
	vec_free(&files);
	return fitted;
}

struct runtime_plan *plan__fit_sampler(const struct runtime_plan *plan,
				       const struct runtime_process *sampler,
				       const struct runtime_process *allocator)
{
	const struct runtime_plan *real = allocator_plan_of(allocator->file);
	struct runtime_plan *fitted;
	struct probe_set frees = { 0 };

	if (!real || !has_symbol(sampler->file, INJECTION_STATE_SYMBOL))
		return NULL;
	vec_for_each(probe, &real->live.probes) {
		if (probe__ends_block(probe))
			vec_push(&frees.probes, as_free(*probe));
	}
	fitted = copy_plan(plan);
	add_foreign(fitted, allocator->file, frees);
	return fitted;
}
