#include "runtime/ruby/globals.h"

#include "arch/x86_64/references.h"

#define MAX_ACCESSOR_LENGTH 16
#define SYMBOLS_IDS 16 /* in rb_symbols_t, symbol.h */
#define MAX_LOOKUP_VARIABLES 16

/* The offset, if it loads from a register plus that; or -1. */
static int64_t loaded_field(const cs_insn *insn)
{
	const cs_x86_op *source = &insn->detail->x86.operands[1];

	if ((insn->id != X86_INS_MOV && insn->id != X86_INS_MOVZX) || source->type != X86_OP_MEM ||
	    source->mem.index || !source->mem.base || source->mem.base == X86_REG_RSP)
		return -1;
	return source->mem.base == X86_REG_RIP ? 0 : source->mem.disp;
}

/* rb_during_gc() is a chain of loads from a variable to the flags, and then a shift. */
static bool find_flags(struct decoder *decoder, struct ruby_objspace *objspace)
{
	uint64_t at = elf_file__symbol_address(decoder->file, "rb_during_gc");

	for_each_instruction(insn, decoder, at, MAX_ACCESSOR_LENGTH)
	{
		const cs_x86_op *source = &insn->detail->x86.operands[1];
		int64_t field = loaded_field(insn);

		if (insn->id == X86_INS_SHR)
			return objspace->root && objspace->flags && source->type == X86_OP_IMM &&
			       source->imm == RUBY_DURING_GC_BIT;
		if (insn->id == X86_INS_CALL || insn->id == X86_INS_RET)
			break;
		objspace->root = objspace->root ?: address_used_by(insn);
		if (field < 0)
			continue;
		if (source->size < sizeof(uint64_t))
			objspace->flags = (uint32_t)field;
		else if (objspace->hop_count < RUBY_MAX_HOPS)
			objspace->hops[objspace->hop_count++] = (uint32_t)field;
		else
			break;
	}
	return false;
}

/* It is the last thing that rb_gc_count() loads. */
static uint32_t find_count(struct decoder *decoder)
{
	uint64_t at = elf_file__symbol_address(decoder->file, "rb_gc_count");
	int64_t last = 0;

	for_each_instruction(insn, decoder, at, MAX_ACCESSOR_LENGTH)
	{
		if (insn->id == X86_INS_RET)
			return (uint32_t)last;
		if (insn->id == X86_INS_JMP)
			break;
		if (loaded_field(insn) >= 0)
			last = loaded_field(insn);
	}
	return 0;
}

bool ruby_find_objspace(struct decoder *decoder, struct ruby_objspace *objspace)
{
	*objspace = (struct ruby_objspace){ .count = find_count(decoder) };
	return find_flags(decoder, objspace);
}

/* A lookup compares with the struct's first field, and then loads the array. */
static uint64_t find_ids_in(struct decoder *decoder, const struct listing *listing)
{
	uint64_t variables[MAX_LOOKUP_VARIABLES], found = 0;
	size_t count = 0;

	vec_for_each(at, &listing->instructions) {
		const cs_insn *insn = decoder__at(decoder, at->location.address);
		uint64_t variable = insn ? address_used_by(insn) : 0;
		const char *section =
			variable ? elf_file__section_at(decoder->file, variable) : NULL;

		if (!section || strcmp(section, ".data") != 0 || count == ARRAY_SIZE(variables))
			continue;
		for (size_t i = 0; i < count; i++) {
			if (variable != variables[i] + SYMBOLS_IDS)
				continue;
			if (found && found != variable)
				return 0;
			found = variable;
		}
		variables[count++] = variable;
	}
	return found;
}

uint64_t ruby_find_symbol_ids(struct decoder *decoder)
{
	uint64_t function = elf_file__symbol_address(decoder->file, "rb_id2str"), found = 0;
	struct listing listing, lookup = { 0 };
	struct elf_symbol symbol;

	if (elf_file__symbol(decoder->file, "ruby_global_symbols", &symbol))
		return symbol.address + SYMBOLS_IDS;
	if (!function || !listing__read(&listing, decoder->file, function))
		return 0;
	found = find_ids_in(decoder, &listing);
	vec_for_each(at, &listing.instructions) {
		if (!found && at->flow == FLOW_JUMP && at->target &&
		    !range__holds(listing.range, at->target) &&
		    listing__read(&lookup, decoder->file, at->target))
			found = find_ids_in(decoder, &lookup);
		vec_free(&lookup.instructions);
	}
	vec_free(&listing.instructions);
	return found;
}
