#include "runtime/cpython/collector.h"

#include "arch/x86_64/references.h"
#include "runtime/runtime.h"

/* What gc.DEBUG_STATS prints, from that function alone. */
#define DEBUG_MESSAGE "gc: collecting generation "
/* PyGC_Collect() calls it, or calls the function that runs gc.callbacks around it. */
#define MAX_CALL_DEPTH 2
#define MAX_VISITS 48

struct search {
	struct decoder decoder;
	VEC(uint64_t) visited;
	uint64_t found;
	unsigned int matches;
};

static bool is_first_visit(struct search *search, uint64_t function)
{
	vec_for_each(visited, &search->visited) {
		if (*visited == function)
			return false;
	}
	vec_push(&search->visited, function);
	return true;
}

static bool mentions_message(struct decoder *decoder, const struct listing *listing)
{
	vec_for_each(at, &listing->instructions) {
		if (at->flow == FLOW_ON && loads_text(decoder, at->location.address, DEBUG_MESSAGE))
			return true;
	}
	return false;
}

/* The compiler moves what seldom runs out of a function, and branches there and back. */
static bool has_message(struct decoder *decoder, const struct listing *listing)
{
	struct listing cold = { 0 };
	bool found = mentions_message(decoder, listing);

	vec_for_each(at, &listing->instructions) {
		if (!found && at->flow == FLOW_BRANCH && at->target &&
		    !range__holds(listing->range, at->target)) {
			found = listing__read(&cold, decoder->file, at->target) &&
				mentions_message(decoder, &cold);
			break;
		}
	}
	vec_free(&cold.instructions);
	return found;
}

static void visit(struct search *search, uint64_t function, int depth)
{
	struct listing listing;

	if (search->visited.count > MAX_VISITS || is_in_plt(search->decoder.file, function) ||
	    !is_first_visit(search, function) ||
	    !listing__read(&listing, search->decoder.file, function))
		return;
	if (depth && listing.range.start == function && has_message(&search->decoder, &listing)) {
		search->found = function;
		search->matches++;
	} else if (depth < MAX_CALL_DEPTH) {
		vec_for_each(at, &listing.instructions) {
			if (at->target && at->flow != FLOW_BRANCH &&
			    !range__holds(listing.range, at->target))
				visit(search, at->target, depth + 1);
		}
	}
	vec_free(&listing.instructions);
}

uint64_t cpython_find_collector(struct elf_file *file)
{
	uint64_t named = function_named(file, "gc_collect_main")
				 ?: function_named(file, "gc_collect_main.lto_priv.0");
	struct search search = { 0 };

	if (named || !decoder__open(&search.decoder, file))
		return named;
	visit(&search, function_named(file, "PyGC_Collect"), 0);
	decoder__close(&search.decoder);
	vec_free(&search.visited);
	return search.matches == 1 ? search.found : function_named(file, "_PyGC_Collect");
}

/* The call of invoke_gc_callback() that is passed the phase's name; NULL unless there is one. */
static const struct instruction *find_phase(struct decoder *decoder, const struct listing *listing,
					    const char *phase)
{
	const struct instruction *call = NULL;
	bool is_loaded = false;

	vec_for_each(at, &listing->instructions) {
		if (at->flow == FLOW_ON) {
			is_loaded |= loads_text(decoder, at->location.address, phase);
		} else if (is_loaded) {
			if (call || at->flow != FLOW_CALL || !at->target)
				return NULL;
			call = at;
			is_loaded = false;
		}
	}
	return call;
}

bool cpython_find_callbacks(struct elf_file *file, uint64_t collector,
			    struct cpython_callbacks *callbacks)
{
	struct decoder decoder;
	struct listing listing;

	*callbacks = (struct cpython_callbacks){ 0 };
	if (!decoder__open(&decoder, file))
		return false;
	if (listing__read(&listing, decoder.file, collector)) {
		const struct instruction *start = find_phase(&decoder, &listing, "start");
		const struct instruction *stop = find_phase(&decoder, &listing, "stop");

		if (start && stop && start != stop && start->target == stop->target &&
		    start < vec_last(&listing.instructions)) {
			callbacks->after_start = cheapest_from(&listing, start + 1);
			callbacks->before_stop = stop->location.address;
		}
		vec_free(&listing.instructions);
	}
	decoder__close(&decoder);
	return callbacks->after_start;
}
