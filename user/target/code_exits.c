/*
 * The ways out of a function. Its end is seen by probes on these, never by a return probe: that
 * swaps the return address, which breaks exceptions and programs that switch stacks, and makes a
 * system call that a seccomp filter may kill for.
 */
#include "target/linkage.h"
#include "target/listing.h"

#define MAX_FUNCTIONS 16
#define MAX_PARTS 512
#define MAX_EXITS 64
#define MAX_ANSWER_SIZE (128 << 10)
#define FILL_FUNCTION "memset"

struct exit_search {
	struct elf_file *file;
	bool is_exhaustive;
	struct function_exits *exits;

	VEC(struct listing) parts; /* whole functions, or straight lines where none is known */
	size_t functions;
	struct linkage linkage; /* read when it is first needed */
	bool has_linkage;
	bool is_uncertain;
};

static bool read_part(struct exit_search *search, uint64_t address, struct listing *part)
{
	struct address_range range;

	if (!elf_file__function_range(search->file, address, &range))
		range = (struct address_range){ address, end_of_line(search->file, address) };
	else if (search->functions++ >= MAX_FUNCTIONS)
		return false;
	return listing__read_range(part, search->file, range);
}

static bool is_followed(struct exit_search *search, uint64_t target)
{
	vec_for_each(known, &search->parts) {
		if (range__holds(known->range, target)) {
			search->is_uncertain |= !listing__at(known, target);
			return true;
		}
	}
	return false;
}

/* False where the jump leads out of sight. */
static bool follow(struct exit_search *search, uint64_t target)
{
	struct listing part;

	if (is_followed(search, target))
		return true;
	if (!target || search->parts.count == MAX_PARTS || is_in_plt(search->file, target) ||
	    (search->parts.count && !search->is_exhaustive &&
	     code_has_many_callers(search->file, target)) ||
	    !read_part(search, target, &part))
		return false;
	search->is_uncertain |= !listing__at(&part, target);
	vec_push(&search->parts, part);
	return true;
}

static struct slot destination_of(struct exit_search *search, const struct instruction *jump)
{
	struct slot slot = { .name = "", .function = jump->target };
	uint64_t address;

	if (jump->target && !is_in_plt(search->file, jump->target))
		return slot;
	address = slot_of_jump(search->file, jump->target ?: jump->location.address);
	if (address && !search->has_linkage) {
		linkage__read(&search->linkage, search->file);
		search->has_linkage = true;
	}
	if (!address || !linkage__slot(&search->linkage, address, &slot))
		slot.function = 0;
	return slot;
}

static bool is_fill(struct elf_file *file, const struct slot *to)
{
	if (to->resolver)
		return is_resolver_of(file, to->resolver, FILL_FUNCTION);
	if (!to->function)
		return !strcmp(to->name, FILL_FUNCTION);
	return to->function == elf_file__symbol_address(file, FILL_FUNCTION) ||
	       starts_like_memset(file, to->function);
}

static void take_jump(struct exit_search *search, const struct instruction *jump)
{
	struct function_exits *exits = search->exits;
	struct slot to = destination_of(search, jump);
	bool fills = is_fill(search->file, &to);

	if (!fills && follow(search, to.function))
		return;
	exits->escapes = true;
	/* A branch is no exit when it is not taken. */
	if (jump->flow == FLOW_JUMP)
		vec_push(fills ? &exits->fills : &exits->jumps, jump->location);
	if (!fills && !to.function && *to.name && exits->imports.count < MAX_FUNCTIONS)
		vec_push(&exits->imports, xstrdup(to.name));
}

/* The listing comes by value, since following a jump moves it. */
static void collect_exits(struct exit_search *search, struct listing part)
{
	vec_for_each(at, &part.instructions) {
		if (at->flow == FLOW_RETURN)
			vec_push(&search->exits->returns, at->location);
		else if ((at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH) &&
			 !is_followed(search, at->target))
			take_jump(search, at);
	}
}

