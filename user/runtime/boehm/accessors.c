#include "runtime/boehm/accessors.h"

#include <stdio.h>

#include "runtime/runtime.h"

#define MAX_INSTRUCTIONS 17
#define MAX_TABLE_DISTANCE 33

void boehm_read_version(struct decoder *decoder, char *version, size_t size)
{
	uint64_t start = function_named(decoder->file, "GC_get_version");

	/* A frame pointer may be set up first. */
	for_each_instruction(insn, decoder, start, MAX_INSTRUCTIONS)
	{
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (insn->id == X86_INS_RET)
			return;
		if (insn->id == X86_INS_MOV && operands[0].type == X86_OP_REG &&
		    operands[0].reg == X86_REG_EAX && operands[1].type == X86_OP_IMM) {
			uint32_t number = (uint32_t)operands[1].imm;

			snprintf(version, size, "%u.%u.%u", number >> 16, number >> 8 & 0xff,
				 number & 0xff);
			return;
		}
	}
}

static bool reads_memory(const cs_insn *insn)
{
	return insn->detail->x86.op_count == 2 && insn->detail->x86.operands[1].type == X86_OP_MEM;
}

/* Where a memory operand points, but for its index. `pointers` is what each register holds. */
static struct boehm_global target_of(const cs_insn *insn, const cs_x86_op *operand,
				     const struct boehm_global *pointers)
{
	struct boehm_global base = pointers[dwarf_register(operand->mem.base)];

	if (fixed_address(insn, operand))
		return (struct boehm_global){ 0, fixed_address(insn, operand) };
	if (base.slot || base.offset || !operand->mem.base)
		base.offset += (uint64_t)operand->mem.disp;
	return base;
}

/* Keeps `pointers` up to date. Returns the global that the instruction reads, or none. */
static struct boehm_global follow(struct elf_file *file, const cs_insn *insn,
				  struct boehm_global *pointers)
{
	const cs_x86 *x86 = &insn->detail->x86;
	struct boehm_global pointer = { 0 }, read = { 0 };

	if (reads_memory(insn)) {
		struct boehm_global target = target_of(insn, &x86->operands[1], pointers);

		if (insn->id == X86_INS_LEA)
			pointer = target;
		else if (!target.slot && is_in_got(file, target.offset))
			pointer.slot = target.offset;
		else
			read = target;
	}
	if (x86->op_count == 2 && x86->operands[0].type == X86_OP_REG &&
	    dwarf_register(x86->operands[0].reg) < REGISTER_COUNT)
		pointers[dwarf_register(x86->operands[0].reg)] = pointer;
	return read;
}

bool boehm_find_globals(struct decoder *decoder, const char *accessor, struct boehm_global *globals,
			size_t count)
{
	struct boehm_global pointers[REGISTER_COUNT + 1] = { 0 }, found[MAX_INSTRUCTIONS];
	uint64_t start = function_named(decoder->file, accessor);
	size_t found_count = 0;

	for_each_instruction(insn, decoder, start, MAX_INSTRUCTIONS)
	{
		if (insn->id == X86_INS_RET && found_count == count) {
			memcpy(globals, found, count * sizeof(*globals));
			return true;
		}
		/* One that comes before any load is for a bad argument. */
		if ((insn->id == X86_INS_RET && found_count) || insn->id == X86_INS_CALL)
			break;
		if (reads_memory(insn) &&
		    !boehm_is_found(target_of(insn, &insn->detail->x86.operands[1], pointers)))
			break;
		found[found_count] = follow(decoder->file, insn, pointers);
		found_count += boehm_is_found(found[found_count]);
	}
	return false;
}

struct boehm_global boehm_find_table(struct decoder *decoder, const char *function)
{
	struct boehm_global pointers[REGISTER_COUNT + 1] = { 0 };
	uint64_t start = function_named(decoder->file, function);

	for_each_instruction(insn, decoder, start, MAX_TABLE_DISTANCE)
	{
		struct boehm_global read = follow(decoder->file, insn, pointers);

		if (insn->id == X86_INS_CALL)
			break;
		if (boehm_is_found(read) &&
		    insn->detail->x86.operands[1].mem.scale == sizeof(uint64_t))
			return read;
	}
	return (struct boehm_global){ 0 };
}
