/*
 * Code that samples for itself, and fires the OpenTelemetry profiler's probes: gctrace's own
 * library, or an allocator that carries them.
 */
#include "gctrace/sampler_library.h"
#include "runtime/custom_malloc.h"

static const struct probe_point points[] = {
	{ "usdt/otel_memory/alloc", .result = ARG(0), .size = ARG(1), .weight = ARG(2) },
	{ "usdt/otel_memory/free", FREES, .old_block = ARG(0) },
	{ "usdt/gctrace/resize", FREES, PROBE_RESIZES, .old_block = ARG(0) },
	{ 0 },
};

static bool recognise(struct elf_file *file, struct recognition *found)
{
	if (!has_usdt(file, "otel_memory:alloc"))
		return false;
	recognition__add(found, "", points);
	found->facts.is_wrapper = has_symbol(file, SAMPLER_WRAPS_SYMBOL);
	return true;
}

bool could_be_wrapped(const struct runtime_process *allocator)
{
	vec_for_each(mapping, &allocator->space->mappings) {
		/* The program's own malloc goes before any library's. */
		if (mapping->file && has_symbol(mapping->file, "malloc") &&
		    process__runs(allocator->process, mapping->file))
			return false;
	}
	if (plan__reenters_wrapper(allocator_plan_of(allocator->file)))
		return false;
	/* The library is built for the C library that gctrace is. */
	return has_symbol(allocator->file, "malloc") && !has_symbol(allocator->file, "_dlstart");
}

bool goes_round_wrapper(const struct runtime_process *sampler,
			const struct runtime_process *allocator)
{
	const struct runtime_plan *plan = allocator_plan_of(allocator->file);

	vec_for_each(mapping, &allocator->space->mappings) {
		if (plan && sampler->facts->is_wrapper && mapping->file != allocator->file &&
		    calls_own_names(mapping->file, plan->runtime))
			return true;
	}
	return false;
}

/* 0 if it is not known. */
static uint64_t mapped_at_ns(const struct runtime_process *code)
{
	vec_for_each(mapping, &code->space->mappings) {
		if (mapping->file == code->file)
			return mapping->since_ns;
	}
	return 0;
}

/* Before the library has run: the linker maps files in the order in which it searches them. */
static bool will_wrap(const struct runtime_process *sampler,
		      const struct runtime_process *allocator)
{
	struct elf_file *custom = custom_malloc__find_bound(allocator);
	uint64_t allocator_ns = mapped_at_ns(allocator);

	return could_be_wrapped(allocator) && (!custom || custom == allocator->file) &&
	       (!allocator_ns || mapped_at_ns(sampler) <= allocator_ns);
}

static bool samples_for(const struct runtime_process *sampler,
			const struct runtime_process *allocator)
{
	const struct mapping *mapping;
	uint64_t wrapped = runtime_process__address(sampler, SAMPLER_WRAPS_SYMBOL);

	if (!wrapped)
		return sampler->file == allocator->file;
	wrapped = word_at(sampler->process, wrapped);
	if (!wrapped)
		return will_wrap(sampler, allocator);
	mapping = address_space__find(sampler->space, wrapped, UINT64_MAX);
	return mapping && mapping->file == allocator->file &&
	       !plan__reenters_wrapper(allocator_plan_of(allocator->file));
}

const struct runtime otel_memory_runtime = {
	.name = "otel_memory",
	.kind = RUNTIME_SAMPLER,
	.recognise = recognise,
	.samples_for = samples_for,
};