static int compare_locations(const void *a, const void *b)
{
	return COMPARE(((const struct code_location *)a)->address,
		       ((const struct code_location *)b)->address);
}

/* Lines may overlap. False if a probe point cannot take a probe, or is inside an instruction of
 * another.
 */
static bool settle_locations(const struct exit_search *search, code_locations *locations)
{
	size_t kept = 0;

	vec_sort(locations, compare_locations);
	vec_for_each(location, locations) {
		if (kept && locations->items[kept - 1].address == location->address)
			continue;
		if (location->barred || kept == MAX_EXITS)
			return false;
		vec_for_each(part, &search->parts) {
			if (range__holds(part->range, location->address) &&
			    !listing__at(part, location->address))
				return false;
		}
		locations->items[kept++] = *location;
	}
	locations->count = kept;
	return true;
}

static void find_exits(void *file, struct message *request, struct message *answer)
{
	uint64_t function = message__take_number(request);
	struct function_exits exits = { 0 };
	struct exit_search search = { file, message__take_number(request), .exits = &exits };
	bool found = follow(&search, function);

	for (size_t i = 0; i < search.parts.count; i++)
		collect_exits(&search, search.parts.items[i]);
	if (found && !search.is_uncertain && settle_locations(&search, &exits.returns) &&
	    settle_locations(&search, &exits.fills) && settle_locations(&search, &exits.jumps)) {
		message__put_vec(answer, &exits.returns);
		message__put_vec(answer, &exits.fills);
		message__put_vec(answer, &exits.jumps);
		message__put_number(answer, exits.escapes);
		vec_for_each(name, &exits.imports)
			message__put_text(answer, *name);
	}
	function_exits__clear(&exits);
	vec_for_each(part, &search.parts)
		vec_free(&part->instructions);
	vec_free(&search.parts);
	linkage__clear(&search.linkage);
}

static void take_locations(struct message *answer, code_locations *locations)
{
	message__take_vec(answer, locations, MAX_EXITS);
	vec_for_each(location, locations) {
		normalise_bool(&location->stepped);
		normalise_bool(&location->barred);
	}
}

bool function_exits__find(struct function_exits *exits, struct elf_file *file, uint64_t function,
			  bool is_exhaustive)
{
	const uint64_t question[] = { function, is_exhaustive };
	struct message request = message__borrow(question, sizeof(question)), answer;
	const char *name;
	bool found;

	*exits = (struct function_exits){ 0 };
	elf_file__recall(file, find_exits, &request, &answer, MAX_ANSWER_SIZE);
	take_locations(&answer, &exits->returns);
	take_locations(&answer, &exits->fills);
	take_locations(&answer, &exits->jumps);
	exits->escapes = message__take_number(&answer);
	found = !answer.has_failed;
	while (exits->imports.count < MAX_FUNCTIONS && (name = message__take_text(&answer)))
		vec_push(&exits->imports, xstrdup(name));
	if (!found)
		function_exits__clear(exits);
	message__clear(&answer);
	return found;
}

void function_exits__clear(struct function_exits *exits)
{
	vec_free(&exits->returns);
	vec_free(&exits->fills);
	vec_free(&exits->jumps);
	vec_for_each(name, &exits->imports)
		free(*name);
	vec_free(&exits->imports);
}

enum exits code_find_exits(struct elf_file *file, uint64_t function, code_locations *locations)
{
	struct function_exits exits;

	if (!function_exits__find(&exits, file, function, false))
		return EXITS_UNKNOWN;
	vec_for_each(location, &exits.returns)
		vec_push(locations, *location);
	vec_for_each(location, &exits.fills)
		vec_push(locations, *location);
	vec_for_each(location, &exits.jumps)
		vec_push(locations, *location);
	function_exits__clear(&exits);
	return exits.escapes ? EXITS_SOME_JUMP : EXITS_ALL;
}
