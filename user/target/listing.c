#include "target/listing.h"

#include "util/text.h"

#define MAX_FUNCTION_SIZE (1 << 20)

bool is_in_plt(struct elf_file *file, uint64_t address)
{
	const char *section = elf_file__section_at(file, address);

	return section && (text_starts_with(section, ".plt") || !strcmp(section, ".iplt"));
}

bool is_in_got(struct elf_file *file, uint64_t address)
{
	const char *section = elf_file__section_at(file, address);

	return section && !strcmp(section, ".got");
}

static int compare_to_instruction(const void *address, const void *instruction)
{
	return COMPARE(*(const uint64_t *)address,
		       ((const struct instruction *)instruction)->location.address);
}

const struct instruction *listing__at(const struct listing *listing, uint64_t address)
{
	if (!listing->instructions.count)
		return NULL;
	return bsearch(&address, listing->instructions.items, listing->instructions.count,
		       sizeof(struct instruction), compare_to_instruction);
}

bool listing__read_range(struct listing *listing, struct elf_file *file,
			 struct address_range function)
{
	bool certain;

	*listing = (struct listing){ .range = function };
	if (function.start >= function.end || function.end - function.start > MAX_FUNCTION_SIZE)
		return false;
	certain = listing__decode(listing, file);
	vec_for_each(instruction, &listing->instructions) {
		if (range__holds(function, instruction->target) &&
		    !listing__at(listing, instruction->target))
			certain = false;
	}
	if (!certain)
		vec_free(&listing->instructions);
	return certain;
}

bool listing__read(struct listing *listing, struct elf_file *file, uint64_t address)
{
	struct address_range function;

	if (!elf_file__function_range(file, address, &function))
		function = (struct address_range){ 0 };
	return listing__read_range(listing, file, function);
}

bool may_be_reentered(struct elf_file *file, uint64_t function, uint64_t last)
{
	struct listing listing;
	bool may_be = !listing__read(&listing, file, function);

	vec_for_each(instruction, &listing.instructions)
		may_be |= instruction->target > function && instruction->target <= last;
	vec_free(&listing.instructions);
	return may_be;
}

bool code_location_at(struct elf_file *file, uint64_t address, struct code_location *location)
{
	struct address_range function;

	return elf_file__function_range(file, address, &function) &&
	       code_location_within(file, function, address, location);
}

bool code_location_within(struct elf_file *file, struct address_range function, uint64_t address,
			  struct code_location *location)
{
	const struct instruction *found;
	struct listing listing;

	listing__read_range(&listing, file, function);
	found = listing__at(&listing, address);
	if (found)
		*location = found->location;
	vec_free(&listing.instructions);
	return found != NULL;
}
