#include "target/relocate.h"

#include "arch/x86_64/decoder.h"

#define FAR_JUMP_SIZE 14
#define CONDITION_ZERO 4

static void put(struct code_buffer *code, const void *bytes, size_t size)
{
	code->has_overflowed |= size > code->capacity - code->size;
	if (code->has_overflowed)
		return;
	memcpy(code->bytes + code->size, bytes, size);
	code->size += size;
}

#define PUT(code, ...) put(code, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static void put_32(struct code_buffer *code, uint64_t value)
{
	put(code, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

void code_buffer__jump(struct code_buffer *code, uint64_t target)
{
	PUT(code, 0xff, 0x25, 0, 0, 0, 0); /* jmp *0(%rip) */
	put(code, &target, sizeof(target));
}

/* The opposite condition skips a jump. */
static void branch(struct code_buffer *code, uint8_t condition, uint64_t target)
{
	PUT(code, 0x70 | (condition ^ 1), FAR_JUMP_SIZE);
	code_buffer__jump(code, target);
}

void code_buffer__jump_if_zero(struct code_buffer *code, uint64_t variable, uint64_t target)
{
	PUT(code, 0x66, 0x83, 0x3d); /* cmpw $0, DISTANCE(%rip) */
	put_32(code, variable - (code->address + code->size + sizeof(uint32_t) + 1));
	PUT(code, 0);
	branch(code, CONDITION_ZERO, target);
}

/* The operand may be out of reach of the copy, so it borrows rbx, and saves that past the red zone.
 */
static bool copy_with_fixed_operand(struct code_buffer *code, const cs_insn *insn, uint64_t operand)
{
	const cs_x86 *x86 = &insn->detail->x86;
	size_t modrm = x86->encoding.modrm_offset;
	uint8_t bytes[sizeof(insn->bytes)];

	for (int i = 0; i < x86->op_count; i++) {
		unsigned int reg = x86->operands[i].type == X86_OP_REG
					   ? dwarf_register(x86->operands[i].reg)
					   : REGISTER_COUNT;

		if (reg == DWARF_RBX || reg == DWARF_RSP)
			return false;
	}
	if (!modrm || modrm + 1 + sizeof(uint32_t) > insn->size ||
	    (insn->bytes[modrm] & 0xc7) != 0x05 || x86->rex & 1 || x86->prefix[3])
		return false;
	memcpy(bytes, insn->bytes, insn->size);
	bytes[modrm] = (bytes[modrm] & 0x38) | 0x83; /* 0(%rbx) */
	memset(bytes + modrm + 1, 0, sizeof(uint32_t));
	/* lea -128(%rsp), %rsp; push %rbx; movabs $OPERAND, %rbx */
	PUT(code, 0x48, 0x8d, 0x64, 0x24, 0x80, 0x53, 0x48, 0xbb);
	put(code, &operand, sizeof(operand));
	put(code, bytes, insn->size);
	/* pop %rbx; lea 128(%rsp), %rsp */
	PUT(code, 0x5b, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0);
	return true;
}

static bool copy_plain(struct code_buffer *code, const cs_insn *insn, uint64_t bias)
{
	const cs_x86 *x86 = &insn->detail->x86;

	for (int i = 0; i < x86->op_count; i++) {
		const cs_x86_op *operand = &x86->operands[i];

		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_EIP)
			return false;
		if (fixed_address(insn, operand))
			return copy_with_fixed_operand(code, insn,
						       bias + fixed_address(insn, operand));
	}
	put(code, insn->bytes, insn->size);
	return true;
}

/* One that the kernel emulates. `next` comes in as the address after it. */
static void copy_emulated(struct code_buffer *code, const cs_insn *insn, uint64_t bias,
			  uint64_t *next)
{
	const uint8_t *opcode = insn->bytes + (insn->bytes[0] == 0x67 || insn->bytes[0] == 0xf2);

	if (insn->id == X86_INS_CALL) {
		/* It returns to the function itself, whose unwind table then holds. */
		PUT(code, 0x68); /* push $LOW */
		put_32(code, bias + *next);
		PUT(code, 0xc7, 0x44, 0x24, 0x04); /* movl $HIGH, 4(%rsp) */
		put_32(code, (bias + *next) >> 32);
		*next = (uint64_t)insn->detail->x86.operands[0].imm;
	} else if (insn->id == X86_INS_JMP) {
		*next = jump_target(insn);
	} else if (jump_target(insn)) {
		branch(code, opcode[opcode[0] == 0x0f] & 0x0f, bias + jump_target(insn));
	} else {
		put(code, insn->bytes, insn->size);
	}
}

bool code_buffer__relocate(struct code_buffer *code, struct elf_file *file, uint64_t bias,
			   uint64_t first, uint64_t last, uint64_t *next)
{
	struct decoder decoder;
	bool is_done = false;

	if (!decoder__open(&decoder, file))
		return false;
	for (uint64_t at = first; !is_done && at <= last; at = *next) {
		const cs_insn *insn = decoder__at(&decoder, at);

		if (!insn)
			break;
		*next = at + insn->size;
		if (at == last && is_emulated(insn))
			copy_emulated(code, insn, bias, next);
		else if (!is_plain(insn) || !copy_plain(code, insn, bias))
			break;
		is_done = at == last;
	}
	decoder__close(&decoder);
	return is_done;
}
