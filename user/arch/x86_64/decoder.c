#include "arch/x86_64/decoder.h"

#define REL32_SIZE 5
#define MAX_INSTRUCTION_SIZE 15

bool decoder__open(struct decoder *decoder, struct elf_file *file)
{
	*decoder = (struct decoder){ .file = file };
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle))
		return false;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->insn = cs_malloc(decoder->handle);
	return true;
}

void decoder__close(struct decoder *decoder)
{
	cs_free(decoder->insn, 1);
	cs_close(&decoder->handle);
}

const cs_insn *decoder__at(struct decoder *decoder, uint64_t address)
{
	uint64_t at = address - decoder->window_start;
	const uint8_t *next;
	size_t size;

	if (at >= decoder->window_size || decoder->window_size - at < MAX_INSTRUCTION_SIZE) {
		decoder->window_start = address;
		decoder->window_size = elf_file__read(decoder->file, address, decoder->window,
						      sizeof(decoder->window));
		at = 0;
	}
	next = decoder->window + at;
	size = MIN(decoder->window_size - at, MAX_INSTRUCTION_SIZE);
	return cs_disasm_iter(decoder->handle, &next, &size, &address, decoder->insn)
		       ? decoder->insn
		       : NULL;
}

static bool in_group(const cs_insn *insn, uint8_t group)
{
	return memchr(insn->detail->groups, group, insn->detail->groups_count);
}

uint64_t fixed_address(const cs_insn *insn, const cs_x86_op *operand)
{
	if (operand->type != X86_OP_MEM || operand->mem.base != X86_REG_RIP)
		return 0;
	return insn->address + insn->size + (uint64_t)operand->mem.disp;
}

bool has_register_operands(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;

	return x86->op_count == 2 && x86->operands[0].type == X86_OP_REG &&
	       x86->operands[1].type == X86_OP_REG;
}

static uint64_t direct_target(const cs_insn *insn)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	return operand->type == X86_OP_IMM ? (uint64_t)operand->imm : 0;
}

uint64_t jump_target(const cs_insn *insn)
{
	return in_group(insn, CS_GRP_JUMP) ? direct_target(insn) : 0;
}

/* Those that arch/x86/kernel/uprobes.c carries out itself: push, nop, and relative branches. */
bool is_emulated(const cs_insn *insn)
{
	uint8_t pushed = insn->bytes[insn->bytes[0] == 0x41];
	/* Linkers pad a call with addr32, and some compilers put bnd on branches. */
	const uint8_t *opcode = insn->bytes + (insn->bytes[0] == 0x67 || insn->bytes[0] == 0xf2);

	return (pushed & 0xf8) == 0x50 || insn->bytes[0] == 0x90 || opcode[0] == 0xe8 ||
	       opcode[0] == 0xe9 || opcode[0] == 0xeb || (opcode[0] & 0xf0) == 0x70 ||
	       (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80);
}

bool is_plain(const cs_insn *insn)
{
	switch (insn->id) {
	case X86_INS_ENDBR64:
	case X86_INS_NOP:
	case X86_INS_CMP:
	case X86_INS_TEST:
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_LEA:
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_AND:
	case X86_INS_XOR:
	case X86_INS_SHR:
		return true;
	default:
		return false;
	}
}

bool keeps_registers(const cs_insn *insn, register_set kept)
{
	const cs_x86_op *to = insn ? insn->detail->x86.operands : NULL;

	return to && is_plain(insn) &&
	       (insn->id == X86_INS_CMP || insn->id == X86_INS_TEST || insn->id == X86_INS_NOP ||
		to->type != X86_OP_REG || !(kept & REG_BIT(dwarf_register(to->reg))));
}

bool is_jumped_into(const struct listing *listing, uint64_t first, uint64_t last)
{
	vec_for_each(at, &listing->instructions) {
		if (at->target >= first && at->target <= last)
			return true;
	}
	return false;
}

uint64_t cheapest_from(const struct listing *listing, const struct instruction *start)
{
	for (const struct instruction *at = start;
	     at <= vec_last(&listing->instructions) && at - start <= MAX_SKIPPED; at++) {
		if (!at->location.stepped)
			return at->location.address;
		if (at->flow != FLOW_ON)
			break;
	}
	return start->location.address;
}

