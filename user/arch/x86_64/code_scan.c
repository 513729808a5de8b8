/*
 * The code after an address says how its function returns: follow it, along both sides of each
 * branch, to a `ret`, and add up what it pops on the way. That needs neither a frame pointer nor
 * the function's start, and never searches the stack for what looks like a return address.
 *
 * The trap is a call that does not return, which is followed by some other function. The ABI aligns
 * the stack to 16 bytes at every call, so a path that runs on into a function's entry is off by 8,
 * and is dropped.
 */
#include "stack/code_scan.h"

#include "arch/x86_64/decoder.h"
#include "stack/code_pattern.h"
#include "target/elf_image.h"
#include "util/hashmap.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_PENDING_PATHS 32
#define MAX_ENTRY_CODE_SIZE 128
#define MAX_FRAME_SIZE (1 << 24)
#define STACK_ALIGNMENT 16

struct code_scanner {
	struct decoder decoder; /* it is opened when it is first needed */
};

/* A value in terms of a register as it was where the scan began. */
struct position {
	enum {
		FROM_NOWHERE,
		FROM_SP,
		FROM_FP,
	} base;
	int64_t offset;
};

struct path {
	uint64_t address;
	struct position sp;
	struct position fp;
	struct position sp_at_call; /* at the first call */
	int64_t floor;		    /* slots below sp + floor were pushed by the path itself */
	struct position popped_from[REGISTER_COUNT];
};

enum outcome {
	PATH_CONTINUES,
	PATH_BRANCHES, /* to the instruction's target as well */
	PATH_RETURNS,
	PATH_ENDS,
};

struct code_scanner *code_scanner__new(void)
{
	return xcalloc(1, sizeof(struct code_scanner));
}

void code_scanner__free(struct code_scanner *scanner)
{
	if (scanner && scanner->decoder.insn)
		decoder__close(&scanner->decoder);
	free(scanner);
}

/* Moves `address` past the instruction, which is valid until the next call. */
static const cs_insn *decode(struct code_scanner *scanner, uint64_t *address)
{
	const cs_insn *instruction = decoder__at(&scanner->decoder, *address);

	*address += instruction ? instruction->size : 0;
	return instruction;
}

static const cs_x86_op *operand(const cs_insn *instruction, int index)
{
	return &instruction->detail->x86.operands[index];
}

static bool is_register(const cs_x86_op *op, x86_reg reg)
{
	return op->type == X86_OP_REG && op->reg == reg;
}

/* DWARF's number for a callee-saved register, or -1. */
static int callee_saved_number(const cs_x86_op *op)
{
	if (op->type == X86_OP_REG && op->reg >= X86_REG_R12 && op->reg <= X86_REG_R15)
		return DWARF_R12 + (op->reg - X86_REG_R12);
	return is_register(op, X86_REG_RBX)   ? DWARF_RBX
	       : is_register(op, X86_REG_RBP) ? REG_FP
					      : -1;
}

static struct position offset_from(const struct path *path, x86_reg reg, int64_t offset)
{
	struct position from = reg == X86_REG_RSP ? path->sp : path->fp;

	if ((reg != X86_REG_RSP && reg != X86_REG_RBP) || offset < -MAX_FRAME_SIZE ||
	    offset > MAX_FRAME_SIZE)
		return (struct position){ FROM_NOWHERE, 0 };
	return (struct position){ from.base, from.offset + offset };
}

/* What the instruction leaves in its first operand, a register. */
static struct position result_of(const struct path *path, const cs_insn *instruction)
{
	const cs_x86_op *to = operand(instruction, 0), *from = operand(instruction, 1);

	if (instruction->id == X86_INS_ADD && from->type == X86_OP_IMM)
		return offset_from(path, to->reg, from->imm);
	if (instruction->id == X86_INS_SUB && from->type == X86_OP_IMM)
		return offset_from(path, to->reg, -(int64_t)(int32_t)from->imm);
	if (instruction->id == X86_INS_MOV && from->type == X86_OP_REG)
		return offset_from(path, from->reg, 0);
	if (instruction->id == X86_INS_LEA && from->mem.index == X86_REG_INVALID)
		return offset_from(path, from->mem.base, from->mem.disp);
	return (struct position){ FROM_NOWHERE, 0 };
}

