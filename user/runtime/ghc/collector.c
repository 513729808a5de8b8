/*
 * Nothing here has a symbol in a stripped program, so the structures are known by how they point
 * at each other: thread N has capability N, and each of its workspaces points back at it.
 */
#include "runtime/ghc/collector.h"

#define MAX_THREADS 4096
#define MAX_GENERATIONS 64
#define MAX_WORKSPACE_OFFSET 1024

/* 0 unless that entry of the array is the thread of that number. */
static uint64_t thread_at(struct heap_walk *walk, uint64_t threads, uint32_t number)
{
	uint64_t thread = heap_walk__word(walk, threads + (uint64_t)number * GHC_WORD);
	uint64_t capability = heap_walk__word(walk, thread + GHC_THREAD_CAPABILITY);
	uint32_t own;

	if (number >= MAX_THREADS ||
	    !heap_walk__read(walk, capability + GHC_CAP_NUMBER, &own, sizeof(own)) || own != number)
		return 0;
	return thread;
}

bool ghc_collector__workspace(const struct ghc_collector *collector, struct heap_walk *walk,
			      uint32_t thread, uint32_t generation, struct ghc_workspace *workspace)
{
	uint64_t address = thread_at(walk, collector->threads, thread);

	return address &&
	       heap_walk__read(walk,
			       address + collector->workspaces + generation * sizeof(*workspace),
			       workspace, sizeof(*workspace)) &&
	       workspace->thread == address;
}

static bool find_oldest(struct ghc_collector *collector, struct heap_walk *walk,
			struct ghc_generation *generation)
{
	struct ghc_workspace workspace;

	for (uint32_t number = 0; number < MAX_GENERATIONS; number++) {
		if (!ghc_collector__workspace(collector, walk, 0, number, &workspace) ||
		    !heap_walk__read(walk, workspace.generation, generation, sizeof(*generation)) ||
		    generation->number != number)
			break;
		collector->oldest = number;
		if (generation->to == workspace.generation)
			return true;
	}
	return false;
}

static bool find_workspaces(struct ghc_collector *collector, struct heap_walk *walk,
			    struct ghc_generation *oldest)
{
	if (!thread_at(walk, collector->threads, 0))
		return false;
	for (uint64_t offset = GHC_WORD; offset < MAX_WORKSPACE_OFFSET; offset += GHC_WORD) {
		collector->workspaces = offset;
		if (find_oldest(collector, walk, oldest))
			return true;
	}
	return false;
}

bool ghc_collector__find(struct ghc_collector *collector, struct heap_walk *walk,
			 const uint64_t *variables, size_t count)
{
	struct ghc_generation oldest;

	for (size_t i = 0; i < count; i++) {
		collector->threads = heap_walk__word(walk, variables[i]);
		if (!find_workspaces(collector, walk, &oldest))
			continue;
		/* Its segments count as the generation's blocks, but are not on that list. */
		if (oldest.block_count && !oldest.blocks)
			heap_walk__refuse(
				walk,
				"the non-moving collector marks it while the program runs, so no pause tells what is live",
				"for a census, run it without +RTS --nonmoving-gc (-xn)");
		return true;
	}
	return false;
}