/* Compilers jump through a table of addresses, or to a table's entry added to its base. */
static bool is_switch(const cs_insn *insn, bool after_add)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	if (operand->type == X86_OP_REG)
		return after_add;
	return operand->type == X86_OP_MEM && !operand->mem.base && operand->mem.scale == 8;
}

static enum flow flow_of(const cs_insn *insn, bool after_add)
{
	if (in_group(insn, CS_GRP_RET))
		return FLOW_RETURN;
	if (in_group(insn, CS_GRP_CALL))
		return FLOW_CALL;
	if (insn->id == X86_INS_JMP)
		return is_switch(insn, after_add) ? FLOW_SWITCH : FLOW_JUMP;
	return in_group(insn, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_ON;
}

bool listing__decode(struct listing *listing, struct elf_file *file)
{
	struct decoder decoder;
	bool after_add = false;
	const cs_insn *insn;
	uint64_t at;

	if (!decoder__open(&decoder, file))
		return false;
	for (at = listing->range.start;
	     at < listing->range.end && (insn = decoder__at(&decoder, at)); at += insn->size) {
		enum flow flow = flow_of(insn, after_add);
		bool leads_somewhere = flow != FLOW_ON && flow != FLOW_RETURN;

		vec_push(&listing->instructions,
			 (struct instruction){ { .address = at, .stepped = !is_emulated(insn) },
					       leads_somewhere ? direct_target(insn) : 0,
					       flow });
		after_add = insn->id == X86_INS_ADD && has_register_operands(insn);
	}
	decoder__close(&decoder);
	return at == listing->range.end;
}

/* Zeroes decode too, but they are padding after a call that does not return. */
static bool is_trap(const cs_insn *insn)
{
	return insn->id == X86_INS_HLT || insn->id == X86_INS_INT3 || insn->id == X86_INS_UD2 ||
	       (!insn->bytes[0] && !insn->bytes[1]);
}

uint64_t end_of_line(struct elf_file *file, uint64_t address)
{
	struct decoder decoder;
	const cs_insn *insn;
	uint64_t end = 0;

	if (!decoder__open(&decoder, file))
		return 0;
	for (uint64_t at = address;
	     !end && at - address < MAX_LINE_SIZE && (insn = decoder__at(&decoder, at));
	     at += insn->size) {
		if (insn->id == X86_INS_JMP || in_group(insn, CS_GRP_RET) || is_trap(insn))
			end = at + insn->size;
	}
	decoder__close(&decoder);
	return end;
}

uint64_t slot_of_jump(struct elf_file *file, uint64_t address)
{
	struct decoder decoder;
	const cs_insn *insn;
	uint64_t slot = 0;

	if (!decoder__open(&decoder, file))
		return 0;
	insn = decoder__at(&decoder, address);
	/* A stub may start with a landing pad, and mold's with its own number. */
	for (int i = 0; i < 2 && insn && (insn->id == X86_INS_ENDBR64 || insn->id == X86_INS_MOV);
	     i++)
		insn = decoder__at(&decoder, insn->address + insn->size);
	if (insn && insn->id == X86_INS_JMP)
		slot = fixed_address(insn, &insn->detail->x86.operands[0]);
	decoder__close(&decoder);
	return slot;
}

/* Here it goes through the PLT, or has its name. */
bool starts_like_memset(struct elf_file *file __attribute__((unused)),
			uint64_t function __attribute__((unused)))
{
	return false;
}

void find_transfers_to(uint64_t function, const uint8_t *bytes, size_t size, uint64_t start,
		       code_locations *places)
{
	for (size_t at = 0; at + REL32_SIZE <= size; at++) {
		int32_t distance;

		if ((bytes[at] & 0xfe) != 0xe8)
			continue;
		memcpy(&distance, bytes + at + 1, sizeof(distance));
		if (start + at + REL32_SIZE + (uint64_t)distance == function)
			vec_push(places, (struct code_location){ .address = start + at });
	}
}