static void pop(struct path *path, int reg)
{
	bool is_own = path->sp.base == FROM_SP && path->sp.offset < path->floor;

	if (reg >= 0 && !is_own)
		path->popped_from[reg] = path->sp;
	if (reg == REG_FP)
		path->fp.base = FROM_NOWHERE;
	path->sp.offset += WORD_SIZE;
}

static bool is_misaligned(struct position a, struct position b)
{
	return a.base && a.base == b.base && (a.offset - b.offset) % STACK_ALIGNMENT;
}

static void track_registers(struct path *path, const cs_insn *instruction)
{
	const cs_x86_op *to = operand(instruction, 0);

	if (!instruction->detail->x86.op_count || to->type != X86_OP_REG ||
	    instruction->id == X86_INS_CMP || instruction->id == X86_INS_TEST)
		return;
	if (to->reg == X86_REG_RSP)
		path->sp = result_of(path, instruction);
	else if (to->reg == X86_REG_RBP)
		path->fp = result_of(path, instruction);
	else if (to->reg == X86_REG_ESP)
		path->sp.base = FROM_NOWHERE;
	else if (to->reg == X86_REG_EBP)
		path->fp.base = FROM_NOWHERE;
}

static enum outcome follow(struct code_scanner *scanner, struct path *path)
{
	const cs_insn *instruction = decode(scanner, &path->address);

	switch (instruction ? instruction->id : X86_INS_INVALID) {
	case X86_INS_INVALID:
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
	case X86_INS_ENTER:
		return PATH_ENDS;
	case X86_INS_RET:
		return instruction->detail->x86.op_count ? PATH_ENDS : PATH_RETURNS;
	case X86_INS_JMP:
		/* A jump through the GOT is a tail call. Other indirect ones may be a switch. */
		if (operand(instruction, 0)->type == X86_OP_MEM &&
		    operand(instruction, 0)->mem.base == X86_REG_RIP)
			return PATH_RETURNS;
		path->address = (uint64_t)operand(instruction, 0)->imm;
		return operand(instruction, 0)->type == X86_OP_IMM ? PATH_CONTINUES : PATH_ENDS;
	case X86_INS_CALL:
		if (!path->sp_at_call.base)
			path->sp_at_call = path->sp;
		return is_misaligned(path->sp, path->sp_at_call) ? PATH_ENDS : PATH_CONTINUES;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		/* After an epilogue and a tail call, this reuses slots that were popped. */
		if (path->sp.base == FROM_SP)
			path->floor = MAX(path->floor, path->sp.offset);
		path->sp.offset -= WORD_SIZE;
		return PATH_CONTINUES;
	case X86_INS_POP:
		pop(path, callee_saved_number(operand(instruction, 0)));
		return is_register(operand(instruction, 0), X86_REG_RSP) ? PATH_ENDS
									 : PATH_CONTINUES;
	case X86_INS_POPFQ:
		pop(path, -1);
		return PATH_CONTINUES;
	case X86_INS_LEAVE:
		path->sp = path->fp;
		pop(path, REG_FP);
		return PATH_CONTINUES;
	default:
		if (cs_insn_group(scanner->decoder.handle, instruction, CS_GRP_JUMP))
			return operand(instruction, 0)->type == X86_OP_IMM ? PATH_BRANCHES
									   : PATH_ENDS;
		track_registers(path, instruction);
		return PATH_CONTINUES;
	}
}

/* For a path that has come to a `ret`. */
static bool make_rule(const struct path *path, struct rule *rule)
{
	struct position cfa = { path->sp.base, path->sp.offset + WORD_SIZE };
	struct rule made = {
		.kind = RULE_OFFSETS,
		.is_inferred = true,
		.cfa_register = cfa.base == FROM_SP ? REG_SP : REG_FP,
		.cfa_offset = (int32_t)cfa.offset,
	};

	if (!cfa.base || cfa.offset <= 0 || cfa.offset > MAX_FRAME_SIZE ||
	    is_misaligned(cfa, path->sp_at_call))
		return false;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		struct position slot = path->popped_from[reg];

		if (slot.base &&
		    (slot.base != cfa.base || !rule__save(&made, reg, slot.offset - cfa.offset)))
			return false;
	}
	rule__save(&made, REG_IP, -WORD_SIZE);
	*rule = made;
	return true;
}

