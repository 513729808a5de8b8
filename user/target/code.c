#include "target/code.h"

#include <capstone/capstone.h>

#include "util/hashmap.h"

#define MAX_FUNCTION_SIZE (1 << 20)
#define MAX_INSTRUCTION_SIZE 15
/* How many instructions to look past for a cheaper place. */
#define MAX_SKIPPED 12
#define MAX_FOLLOWED_FUNCTIONS 16
#define MAX_EXITS 64
#define NO_REGISTER REGISTER_COUNT

#define BIT(n) (1U << (n))
#define CALLEE_SAVED                                                                               \
	(BIT(DWARF_RBX) | BIT(DWARF_RBP) | BIT(DWARF_R12) | BIT(DWARF_R13) | BIT(DWARF_R14) |      \
	 BIT(DWARF_R15))

struct decoder {
	struct elf_file *file;
	csh handle;
	cs_insn *insn;
};

static bool decoder__open(struct decoder *decoder, struct elf_file *file)
{
	decoder->file = file;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle))
		return false;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->insn = cs_malloc(decoder->handle);
	return true;
}

static void decoder__close(struct decoder *decoder)
{
	cs_free(decoder->insn, 1);
	cs_close(&decoder->handle);
}

static const cs_insn *decoder__at(struct decoder *decoder, uint64_t address)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	const uint8_t *next = bytes;
	size_t size = elf_file__read(decoder->file, address, bytes, sizeof(bytes));

	return cs_disasm_iter(decoder->handle, &next, &size, &address, decoder->insn)
		       ? decoder->insn
		       : NULL;
}

