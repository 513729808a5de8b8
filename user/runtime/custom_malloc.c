#include "runtime/custom_malloc.h"

#include <stdio.h>

#include "gctrace/sampler_library.h"
#include "runtime/malloc.h"
#include "target/code.h"
#include "target/link_order.h"
#include "target/linkage.h"

static bool relocates_any(struct elf_file *file, const struct linkage *linkage,
			  const struct probe_point *points)
{
	for (const struct probe_point *point = points; point->symbol; point++) {
		if (point->role == ALLOCATES && has_symbol(file, point->symbol) &&
		    linkage__relocates(linkage, point->symbol))
			return true;
	}
	return false;
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct linkage linkage;

	/* The dynamic linker has one for its own start. */
	if (!function_named(file, "malloc") || has_symbol(file, SAMPLER_WRAPS_SYMBOL) ||
	    has_symbol(file, "_rtld_global") || allocator_plan_of(file))
		return false;
	recognition__add(found, "", malloc_points);
	recognition__add(found, "", replacement_points);
	snprintf(found->facts.version, sizeof(found->facts.version), "%s",
		 lbasename(elf_file__path(file)));
	linkage__read(&linkage, file);
	found->facts.exports_malloc = linkage__exports(&linkage, "malloc");
	found->facts.looks_up =
		linkage__imports(&linkage, "dlsym") || linkage__imports(&linkage, "dlvsym");
	found->facts.calls_itself = relocates_any(file, &linkage, malloc_points);
	linkage__clear(&linkage);
	return true;
}

/* One entry point may add a header to a request, and pass it to another by way of a helper. */
void custom_malloc__widen_plan(struct runtime_plan *plan, struct elf_file *file)
{
	vec_for_each(probe, &plan->allocs.probes) {
		struct address_range span = code_span_of_calls(file, probe->function);

		probe->spec.flags |= PROBE_ROUNDS_UP;
		range__widen(&plan->allocs.code, span.start, span.end);
	}
}

static bool is_custom(const struct elf_file *file)
{
	const struct runtime_plan *plan = allocator_plan_of(file);

	return plan && plan->runtime == &custom_malloc_runtime;
}

static bool exports_malloc(struct elf_file *file)
{
	if (is_custom(file))
		return allocator_plan_of(file)->facts.exports_malloc;
	return allocator_plan_of(file) && has_symbol(file, "malloc");
}

struct elf_file *custom_malloc__find_bound(const struct runtime_process *process)
{
	struct elf_file *bound = NULL;
	elf_files files = { 0 };

	vec_for_each(mapping, &process->space->mappings) {
		if (!files.count && is_custom(mapping->file))
			link_order__read(&files, process->process, process->space);
	}
	vec_for_each(file, &files) {
		if (!bound && exports_malloc(*file))
			bound = *file;
	}
	vec_free(&files);
	return is_custom(bound) ? bound : NULL;
}

bool plan__reenters_wrapper(const struct runtime_plan *plan)
{
	return plan && plan->facts.calls_itself;
}

const struct runtime custom_malloc_runtime = {
	.name = "custom-malloc",
	.kind = RUNTIME_ALLOCATOR,
	.recognise = recognise,
};
