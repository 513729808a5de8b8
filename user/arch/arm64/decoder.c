/* A function's listing. Every word decodes as something, so the danger here is to probe data. */
#include "arch/arm64/a64.h"
#include "target/listing.h"

/* The architecture promises progress only to loops of up to 128 bytes. */
#define MAX_EXCLUSIVE_LENGTH 32

/* Compilers add a table's entry to a label, and jump there. */
static bool is_switch(uint32_t insn, uint32_t before)
{
	return a64_is_add_register(before) && a64_rd(before) == a64_rn(insn);
}

static enum flow flow_of(uint32_t insn, uint32_t before)
{
	if (a64_is_ret(insn))
		return FLOW_RETURN;
	if (a64_is_call(insn))
		return FLOW_CALL;
	if (a64_is_br(insn))
		return is_switch(insn, before) ? FLOW_SWITCH : FLOW_JUMP;
	if (a64_is_b(insn))
		return FLOW_JUMP;
	return a64_is_conditional(insn) ? FLOW_BRANCH : FLOW_ON;
}

static void bar(struct instruction *instruction)
{
	instruction->location.barred = instruction->location.stepped = true;
}

/*
 * A trap between an exclusive load and its store makes the store fail each time, and the thread
 * spin for ever. The kernel checks that for its own code, but not for a process's.
 */
static void bar_exclusive_stretch(struct listing *listing, const uint32_t *words, size_t load)
{
	size_t end = MIN(load + MAX_EXCLUSIVE_LENGTH, listing->instructions.count);

	for (size_t i = load + 1; i < end && !a64_is_exclusive(words[i]) && !a64_is_ret(words[i]);
	     i++)
		bar(&listing->instructions.items[i]);
}

static void mark_literal(struct listing *listing, uint32_t load, uint64_t address)
{
	/* By opc, for general registers and then for vector ones. */
	static const uint8_t words[2][4] = { { 1, 2, 1, 0 }, { 1, 2, 4, 0 } };
	uint64_t at = address + (uint64_t)a64_signed_field(load, 5, 19) * A64_SIZE;

	for (int left = words[a64_field(load, 26, 1)][load >> 30]; left; left--, at += A64_SIZE) {
		if (range__holds(listing->range, at)) {
			struct instruction *data =
				&listing->instructions
					 .items[(at - listing->range.start) / A64_SIZE];

			*data = (struct instruction){ .location.address = at };
			bar(data);
		}
	}
}

/* A label whose address is taken may head a table of any length, unless a switch adds to it. */
static bool may_point_at_data(const struct listing *listing, const uint32_t *words, size_t adr)
{
	uint64_t label = listing->range.start +
			 (adr + (uint64_t)a64_signed_field(words[adr], 5, 19)) * A64_SIZE;

	if (label == listing->range.start || !range__holds(listing->range, label))
		return false;
	for (size_t i = adr + 1; i < listing->instructions.count && i <= adr + MAX_SKIPPED; i++) {
		if (listing->instructions.items[i].flow == FLOW_SWITCH)
			return a64_rn(words[i - 1]) != a64_rd(words[adr]);
	}
	return true;
}

bool listing__decode(struct listing *listing, struct elf_file *file)
{
	size_t size = listing->range.end - listing->range.start, count = size / A64_SIZE;
	uint32_t *words = xmalloc(size);
	bool certain = !(listing->range.start % A64_SIZE) && !(size % A64_SIZE) &&
		       elf_file__read(file, listing->range.start, words, size) == size;

	for (size_t i = 0; certain && i < count; i++) {
		uint64_t at = listing->range.start + i * A64_SIZE;
		struct code_location location = { at, !a64_is_simulated(words[i]),
						  a64_is_barred(words[i]) };

		vec_push(&listing->instructions,
			 (struct instruction){
				 location, a64_target(words[i], at),
				 flow_of(words[i], i ? words[i - 1] : A64_UNDEFINED) });
	}
	for (size_t i = 0; certain && i < count; i++) {
		if (a64_is_exclusive_load(words[i]))
			bar_exclusive_stretch(listing, words, i);
		else if (a64_is_literal_load(words[i]))
			mark_literal(listing, words[i], listing->range.start + i * A64_SIZE);
		else if (a64_is_adr(words[i]))
			certain = !may_point_at_data(listing, words, i);
	}
	free(words);
	return certain;
}

uint64_t end_of_line(struct elf_file *file, uint64_t address)
{
	for (uint64_t at = address; at - address < MAX_LINE_SIZE; at += A64_SIZE) {
		if (a64_ends_line(a64_at(file, at)))
			return at + A64_SIZE;
	}
	return 0;
}

/* A stub starts with adrp x16, PAGE; ldr x17, [x16, #OFFSET], perhaps after a landing pad. */
uint64_t slot_of_jump(struct elf_file *file, uint64_t address)
{
	uint64_t at = address + (a64_is_bti(a64_at(file, address)) ? A64_SIZE : 0);
	uint32_t adrp = a64_at(file, at), load = a64_at(file, at + A64_SIZE);
	uint64_t pages = (uint64_t)a64_signed_field(adrp, 5, 19) * 4 + a64_field(adrp, 29, 2);

	if (!a64_is_adrp(adrp) || !a64_is_word_load(load) || a64_rn(load) != a64_rd(adrp))
		return 0;
	return (((at >> 12) + pages) << 12) + a64_field(load, 10, 12) * sizeof(uint64_t);
}

bool starts_like_memset(struct elf_file *file, uint64_t function)
{
	uint32_t first = a64_at(file, function);

	return a64_is_byte_spread(a64_is_hint(first) ? a64_at(file, function + A64_SIZE) : first);
}

void find_transfers_to(uint64_t function, const uint8_t *bytes, size_t size, uint64_t start,
		       code_locations *places)
{
	for (size_t at = -start % A64_SIZE; at + A64_SIZE <= size; at += A64_SIZE) {
		uint32_t insn;

		memcpy(&insn, bytes + at, sizeof(insn));
		if ((a64_is_b(insn) || a64_is_bl(insn)) && a64_target(insn, start + at) == function)
			vec_push(places, (struct code_location){ .address = start + at });
	}
}
