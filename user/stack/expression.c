#include "stack/expression.h"

#include <dwarf.h>

/* No operation pushes more than one value, so it cannot overflow. */
struct operands {
	uint64_t values[MAX_OPS];
	size_t count;
};

/* For the operations that take no operand. */
static bool produce(const Dwarf_Op *op, const struct machine *machine, const uint64_t *cfa,
		    uint64_t *value)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*value = op->atom - DW_OP_lit0;
		return true;
	case DW_OP_const1u ... DW_OP_consts:
		*value = op->number;
		return true;
	case DW_OP_breg0 ... DW_OP_breg31:
		if (!machine__get(machine, op->atom - DW_OP_breg0, value))
			return false;
		*value += op->number;
		return true;
	case DW_OP_bregx:
		if (!machine__get(machine, op->number, value))
			return false;
		*value += op->number2;
		return true;
	case DW_OP_call_frame_cfa:
		*value = cfa ? *cfa : 0;
		return cfa;
	default:
		return false;
	}
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	case DW_OP_lt:
		*left = (int64_t)*left < (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool execute(const Dwarf_Op *op, struct operands *stack, const struct machine *machine,
		    const uint64_t *cfa)
{
	uint64_t *top;

	if (produce(op, machine, cfa, &stack->values[stack->count])) {
		stack->count++;
		return true;
	}
	if (!stack->count)
		return false;
	top = &stack->values[stack->count - 1];
	switch (op->atom) {
	case DW_OP_deref:
		return machine__load(machine, *top, top);
	case DW_OP_plus_uconst:
		*top += op->number;
		return true;
	case DW_OP_dup:
		stack->values[stack->count++] = *top;
		return true;
	case DW_OP_drop:
		stack->count--;
		return true;
	default:
		return --stack->count && combine(op->atom, top - 1, *top);
	}
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct machine *machine,
			 const uint64_t *cfa, uint64_t *result)
{
	struct operands stack;

	if (count > MAX_OPS)
		return false;
	stack.count = 0;
	for (size_t i = 0; i < count; i++) {
		if (!execute(&ops[i], &stack, machine, cfa))
			return false;
	}
	if (stack.count)
		*result = stack.values[stack.count - 1];
	return stack.count;
}
