#include "runtime/go/locations.h"

#include "util/text.h"

#define MAX_CLOSURES 64
#define MAX_PROLOGUE 24
#define PACKAGE "runtime."

static const char *const function_names[GO_LOCATIONS] = {
	[GO_AT_STOP] = "stopTheWorldWithSema",
	[GO_AT_START] = "startTheWorldWithSema",
	[GO_AT_REFILL] = "(*mcache).refill",
	[GO_AT_RELEASE] = "(*mcache).releaseAll",
	[GO_AT_LARGE] = "(*mcache).allocLarge",
	[GO_AT_RESET_LIVE] = "(*gcControllerState).resetLive",
	[GO_AT_UPDATE] = "(*gcControllerState).update",
	[GO_AT_SYSTEM_STACK] = "systemstack",
};

/* The world is started on the system stack, and so from a closure. */
static const char *const starter_prefixes[GO_STARTERS] = {
	[GO_AFTER_SWEEP_TERMINATION] = "gcStart.func",
	[GO_AFTER_MARK_TERMINATION] = "gcMarkTermination.func",
	[GO_AFTER_FALSE_END] = "gcMarkDone.func",
};

struct closure {
	enum go_starter starter;
	struct address_range range;
};

struct search {
	struct address_range found[GO_LOCATIONS];
	int found_count;
	VEC(struct closure) closures;
};

/*
 * A package's Go code comes before its assembly, and that before the wrappers that share its names.
 * The runtime is among the first, so little of a large program's table is read.
 */
static bool consider(void *context, const char *name, struct address_range range)
{
	struct search *search = context;

	if (!text_starts_with(name, PACKAGE))
		return true;
	name += strlen(PACKAGE);
	for (int i = 0; i < GO_LOCATIONS; i++) {
		if (!search->found[i].end && !strcmp(name, function_names[i])) {
			search->found[i] = range;
			search->found_count++;
		}
	}
	for (int i = 0; i < GO_STARTERS && search->closures.count < MAX_CLOSURES; i++) {
		if (text_starts_with(name, starter_prefixes[i]))
			vec_push(&search->closures, (struct closure){ i, range });
	}
	return search->found_count < GO_LOCATIONS;
}

static void find_starters(struct go_locations *locations, const struct search *search)
{
	uint64_t start = search->found[GO_AT_START].start;
	int calls[GO_STARTERS] = { 0 };

	vec_for_each(closure, &search->closures) {
		struct listing listing;

		listing__read_range(&listing, locations->decoder.file, closure->range);
		vec_for_each(at, &listing.instructions) {
			if (start && at->flow == FLOW_CALL && at->target == start &&
			    at < vec_last(&listing.instructions))
				locations->starters[closure->starter] =
					calls[closure->starter]++ ? 0 : at[1].location.address;
		}
		vec_free(&listing.instructions);
	}
}

bool go_locations__open(struct go_locations *locations, const struct go_code *code)
{
	struct search search = { 0 };

	*locations = (struct go_locations){ .code = code };
	if (!decoder__open(&locations->decoder, code->file))
		return false;
	go_code__for_each(code, consider, &search);
	locations->has_runtime = search.found_count;
	for (int i = 0; i < GO_LOCATIONS; i++)
		listing__read_range(&locations->functions[i], locations->decoder.file,
				    search.found[i]);
	find_starters(locations, &search);
	vec_free(&search.closures);
	return true;
}

void go_locations__close(struct go_locations *locations)
{
	for (int i = 0; i < GO_LOCATIONS; i++)
		vec_free(&locations->functions[i].instructions);
	decoder__close(&locations->decoder);
}

/* Past the comparison with the stack's limit, which r14 leads to, and its branch. */
static const struct instruction *skip_stack_check(struct go_locations *locations,
						  const struct listing *listing, uint32_t wanted)
{
	vec_for_each(at, &listing->instructions) {
		const cs_insn *insn = decoder__at(&locations->decoder, at->location.address);

		if (!keeps_registers(insn, wanted) || at + 2 > vec_last(&listing->instructions))
			break;
		if (insn->id == X86_INS_CMP && insn->detail->x86.operands[1].type == X86_OP_MEM &&
		    insn->detail->x86.operands[1].mem.base == X86_REG_R14)
			return at[1].flow == FLOW_BRANCH ? at + 2 : NULL;
	}
	return NULL;
}

uint64_t go_locations__entry(struct go_locations *locations, enum go_location which,
			     uint32_t wanted)
{
	const struct listing *listing = &locations->functions[which];
	const struct instruction *first = skip_stack_check(locations, listing, wanted), *at = first;

	if (!first || is_jumped_into(listing, first->location.address, first->location.address))
		return 0;
	while (at->location.stepped && at - first < MAX_PROLOGUE &&
	       at < vec_last(&listing->instructions) &&
	       keeps_registers(decoder__at(&locations->decoder, at->location.address), wanted))
		at++;
	if (at->location.stepped ||
	    is_jumped_into(listing, first->location.address, at->location.address))
		at = first;
	return at->location.address;
}

static const struct instruction *only_exit(const struct listing *listing)
{
	const struct instruction *exit = NULL;

	vec_for_each(at, &listing->instructions) {
		if (at->flow == FLOW_RETURN && exit)
			return NULL;
		if (at->flow == FLOW_RETURN)
			exit = at;
	}
	return exit;
}

uint64_t go_locations__stopped(const struct go_locations *locations)
{
	const struct listing *listing = &locations->functions[GO_AT_STOP];
	const struct instruction *exit = only_exit(listing), *branch;

	if (!exit || exit == listing->instructions.items)
		return 0;
	for (branch = exit - 1; branch > listing->instructions.items && branch->flow == FLOW_ON;)
		branch--;
	if (branch->location.stepped ||
	    is_jumped_into(listing, branch->location.address + 1, exit->location.address))
		return 0;
	return branch->location.address;
}

uint64_t go_locations__started(const struct go_locations *locations)
{
	const struct instruction *exit = only_exit(&locations->functions[GO_AT_START]);

	return exit ? exit->location.address : 0;
}
