/* What a census of GHC's heap needs before the walk, and the runtimes that it turns down. */
#include "runtime/ghc/census.h"

#include <errno.h>

#include "runtime/ghc/closure_names.h"
#include "runtime/ghc/collector.h"
#include "runtime/ghc/heap.h"
#include "runtime/ghc/process.h"
#include "runtime/runtime.h"

#define THREAD_WORDS 15
#define TRANSACTION_CHUNK_HEAD_WORDS 3
#define TRANSACTION_CHUNK_ENTRIES 16

struct ghc_census {
	const struct runtime_process *process;
	struct ghc_heap heap;
};

static int check_runtime(const struct runtime_process *process, const struct ghc_locations *at,
			 struct error *error)
{
	const char *path = elf_file__path(process->file);

	if (!ghc_is_known(at)) {
		error__set(error, 0, "GHC's version is %s",
			   at->version[0] ? at->version : "not in the file");
		return error__cure(
			error, -ENOTSUP,
			"a census knows the heaps of 8.10 to 9.12; +RTS -hT works in others");
	}
	if (ghc_is_profiled(at)) {
		error__set(error, 0, "%s is built for profiling, which changes every closure",
			   path);
		return error__cure(error, -ENOTSUP,
				   "build it without -prof, or use its own profiler: +RTS -hd");
	}
	if (!at->end_collection) {
		error__set(error, 0, "GHC's collector was not found in the code of %s", path);
		return error__cure(
			error, -ENOTSUP,
			"run a build that is not stripped, or install its debug symbols");
	}
	return 0;
}

static struct ghc_sizes sizes_of(const struct ghc_locations *at)
{
	/* A thread has a label from 9.6 on, and with -threaded an entry counts updates. */
	bool has_label = strverscmp(at->version, "9.6") >= 0;
	uint32_t entry_words = ghc_is_threaded(at) ? 4 : 3;

	return (struct ghc_sizes){
		.thread_words = THREAD_WORDS + has_label,
		.transaction_chunk_words =
			TRANSACTION_CHUNK_HEAD_WORDS + TRANSACTION_CHUNK_ENTRIES * entry_words,
	};
}

static bool read_process(void *state, uint64_t address, void *buffer, size_t size)
{
	const struct ghc_census *census = state;

	return process__read(census->process->process, address, buffer, size);
}

/* Only a collection of the oldest generation is worth a stop. */
static int choose_generation(struct ghc_census *census, struct trigger_condition *condition,
			     struct error *error)
{
	struct heap_walk *look =
		heap_walk__new((struct heap_memory){ read_process, census }, false);
	const struct ghc_heap *heap = &census->heap;
	struct ghc_collector collector;
	int err = 0;

	condition->argument = ARG(GHC_END_GENERATION);
	/* The usual one, for a runtime that has yet to start. The walk checks it. */
	condition->at_least = 1;
	if (ghc_collector__find(&collector, look, heap->thread_tables.items,
				heap->thread_tables.count))
		condition->at_least = (int32_t)collector.oldest;
	if (look->cure) {
		error__set(error, 0, "the heap of process %d cannot be walked: %s",
			   census->process->process->pid, look->problem);
		err = error__cure(error, -ENOTSUP, "%s", look->cure);
	}
	heap_walk__free(look);
	return err;
}

static void release(void *state)
{
	struct ghc_census *census = state;

	vec_free(&census->heap.thread_tables);
	free(census);
}

static void *prepare(const struct runtime_process *process, struct hold_point *point,
		     struct error *error)
{
	struct ghc_census *census;
	const struct ghc_locations *at = &((const struct ghc_facts *)process->own_facts)->at;
	addresses variables;

	if (!point) {
		error__set(error, 0,
			   "GHC's heap can be walked only right after a major collection");
		error__cure(error, 0, "leave out --now; to cause one, %s",
			    ghc_walker.how_to_collect);
		return NULL;
	}
	if (check_runtime(process, at, error))
		return NULL;
	census = xcalloc(1, sizeof(*census));
	census->process = process;
	census->heap.sizes = sizes_of(at);
	variables = ghc_find_thread_tables(process->file, at);
	vec_for_each(variable, &variables)
		vec_push(&census->heap.thread_tables, *variable + process->bias);
	vec_free(&variables);
	if (choose_generation(census, &point->condition, error)) {
		release(census);
		return NULL;
	}
	vec_push(&point->locations, (struct code_location){ .address = at->end_collection });
	return census;
}

static void walk_heap(void *state, struct heap_walk *walk)
{
	const struct ghc_census *census = state;

	ghc_heap__walk(&census->heap, walk);
}

static bool name_key(void *state, uint64_t key, struct type_name *name)
{
	struct ghc_census *census = state;

	return ghc_name_key(census->process->space, key, name);
}

const struct heap_walker ghc_walker = {
	.title = "GHC",
	.how_to_collect =
		"have it call System.Mem.performMajorGC; with -threaded, give it a little work and then none, which sets off the idle collection (+RTS -I)",
	.prepare = prepare,
	.walk = walk_heap,
	.name = name_key,
	.release = release,
};
