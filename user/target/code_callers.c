/* Places in a function's callers. */
#include "target/listing.h"

/* A runtime's own code lies together, even in a large program. */
#define CALLER_REACH (UINT64_C(1) << 18)
#define MAX_CALLERS 8
#define MAX_RETURN_LOCATIONS 64
#define MAX_TEXT_SIZE (UINT64_C(512) << 20)
#define TEXT_CHUNK (1 << 20)
/* So that a call which straddles two chunks is whole in the first. */
#define CHUNK_OVERLAP 4
#define MAX_CALLEES 64
#define CALL_DEPTH 2

/* The first emulated instruction after a call, with nothing between that could take time. */
static const struct instruction *after_call(const struct listing *listing,
					    const struct instruction *call)
{
	for (const struct instruction *at = call + 1;
	     call->flow == FLOW_CALL && at <= vec_last(&listing->instructions) &&
	     at - call <= MAX_SKIPPED;
	     at++) {
		if (!at->location.stepped)
			return at;
		if (at->flow != FLOW_ON)
			break;
	}
	return NULL;
}

/* The bytes at `address` look like a call of the function. False if they are one, of no use. */
static bool take_caller(struct elf_file *file, uint64_t address, uint64_t function, bool after,
			code_locations *locations)
{
	const struct instruction *call, *location = NULL;
	struct listing listing;
	bool usable = listing__read(&listing, file, address);

	call = listing__at(&listing, address)
		       ?: listing__at(&listing, address - 1); /* with a prefix */
	if (call && call->target == function) {
		location = after ? after_call(&listing, call) : call;
		usable = location;
	}
	if (location)
		vec_push(locations, location->location);
	vec_free(&listing.instructions);
	return usable;
}

/* Every place nearby whose bytes read as a call of the function or a jump to it. */
static void find_candidates(struct elf_file *file, uint64_t function, code_locations *candidates)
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
	code_locations candidates = { 0 };
	bool many;

	find_candidates(file, function, &candidates);
	many = candidates.count > MAX_CALLERS;
	vec_free(&candidates);
	return many;
}

bool code_find_callers(struct elf_file *file, uint64_t function, bool after,
		       code_locations *locations)
{
	code_locations candidates = { 0 };
	bool usable;

	find_candidates(file, function, &candidates);
	usable = candidates.count <= MAX_CALLERS;
	vec_for_each(candidate, &candidates)
		usable =
			usable && take_caller(file, candidate->address, function, after, locations);
	if (!usable)
		vec_free(locations);
	vec_free(&candidates);
	return locations->count > 0;
}

static bool find_all_candidates(struct elf_file *file, uint64_t function,
				code_locations *candidates)
{
	struct address_range text;
	uint8_t *bytes;

	if (!elf_file__section_range(file, ".text", &text) || text.end - text.start > MAX_TEXT_SIZE)
		return false;
	bytes = xmalloc(TEXT_CHUNK + CHUNK_OVERLAP);
	for (uint64_t at = text.start; at < text.end && candidates->count <= MAX_RETURN_LOCATIONS;
	     at += TEXT_CHUNK) {
		size_t size = MIN(text.end - at, TEXT_CHUNK + CHUNK_OVERLAP);

		find_transfers_to(function, bytes, elf_file__read(file, at, bytes, size), at,
				  candidates);
	}
	free(bytes);
	return candidates->count <= MAX_RETURN_LOCATIONS;
}

static bool is_jumped_to(const struct listing *listing, uint64_t address)
{
	vec_for_each(at, &listing->instructions) {
		if (at->target == address)
			return true;
	}
	return false;
}

/* As take_caller(). A jump back to the function's own start is a loop, and no caller. */
static bool take_return_location(struct elf_file *file, uint64_t address, uint64_t function,
				 code_locations *locations)
{
	const struct instruction *call;
	struct listing listing;
	bool usable = listing__read(&listing, file, address);

	call = listing__at(&listing, address) ?: listing__at(&listing, address - 1);
	if (call && call->target == function && call->flow != FLOW_CALL) {
		usable = range__holds(listing.range, function);
	} else if (call && call->target == function && call < vec_last(&listing.instructions)) {
		usable = !call[1].location.barred &&
			 !is_jumped_to(&listing, call[1].location.address);
		vec_push(locations, call[1].location);
	}
	vec_free(&listing.instructions);
	return usable;
}

bool code_find_return_locations(struct elf_file *file, uint64_t function, code_locations *locations)
{
	code_locations candidates = { 0 };
	bool usable = find_all_candidates(file, function, &candidates);

	vec_for_each(candidate, &candidates)
		usable = usable &&
			 take_return_location(file, candidate->address, function, locations);
	if (!usable)
		vec_free(locations);
	vec_free(&candidates);
	return locations->count > 0;
}

struct address_range code_span_of_calls(struct elf_file *file, uint64_t function)
{
	struct address_range span = { function, function + 1 };
	struct {
		uint64_t address;
		int depth;
	} queue[MAX_CALLEES] = { { function, 0 } };

	for (size_t next = 0, count = 1; next < count; next++) {
		struct listing listing;

		if (is_in_plt(file, queue[next].address) ||
		    !listing__read(&listing, file, queue[next].address))
			continue;
		range__widen(&span, listing.range.start, listing.range.end);
		vec_for_each(at, &listing.instructions) {
			if (!at->target || range__holds(listing.range, at->target) ||
			    queue[next].depth == CALL_DEPTH || count == MAX_CALLEES)
				continue;
			queue[count].address = at->target;
			queue[count++].depth = queue[next].depth + 1;
		}
		vec_free(&listing.instructions);
	}
	return span;
}
