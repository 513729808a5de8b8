#include "arch/x86_64/references.h"

#define MAX_COMPARED 64
#define MAX_C_CODE (64 << 20)
#define MAX_FUNCTION_SIZE (256 << 10)
#define MAX_USERS 64

bool c_code__open(struct c_code *code, struct elf_file *file)
{
	address_ranges all = { 0 };

	*code = (struct c_code){ 0 };
	if (!decoder__open(&code->decoder, file))
		return false;
	eh_frame_list_functions(elf_file__part(file, ELF_PART_MAIN), &all);
	vec_for_each(function, &all) {
		size_t size = function->end - function->start, used = code->bytes.count;

		if (!size || size > MAX_FUNCTION_SIZE || used + size > MAX_C_CODE)
			continue;
		vec_reserve(&code->bytes, used + size);
		if (elf_file__read(file, function->start, code->bytes.items + used, size) != size)
			continue;
		code->bytes.count += size;
		vec_push(&code->functions, *function);
	}
	vec_free(&all);
	return true;
}

void c_code__close(struct c_code *code)
{
	decoder__close(&code->decoder);
	vec_free(&code->functions);
	vec_free(&code->bytes);
}

static void add_references(const cs_insn *insn, struct address_range function, references *list)
{
	const cs_x86 *x86 = &insn->detail->x86;
	bool transfers = insn->id == X86_INS_CALL || jump_target(insn);

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		struct reference found = { REFERS_BY_ADDRESS, (uint64_t)operand->imm };

		if (fixed_address(insn, operand)) {
			found.target = fixed_address(insn, operand);
			if (insn->id == X86_INS_MOV && operand == x86->operands)
				found.kind = REFERS_BY_STORE;
			else if (insn->id != X86_INS_LEA)
				found.kind = REFERS_BY_LOAD;
		} else if (operand->type == X86_OP_MEM && !operand->mem.base) {
			found.target = (uint64_t)operand->mem.disp;
		} else if (operand->type == X86_OP_IMM && transfers) {
			found.kind = REFERS_BY_CALL;
		} else if (operand->type != X86_OP_IMM || insn->id != X86_INS_MOV) {
			continue;
		}
		if (!range__holds(function, found.target))
			vec_push(list, found);
	}
}

references c_code__references(struct c_code *code, uint64_t function)
{
	struct address_range range;
	references list = { 0 };
	const cs_insn *insn;

	if (!function || !elf_file__function_range(code->decoder.file, function, &range) ||
	    range.start != function || range.end - range.start > MAX_FUNCTION_SIZE)
		return list;
	for (uint64_t at = function; at < range.end && (insn = decoder__at(&code->decoder, at));
	     at += insn->size)
		add_references(insn, range, &list);
	return list;
}

bool references__hold(const references *list, uint64_t target)
{
	vec_for_each(reference, list) {
		if (reference->target == target)
			return true;
	}
	return false;
}

/* Whether any four bytes read as the target or the way to it. Far quicker than decoding. */
static bool may_refer(const uint8_t *bytes, struct address_range range, uint64_t target)
{
	for (uint64_t next = range.start + sizeof(int32_t); next <= range.end; next++) {
		int32_t value;

		memcpy(&value, bytes++, sizeof(value));
		if ((uint64_t)value == target || next + (uint64_t)value == target)
			return true;
	}
	return false;
}

addresses c_code__users(struct c_code *code, uint64_t target)
{
	const uint8_t *bytes = code->bytes.items;
	addresses users = { 0 };
	size_t tried = 0;

	vec_for_each(function, &code->functions) {
		if (target && may_refer(bytes, *function, target) && tried++ < MAX_USERS) {
			references list = c_code__references(code, function->start);

			if (references__hold(&list, target))
				vec_push(&users, function->start);
			vec_free(&list);
		}
		bytes += function->end - function->start;
	}
	if (tried > MAX_USERS)
		vec_free(&users);
	return users;
}

uint64_t c_code__only_user(struct c_code *code, uint64_t target)
{
	addresses users = c_code__users(code, target);
	uint64_t only = users.count == 1 ? users.items[0] : 0;

	vec_free(&users);
	return only;
}

uint64_t address_used_by(const cs_insn *insn)
{
	const cs_x86 *x86 = &insn->detail->x86;

	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		if (fixed_address(insn, operand))
			return fixed_address(insn, operand);
		if (operand->type == X86_OP_IMM && insn->id == X86_INS_MOV)
			return (uint64_t)operand->imm;
	}
	return 0;
}

bool loads_text(struct decoder *decoder, uint64_t address, const char *text)
{
	const cs_insn *insn = decoder__at(decoder, address);
	uint64_t target = insn ? address_used_by(insn) : 0;
	size_t length = MIN(strlen(text), MAX_COMPARED);
	char found[MAX_COMPARED];

	return target && elf_file__read(decoder->file, target, found, length) == length &&
	       !memcmp(found, text, length);
}
