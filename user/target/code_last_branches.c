/* The branches that a function takes last, which cost less to probe than its returns. */
#include "target/listing.h"

#define MAX_EPILOGUE 24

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
	return !at->location.stepped && is_epilogue(listing, listing__at(listing, at->target)) &&
	       (at->flow == FLOW_JUMP || (at->flow == FLOW_BRANCH && is_epilogue(listing, at + 1)));
}

/*
 * Adds the branches that lead into the straight stretch before an exit. False if one is not
 * last.
 */
static bool cover_exit(const struct listing *listing, const struct instruction *exit,
		       code_locations *locations)
{
	const struct instruction *first = exit;

	while (first > listing->instructions.items && first[-1].flow == FLOW_ON)
		first--;
	if (first == listing->instructions.items || first[-1].flow == FLOW_CALL)
		return false;
	vec_for_each(at, &listing->instructions) {
		bool falls_in = at + 1 == first && at->flow == FLOW_BRANCH;
		bool jumps_in = at->target >= first->location.address &&
				at->target <= exit->location.address;

		if (at->flow == FLOW_SWITCH ||
		    ((falls_in || jumps_in) && !is_last_branch(listing, at)))
			return false;
		if (falls_in || jumps_in)
			vec_push(locations, at->location);
	}
	return true;
}

bool code_find_last_branches(struct elf_file *file, uint64_t function, code_locations *locations)
{
	struct listing listing;
	bool covered;

	covered = listing__read(&listing, file, function);
	vec_for_each(at, &listing.instructions) {
		/* A direct jump away may be to a part of this function that lies elsewhere. */
		if (at->flow != FLOW_CALL && at->target && !range__holds(listing.range, at->target))
			covered = false;
		else if (is_exit(&listing, at))
			covered = covered && cover_exit(&listing, at, locations);
	}
	if (!covered)
		vec_free(locations);
	vec_free(&listing.instructions);
	return locations->count > 0;
}
