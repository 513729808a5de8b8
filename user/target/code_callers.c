/* Places in a function's callers. */
#include "target/listing.h"

/* A runtime's own code lies together, even in a large program. */
#define CALLER_REACH (UINT64_C(1) << 18)
#define MAX_CALLERS 8

/* The first emulated instruction after a call, with nothing between that could take time. */
static const struct instruction *after_call(const struct listing *listing,
					    const struct instruction *call)
{
	for (const struct instruction *at = call + 1;
	     call->flow == FLOW_CALL && at <= vec_last(&listing->instructions) &&
	     at - call <= MAX_SKIPPED;
	     at++) {
		if (!at->site.stepped)
			return at;
		if (at->flow != FLOW_ON)
			break;
	}
	return NULL;
}

/* The bytes at `address` look like a call of the function. False if they are one, of no use. */
static bool take_caller(struct elf_file *file, uint64_t address, uint64_t function, bool after,
			code_sites *sites)
{
	const struct instruction *call, *site = NULL;
	struct listing listing;
	bool usable = listing__read(&listing, file, address);

	call = listing__at(&listing, address)
		       ?: listing__at(&listing, address - 1); /* with a prefix */
	if (call && call->target == function) {
		site = after ? after_call(&listing, call) : call;
		usable = site;
	}
	if (site)
		vec_push(sites, site->site);
	vec_free(&listing.instructions);
	return usable;
}

/* Every place nearby whose bytes read as a call of the function or a jump to it. */
static void find_candidates(struct elf_file *file, uint64_t function, code_sites *candidates)
{
	struct address_range text;
	uint8_t *bytes;
	size_t size;

	if (!elf_file__section_range(file, ".text", &text) || !range__holds(text, function))
		return;
	text.start = function - MIN(function - text.start, CALLER_REACH);
	size = MIN(text.end - text.start, 2 * CALLER_REACH);
	bytes = xmalloc(size);
	size = elf_file__read(file, text.start, bytes, size);
	find_transfers_to(function, bytes, size, text.start, candidates);
	free(bytes);
}

bool code_has_many_callers(struct elf_file *file, uint64_t function)
{
	code_sites candidates = { 0 };
	bool many;

	find_candidates(file, function, &candidates);
	many = candidates.count > MAX_CALLERS;
	vec_free(&candidates);
	return many;
}

bool code_find_callers(struct elf_file *file, uint64_t function, bool after, code_sites *sites)
{
	code_sites candidates = { 0 };
	bool usable;

	find_candidates(file, function, &candidates);
	usable = candidates.count <= MAX_CALLERS;
	vec_for_each(candidate, &candidates)
		usable = usable && take_caller(file, candidate->address, function, after, sites);
	if (!usable)
		vec_free(sites);
	vec_free(&candidates);
	return sites->count > 0;
}