static unsigned int dwarf_register(unsigned int reg)
{
	static const uint16_t parts[][5] = {
		[DWARF_RAX] = { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		[DWARF_RDX] = { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		[DWARF_RCX] = { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		[DWARF_RBX] = { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		[DWARF_RSI] = { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		[DWARF_RDI] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		[DWARF_RBP] = { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		[DWARF_RSP] = { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	static const uint16_t numbered[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (unsigned int i = 0; i < ARRAY_SIZE(numbered); i++) {
		if (reg >= numbered[i] && reg < numbered[i] + 8U)
			return DWARF_R8 + reg - numbered[i];
	}
	for (unsigned int i = 0; reg && i < ARRAY_SIZE(parts); i++) {
		for (unsigned int part = 0; part < ARRAY_SIZE(parts[i]); part++) {
			if (parts[i][part] == reg)
				return i;
		}
	}
	return NO_REGISTER;
}

static bool in_group(const cs_insn *insn, uint8_t group)
{
	return memchr(insn->detail->groups, group, insn->detail->groups_count);
}

static bool has_operands(const cs_insn *insn, x86_op_type first, x86_op_type second)
{
	const cs_x86 *x86 = &insn->detail->x86;

	return x86->op_count == 2 && x86->operands[0].type == first &&
	       x86->operands[1].type == second;
}

/* 0 unless it is a jump to a fixed place. */
static uint64_t jump_target(const cs_insn *insn)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	return in_group(insn, CS_GRP_JUMP) && operand->type == X86_OP_IMM ? (uint64_t)operand->imm
									  : 0;
}

/* Those that arch/x86/kernel/uprobes.c carries out itself: push, nop, and relative branches. */
static bool is_emulated(const cs_insn *insn)
{
	const uint8_t *bytes = insn->bytes;
	uint8_t pushed = bytes[bytes[0] == 0x41];

	return (pushed & 0xf8) == 0x50 || bytes[0] == 0x90 || bytes[0] == 0xe8 ||
	       bytes[0] == 0xe9 || bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 ||
	       (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
}

/* Instructions whose whole effect on the registers is known: they write at most one operand. */
static bool is_plain(const cs_insn *insn)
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

/* `origin` says which register's first value each register holds. False if it loses track. */
static bool track(const cs_insn *insn, uint8_t *origin, int *frame_size)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	unsigned int to;

	if (!is_plain(insn))
		return false;
	if (insn->id == X86_INS_CMP || insn->id == X86_INS_TEST ||
	    insn->detail->x86.op_count != 2 || operands[0].type != X86_OP_REG)
		return true;
	to = dwarf_register(operands[0].reg);
	if (to == REG_SP) {
		if (insn->id != X86_INS_SUB || operands[1].type != X86_OP_IMM ||
		    operands[1].imm < 0 || operands[1].imm > UINT16_MAX)
			return false;
		*frame_size += (int)operands[1].imm;
		return true;
	}
	if (to == NO_REGISTER || BIT(to) & CALLEE_SAVED)
		return false;
	if (insn->id == X86_INS_MOV && has_operands(insn, X86_OP_REG, X86_OP_REG) &&
	    operands[0].size == 8)
		origin[to] = origin[dwarf_register(operands[1].reg)];
	else
		origin[to] = NO_REGISTER;
	return true;
}

static bool find_holders(const uint8_t *origin, uint32_t wanted, uint8_t *holder)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		const uint8_t *found = memchr(origin, reg, REGISTER_COUNT);

		if (!found && wanted & BIT(reg))
			return false;
		holder[reg] = found ? (uint8_t)(found - origin) : NO_REGISTER;
	}
	return true;
}

static bool function_range(struct elf_file *file, uint64_t address, struct address_range *range)
{
	return elf_file__function_range(file, address, range) &&
	       range->end - range->start <= MAX_FUNCTION_SIZE;
}

/* Whether a loop or a later branch might lead back to just after the entry, up to `last`. */
static bool may_be_reentered(struct decoder *decoder, uint64_t function, uint64_t last)
{
	struct address_range range;
	const cs_insn *insn;

	if (!function_range(decoder->file, function, &range))
		return true;
	for (uint64_t at = function; at < range.end; at += insn->size) {
		insn = decoder__at(decoder, at);
		if (!insn || (jump_target(insn) > function && jump_target(insn) <= last))
			return true;
	}
	return false;
}

static void reset_origins(uint8_t *origin)
{
	for (int reg = 0; reg <= NO_REGISTER; reg++)
		origin[reg] = (uint8_t)reg;
}

static bool find_emulated_entry(struct decoder *decoder, uint64_t function, uint32_t wanted,
				struct entry_site *entry)
{
	uint8_t origin[NO_REGISTER + 1];
	uint64_t at = function;

	reset_origins(origin);
	for (int skipped = 0; skipped < MAX_SKIPPED; skipped++) {
		const cs_insn *insn = decoder__at(decoder, at);

		if (insn && is_emulated(insn)) {
			entry->site.address = at;
			return find_holders(origin, wanted, entry->holder) &&
			       (at == function || !may_be_reentered(decoder, function, at));
		}
		if (!insn || !track(insn, origin, &entry->frame_size))
			break;
		at += insn->size;
	}
	return false;
}

/* Follows the path that is not branched off, which compilers make the likely one. */
static uint64_t find_echo(struct decoder *decoder, const struct code_site *site)
{
	uint64_t at = site->address;

	for (int passed = 0; passed <= MAX_SKIPPED; passed++) {
		const cs_insn *insn = decoder__at(decoder, at);
		const char *section = elf_file__section_at(decoder->file, at);

		if (!insn || (section && !strncmp(section, ".plt", 4)))
			break;
		if (passed && is_emulated(insn) != site->stepped)
			return at == site->address ? 0 : at;
		if (insn->id == X86_INS_JMP && jump_target(insn))
			at = jump_target(insn);
		else if (is_plain(insn) || insn->id == X86_INS_PUSH || jump_target(insn))
			at += insn->size;
		else
			break;
	}
	return 0;
}

void code_find_entry(struct elf_file *file, uint64_t function, uint32_t wanted,
		     struct entry_site *entry)
{
	struct entry_site plain = { .site = { function, true } };
	struct entry_site cheap = { 0 };
	uint8_t origin[NO_REGISTER + 1];
	struct decoder decoder;

	reset_origins(origin);
	find_holders(origin, wanted, plain.holder);
	*entry = plain;
	if (!decoder__open(&decoder, file))
		return;
	if (find_emulated_entry(&decoder, function, wanted, &cheap))
		*entry = cheap;
	entry->echo = find_echo(&decoder, &entry->site);
	decoder__close(&decoder);
}

struct exit_search {
	struct decoder decoder;
	VEC(struct address_range) functions;
	code_sites exits;
	bool some_jump;
};

/* False where the jump leads out of sight, as through the PLT. */
static bool follow_jump(struct exit_search *search, uint64_t target)
{
	const char *section = elf_file__section_at(search->decoder.file, target);
	struct address_range range;

	vec_for_each(known, &search->functions) {
		if (target >= known->start && target < known->end)
			return true;
	}
	if (!section || !strncmp(section, ".plt", 4) ||
	    search->functions.count == MAX_FOLLOWED_FUNCTIONS ||
	    !function_range(search->decoder.file, target, &range))
		return false;
	vec_push(&search->functions, range);
	return true;
}

/* Compilers jump through a table of addresses, or to a table's entry added to its base. */
static bool is_switch(const cs_insn *insn, bool after_add)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[0];

	if (operand->type == X86_OP_REG)
		return after_add;
	return operand->type == X86_OP_MEM && !operand->mem.base && operand->mem.scale == 8;
}

/* False unless the decoding ends with the function, and every branch hits an instruction's start.
 */
static bool scan_function(struct exit_search *search, struct address_range range)
{
	struct hashmap unseen_targets = { 0 };
	struct hashmap starts = { 0 };
	uint64_t at = range.start;
	bool after_add = false;
	const cs_insn *insn;
	bool certain;

	for (; at < range.end && (insn = decoder__at(&search->decoder, at)); at += insn->size) {
		struct code_site site = { at, !is_emulated(insn) };
		uint64_t target = jump_target(insn);

		hashmap__insert(&starts, at);
		hashmap__remove(&unseen_targets, at);
		if (in_group(insn, CS_GRP_RET)) {
			vec_push(&search->exits, site);
		} else if (target >= range.start && target < range.end) {
			if (!hashmap__find(&starts, target))
				hashmap__insert(&unseen_targets, target);
		} else if (in_group(insn, CS_GRP_JUMP) &&
			   !(target ? follow_jump(search, target) : is_switch(insn, after_add))) {
			search->some_jump = true;
			/* A conditional jump is no exit when it is not taken. */
			if (insn->id == X86_INS_JMP)
				vec_push(&search->exits, site);
		}
		after_add = insn->id == X86_INS_ADD && has_operands(insn, X86_OP_REG, X86_OP_REG);
	}
	certain = at == range.end && !unseen_targets.count;
	hashmap__clear(&unseen_targets);
	hashmap__clear(&starts);
	return certain;
}

enum exits code_find_exits(struct elf_file *file, uint64_t function, code_sites *exits)
{
	struct exit_search search = { 0 };
	bool certain;

	if (!decoder__open(&search.decoder, file))
		return EXITS_UNKNOWN;
	certain = follow_jump(&search, function);
	for (size_t i = 0; certain && i < search.functions.count; i++)
		certain = scan_function(&search, search.functions.items[i]) &&
			  search.exits.count <= MAX_EXITS;
	for (size_t i = 0; certain && i < search.exits.count; i++)
		vec_push(exits, search.exits.items[i]);
	decoder__close(&search.decoder);
	vec_free(&search.functions);
	vec_free(&search.exits);
	if (!certain)
		return EXITS_UNKNOWN;
	return search.some_jump ? EXITS_SOME_JUMP : EXITS_ALL;
}
