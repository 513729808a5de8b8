/*
 * Under --inject --live, each free that goes round the sampler library traps. That is the one cost
 * of such a heap which the program decides, so it is held to the budget.
 */
#include "gctrace/sampler_library.h"
#include "trace/heap.h"
#include "trace/tracee.h"

static void close_foreign_links(struct probes *probes, links *all)
{
	links foreign = { 0 };

	for (size_t i = all->count; i--;) {
		if (all->items[i].file_fd == elf_file__fd(probes->file))
			continue;
		vec_push(&foreign, all->items[i]);
		vec_remove(all, i);
	}
	links__close_later(&foreign, probes->session->workers);
}

void heap__judge_bypass(struct heap *heap, uint64_t wall_ns, unsigned int spenders)
{
	struct probes *probes = &heap->probes;
	struct session *session = probes->session;
	double spent_ns = (double)probes__take(probes, entry_free_ns);

	if (heap__method(heap) != METHOD_PRELOAD || !probes->set->elsewhere.count ||
	    !session->options->budget ||
	    !governor__evicts(&session->governor, spent_ns, wall_ns, spenders))
		return;
	heap__stop_following(heap);
	close_foreign_links(probes, &probes->attached);
	close_foreign_links(probes, &probes->keepers);
	diagnose_sampler_misses_frees(probes__about(probes),
				      session->options->sampler_library ?: SAMPLER_LIBRARY);
}