static bool find_return(struct code_scanner *scanner, uint64_t address, bool is_return_address,
			struct rule *rule)
{
	struct path pending[MAX_PENDING_PATHS];
	struct hashmap visited = { 0 };
	bool is_found = false;
	size_t count = 0;

	pending[count++] = (struct path){
		.address = address,
		.sp.base = FROM_SP,
		.fp.base = FROM_FP,
		.sp_at_call.base = is_return_address ? FROM_SP : FROM_NOWHERE,
	};
	while (count && !is_found && visited.count < MAX_INSTRUCTIONS) {
		struct path *path = &pending[count - 1];
		bool is_new = !hashmap__insert(&visited, path->address)->value++;
		enum outcome outcome = is_new ? follow(scanner, path) : PATH_ENDS;

		if (outcome == PATH_BRANCHES && count < ARRAY_SIZE(pending)) {
			pending[count++] = *path;
			path->address = (uint64_t)operand(scanner->decoder.insn, 0)->imm;
		} else if (outcome == PATH_RETURNS || outcome == PATH_ENDS) {
			is_found = outcome == PATH_RETURNS && make_rule(path, rule);
			count--;
		}
	}
	hashmap__clear(&visited);
	return is_found;
}

static bool ends_straight_line(const cs_insn *instruction)
{
	return !instruction || instruction->id == X86_INS_JMP || instruction->id == X86_INS_RET ||
	       instruction->id == X86_INS_HLT;
}

/* The dynamic linker runs constructors from the few instructions at its entry point. */
static bool is_entry_code(struct code_scanner *scanner, uint64_t address)
{
	uint64_t at = elf_file__part(scanner->decoder.file, ELF_PART_MAIN)->header.e_entry;

	if (!at || address - at > MAX_ENTRY_CODE_SIZE)
		return false;
	while (at < address) {
		if (ends_straight_line(decode(scanner, &at)))
			return false;
	}
	return at == address;
}

static bool passes_result_on(const cs_insn *instruction)
{
	const cs_x86_op *to = operand(instruction, 0), *from = operand(instruction, 1);

	return (instruction->id == X86_INS_MOV || instruction->id == X86_INS_MOVSXD) &&
	       (is_register(to, X86_REG_RDI) || is_register(to, X86_REG_EDI)) &&
	       (is_register(from, X86_REG_RAX) || is_register(from, X86_REG_EAX));
}

/*
 * exit(main(...)) or pthread_exit(start(...)), in a function that does not return: a call through a
 * pointer, whose result is all that the next call takes. It may lie a little ahead, while
 * constructors run.
 */
static bool runs_thread_body(struct code_scanner *scanner, uint64_t address)
{
	uint8_t opcode = 0;
	/* The call that returns here is direct if it takes five bytes and starts with E8. */
	bool after_pointer_call =
		elf_file__read(scanner->decoder.file, address - 5, &opcode, 1) && opcode != 0xe8;
	bool has_result = false;

	for (int i = 0; i < 8; i++) {
		const cs_insn *instruction = decode(scanner, &address);
		bool is_call;

		if (ends_straight_line(instruction))
			return false;
		is_call = instruction->id == X86_INS_CALL;
		if (is_call && has_result)
			return true;
		has_result = after_pointer_call && passes_result_on(instruction);
		after_pointer_call = is_call && operand(instruction, 0)->type != X86_OP_IMM;
	}
	return false;
}

void code_scanner__infer(struct code_scanner *scanner, const struct elf_file *file,
			 uint64_t address, bool is_return_address, struct rule *rule)
{
	*rule = (struct rule){ .kind = RULE_NONE };
	if (code_signal_rule(file, address, rule) ||
	    (!scanner->decoder.insn && !decoder__open(&scanner->decoder, NULL)))
		return;
	scanner->decoder.file = (struct elf_file *)file;
	scanner->decoder.window_size = 0;
	if (is_entry_code(scanner, address) ||
	    (!find_return(scanner, address, is_return_address, rule) && is_return_address &&
	     runs_thread_body(scanner, address)))
		rule->kind = RULE_ROOT;
}
