/* What a census of Julia's heap needs before the walk, and the names that it gives after it. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/julia/heap.h"
#include "runtime/julia/types.h"
#include "runtime/runtime.h"
#include "util/text.h"

struct julia_census {
	struct julia_heap heap;
	struct julia_types types;
	struct hashmap name_uses; /* by the name's hash */
};

static bool find_heap(const struct runtime_process *process, struct julia_heap *heap)
{
	const struct {
		const char *symbol;
		uint64_t *address;
	} variables[] = {
		{ "jl_all_tls_states", &heap->threads },
		{ "jl_all_tls_states_size", &heap->thread_capacity },
		{ "jl_gc_running", &heap->gc_running },
		{ "gc_num", &heap->gc_num },
		{ "live_bytes", &heap->live_bytes },
		{ "oldest_generation_of_bigvals", &heap->old_big_objects },
		{ "gc_bigval_sentinel_tag", &heap->sentinel_tag },
		{ "global_page_pool_lazily_freed", &heap->spare_pages },
		{ "ijl_small_typeof", &heap->small_typeof },
	};
	struct elf_symbol tag;

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		*variables[i].address = runtime_process__address(process, variables[i].symbol);
		if (!*variables[i].address)
			return false;
	}
	if (!elf_file__symbol(process->file, "_jl_buff_tag", &tag))
		return false;
	heap->buffer_tag.start = tag.address + process->bias;
	heap->buffer_tag.end = heap->buffer_tag.start + tag.size;
	return true;
}

/*
 * The first step of a sweep that frees anything. A full sweep clears the marks of old objects, so
 * it is the collection after it that marks the whole heap. GC.gc() runs both.
 */
static bool find_hold_point(const struct runtime_process *process, struct hold_point *point)
{
	uint64_t sweep = elf_file__symbol_address(
		process->file, "jl_gc_sweep_stack_pools_and_mtarraylist_buffers");

	vec_push(&point->locations, (struct code_location){ .address = sweep });
	point->condition.variable = runtime_process__address(process, "prev_sweep_full");
	point->condition.at_least = 1;
	return sweep && point->condition.variable;
}

static void *prepare(const struct runtime_process *process, struct hold_point *point,
		     struct error *error)
{
	const char *version = process->facts->version;
	struct julia_census *census;
	struct julia_heap heap = { 0 };

	if (!runtime_process__address(process, "jl_safepoint_end_gc")) {
		error__set(error, 0, "%s is stripped of the symbols that lead to Julia's heap",
			   elf_file__path(process->file));
		error__cure(error, 0,
			    "run a build that is not stripped, or install its debug symbols");
		return NULL;
	}
	if (!text_starts_with(version, KNOWN_RELEASE)) {
		error__set(error, 0, "Julia's version is %s",
			   *version ? version : "not in the file");
		error__cure(
			error, 0,
			"a census knows the heap of 1.12; Profile.take_heap_snapshot() works in others");
		return NULL;
	}
	if (!find_heap(process, &heap) || (point && !find_hold_point(process, point))) {
		error__set(error, 0, "%s lacks symbols that Julia's stock collector has",
			   elf_file__path(process->file));
		error__cure(error, 0, "run a build with that collector, and not MMTk");
		return NULL;
	}
	census = xcalloc(1, sizeof(*census));
	census->heap = heap;
	census->types.process = process->process;
	census->types.small_typeof = heap.small_typeof;
	return census;
}

static void walk_heap(void *state, struct heap_walk *walk)
{
	julia_walk_heap(&((struct julia_census *)state)->heap, walk);
}

static bool read_running(void *types, uint64_t address, void *buffer, size_t size)
{
	return process__read(((struct julia_types *)types)->process, address, buffer, size);
}

/* A struct can be defined again, and two modules can have one name. */
static void make_unique(struct julia_census *census, struct type_name *name)
{
	size_t length = strlen(name->name);
	uint64_t uses =
		++hashmap__insert(&census->name_uses, hash_bytes(name->name, length))->value;

	if (uses > 1)
		snprintf(name->name + length, sizeof(name->name) - length, " (%" PRIu64 ")", uses);
}

static bool name_type(struct julia_census *census, uint64_t tag, struct type_name *name)
{
	struct heap_memory memory = { read_running, &census->types };
	struct datatype type;
	const char *text;

	if (!julia_heap__recall_type(&census->heap, memory, tag, &type))
		return false;
	text = julia_types__name(&census->types, tag);
	name->kind =
		julia_types__classify(&census->types, &type, name->module, sizeof(name->module));
	/* If it is still there now, then so were its parameters while they were read. */
	if (!text || !name->kind || !julia_heap__recall_type(&census->heap, memory, tag, &type))
		return false;
	/* Julia's hash stands for what is left out, and is the same in the next census. */
	if (strstr(text, ELLIPSIS))
		snprintf(name->name, sizeof(name->name), "%s #%08" PRIx32, text, type.hash);
	else
		snprintf(name->name, sizeof(name->name), "%s", text);
	return true;
}

static bool name_key(void *state, uint64_t tag, struct type_name *name)
{
	struct julia_census *census = state;

	if (julia_heap__is_buffer(&census->heap, tag))
		*name = (struct type_name){ .name = "buffer", .kind = "buffer", .module = "Core" };
	else if (!name_type(census, tag, name))
		return false;
	make_unique(census, name);
	return true;
}

static void release(void *state)
{
	struct julia_census *census = state;

	hashmap__clear(&census->heap.fingerprints);
	hashmap__clear(&census->name_uses);
	julia_types__clear(&census->types);
	free(census);
}

const struct heap_walker julia_walker = {
	.title = "Julia",
	.how_to_collect = "have it call GC.gc(). --now needs none",
	.uncounted = "what C libraries hold for it, such as the digits of a BigInt",
	.prepare = prepare,
	.walk = walk_heap,
	.name = name_key,
	.release = release,
};
