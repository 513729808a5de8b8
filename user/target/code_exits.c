/* The ways out of a function, so that its end can be seen without a return probe. */
#include "target/listing.h"

#define MAX_FOLLOWED_FUNCTIONS 16
#define MAX_EXITS 64
#define MAX_EPILOGUE 24

struct exit_search {
	struct elf_file *file;
	VEC(struct listing) functions;
	code_sites exits;
	bool some_jump;
	bool some_barred;
};

/* False where the jump leads out of sight, or to a helper whose returns would trap all the time. */
static bool follow_jump(struct exit_search *search, uint64_t target)
{
	struct listing listing;

	vec_for_each(known, &search->functions) {
		if (range__holds(known->range, target))
			return true;
	}
	if (search->functions.count && code_has_many_callers(search->file, target))
		return false;
	if (!target || is_in_plt(search->file, target) ||
	    search->functions.count == MAX_FOLLOWED_FUNCTIONS ||
	    !listing__read(&listing, search->file, target))
		return false;
	vec_push(&search->functions, listing);
	return true;
}

/* The listing comes by value, since following a jump moves it. */
static void collect_exits(struct exit_search *search, struct listing listing)
{
	vec_for_each(instruction, &listing.instructions) {
		bool jumps = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
		bool escapes = jumps && !follow_jump(search, instruction->target);

		search->some_jump |= escapes;
		/* A branch is no exit when it is not taken. */
		if (instruction->flow == FLOW_RETURN ||
		    (escapes && instruction->flow == FLOW_JUMP)) {
			vec_push(&search->exits, instruction->site);
			search->some_barred |= instruction->site.barred;
		}
	}
}

enum exits code_find_exits(struct elf_file *file, uint64_t function, code_sites *exits)
{
	struct exit_search search = { .file = file };
	enum exits found = EXITS_UNKNOWN;

	follow_jump(&search, function);
	for (size_t i = 0; i < search.functions.count; i++)
		collect_exits(&search, search.functions.items[i]);
	if (search.functions.count && search.exits.count <= MAX_EXITS && !search.some_barred) {
		found = search.some_jump ? EXITS_SOME_JUMP : EXITS_ALL;
		vec_for_each(exit, &search.exits)
			vec_push(exits, *exit);
	}
	vec_for_each(listing, &search.functions)
		vec_free(&listing->instructions);
	vec_free(&search.functions);
	vec_free(&search.exits);
	return found;
}

static bool is_exit(const struct listing *listing, const struct instruction *at)
{
	return at->flow == FLOW_RETURN ||
	       (at->flow == FLOW_JUMP && !range__holds(listing->range, at->target));
}

/* Whether nothing is left to do from there on but to tidy up and leave. */
static bool is_epilogue(const struct listing *listing, const struct instruction *at)
{
	const struct instruction *last = vec_last(&listing->instructions);

	for (int steps = 0; at && at <= last && steps < MAX_EPILOGUE; steps++) {
		/*
		 * A function ends in a call only if that never returns, as when its stack is
		 * smashed.
		 */
		if (is_exit(listing, at) || (at == last && at->flow == FLOW_CALL))
			return true;
		if (at->flow != FLOW_ON && at->flow != FLOW_JUMP)
			break;
		at = at->flow == FLOW_JUMP ? listing__at(listing, at->target) : at + 1;
	}
	return false;
}

static bool is_last_branch(const struct listing *listing, const struct instruction *at)
{
	return !at->site.stepped && is_epilogue(listing, listing__at(listing, at->target)) &&
	       (at->flow == FLOW_JUMP || (at->flow == FLOW_BRANCH && is_epilogue(listing, at + 1)));
}

/*
 * Adds the branches that lead into the straight stretch before an exit. False if one is not
 * last.
 */
static bool cover_exit(const struct listing *listing, const struct instruction *exit,
		       code_sites *sites)
{
	const struct instruction *first = exit;

	while (first > listing->instructions.items && first[-1].flow == FLOW_ON)
		first--;
	if (first == listing->instructions.items || first[-1].flow == FLOW_CALL)
		return false;
	vec_for_each(at, &listing->instructions) {
		bool falls_in = at + 1 == first && at->flow == FLOW_BRANCH;
		bool jumps_in =
			at->target >= first->site.address && at->target <= exit->site.address;

		if (at->flow == FLOW_SWITCH ||
		    ((falls_in || jumps_in) && !is_last_branch(listing, at)))
			return false;
		if (falls_in || jumps_in)
			vec_push(sites, at->site);
	}
	return true;
}

bool code_find_last_branches(struct elf_file *file, uint64_t function, code_sites *sites)
{
	struct listing listing;
	bool covered;

	covered = listing__read(&listing, file, function);
	vec_for_each(at, &listing.instructions) {
		/* A direct jump away may be to a part of this function that lies elsewhere. */
		if (at->flow != FLOW_CALL && at->target && !range__holds(listing.range, at->target))
			covered = false;
		else if (is_exit(&listing, at))
			covered = covered && cover_exit(&listing, at, sites);
	}
	if (!covered)
		vec_free(sites);
	vec_free(&listing.instructions);
	return sites->count > 0;
}
