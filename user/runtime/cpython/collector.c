#include "runtime/cpython/collector.h"

#include "target/references.h"

/* What gc.DEBUG_STATS prints, from that function alone. */
#define LANDMARK "gc: collecting generation "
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

static bool mentions_landmark(struct decoder *decoder, const struct listing *listing)
{
	vec_for_each(at, &listing->instructions) {
		if (at->flow == FLOW_ON && loads_text(decoder, at->site.address, LANDMARK))
			return true;
	}
	return false;
}

/* The compiler moves what seldom runs out of a function, and branches there and back. */
static bool has_landmark(struct decoder *decoder, const struct listing *listing)
{
	struct listing cold = { 0 };
	bool found = mentions_landmark(decoder, listing);

	vec_for_each(at, &listing->instructions) {
		if (!found && at->flow == FLOW_BRANCH && at->target &&
		    !range__holds(listing->range, at->target)) {
			found = decoder__list(decoder, at->target, &cold) &&
				mentions_landmark(decoder, &cold);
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
	    !decoder__list(&search->decoder, function, &listing))
		return;
	if (depth && listing.range.start == function && has_landmark(&search->decoder, &listing)) {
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
	static const char *const names[] = { "gc_collect_main", "gc_collect_main.lto_priv.0" };
	struct search search = { 0 };
	struct elf_symbol symbol;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (elf_file__symbol(file, names[i], &symbol) && symbol.is_function)
			return symbol.address;
	}
	if (!elf_file__symbol(file, "PyGC_Collect", &symbol) ||
	    !decoder__open(&search.decoder, file))
		return 0;
	visit(&search, symbol.address, 0);
	decoder__close(&search.decoder);
	vec_free(&search.visited);
	if (search.matches == 1)
		return search.found;
	return elf_file__symbol(file, "_PyGC_Collect", &symbol) ? symbol.address : 0;
}
