#include "stack/rule.h"

#include <dwarf.h>

#include "stack/expression.h"
#include "target/arch.h"

#define MAX_LOOSE_FRAME (1 << 20)

/* Where a register of the caller is. No operations means unchanged or undefined. */
struct location {
	Dwarf_Op *ops;
	size_t count;
	Dwarf_Op storage[3];
};

static bool locate(Dwarf_Frame *frame, int reg, struct location *location)
{
	return !dwarf_frame_register(frame, reg, location->storage, &location->ops,
				     &location->count);
}

static bool is_slot(const struct location *location, int64_t *slot)
{
	const Dwarf_Op *ops = location->ops;

	if (location->count != 2 || ops[0].atom != DW_OP_call_frame_cfa ||
	    ops[1].atom != DW_OP_plus_uconst)
		return false;
	*slot = (int64_t)ops[1].number;
	return true;
}

/* What libdw says of the stack pointer unless the file says otherwise. */
static bool is_the_cfa(const struct location *location)
{
	return location->count == 2 && location->ops[0].atom == DW_OP_call_frame_cfa &&
	       location->ops[1].atom == DW_OP_stack_value;
}

bool rule__save(struct rule *rule, unsigned int reg, int64_t slot)
{
	rule->saved |= REG_BIT(reg);
	rule->slots[reg] = (int16_t)slot;
	return rule->slots[reg] == slot;
}

static bool reduce_to_offsets(struct rule *rule, Dwarf_Frame *frame)
{
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
	    cfa->number >= REGISTER_COUNT || (int64_t)cfa->number2 != (int32_t)cfa->number2)
		return false;
	rule->cfa_register = (uint8_t)cfa->number;
	rule->cfa_offset = (int32_t)cfa->number2;
	for (int reg = 0; reg < REGISTER_COUNT; reg++) {
		struct location location;
		int64_t slot;

		if (!locate(frame, reg, &location))
			return false;
		/* Undefined counts as unchanged: some versions of libdw default to it for rbx. */
		if (!location.count || (reg == REG_SP && is_the_cfa(&location)))
			continue;
		if (!is_slot(&location, &slot) || !rule__save(rule, reg, slot))
			return false;
	}
	return true;
}

static size_t ops_size(const uint8_t lengths[REGISTER_COUNT + 1])
{
	size_t count = 0;

	for (int i = 0; i <= REGISTER_COUNT; i++)
		count += lengths[i];
	return count * sizeof(Dwarf_Op);
}

/* NULL if libdw cannot tell them all. */
static struct rule_program *copy_program(Dwarf_Frame *frame)
{
	struct location locations[REGISTER_COUNT + 1], *cfa = &locations[REGISTER_COUNT];
	struct rule_program head = { 0 }, *program;
	Dwarf_Op *end;

	if (dwarf_frame_cfa(frame, &cfa->ops, &cfa->count))
		return NULL;
	for (int i = 0; i <= REGISTER_COUNT; i++) {
		if (i < REGISTER_COUNT && !locate(frame, i, &locations[i]))
			return NULL;
		/* Cut to that, it is still too long to be evaluated. */
		head.lengths[i] = (uint8_t)MIN(locations[i].count, MAX_OPS + 2);
	}
	program = xmemdup(&head, sizeof(head), sizeof(head) + ops_size(head.lengths));
	end = program->ops;
	for (int i = 0; i <= REGISTER_COUNT; i++) {
		if (head.lengths[i])
			end = mempcpy(end, locations[i].ops, head.lengths[i] * sizeof(*end));
	}
	return program;
}

void rule__from_dwarf(struct rule *rule, Dwarf_Frame *frame)
{
	struct location caller;
	bool is_signal_frame;
	int64_t slot = 0;

	*rule = (struct rule){ .kind = RULE_NONE };
	if (dwarf_frame_info(frame, NULL, NULL, &is_signal_frame) != REG_RETURN_ADDRESS ||
	    !locate(frame, REG_RETURN_ADDRESS, &caller))
		return;
	/* Only a link register can be left as it is. */
	if (!caller.count && (caller.ops || !LINK_REGISTERS)) {
		rule->kind = caller.ops ? RULE_ROOT : RULE_NONE;
		return;
	}
	/*
	 * Code that switches stacks poses as a signal frame too, though it was plainly called. And
	 * a link register never holds the place of an interruption.
	 */
	rule->is_signal_frame = is_signal_frame && !LINK_REGISTERS &&
				!(is_slot(&caller, &slot) && slot == -WORD_SIZE);
	if (reduce_to_offsets(rule, frame)) {
		rule->kind = RULE_OFFSETS;
		return;
	}
	rule->program = copy_program(frame);
	rule->kind = rule->program ? RULE_DWARF : RULE_NONE;
}

void rule__clear(struct rule *rule)
{
	if (rule->kind == RULE_DWARF)
		free(rule->program);
	rule->kind = RULE_NONE;
}

void rule__put(const struct rule *rule, struct message *message)
{
	message__put(message, rule, sizeof(*rule));
	if (rule->kind == RULE_DWARF)
		message__put(message, rule->program,
			     sizeof(*rule->program) + ops_size(rule->program->lengths));
}

void rule__take(struct rule *rule, struct message *message)
{
	struct rule_program head;

	message__take(message, rule, sizeof(*rule));
	normalise_bool(&rule->is_signal_frame);
	normalise_bool(&rule->is_inferred);
	normalise_bool(&rule->is_loose);
	rule->saved &= ALL_REGISTERS;
	if (rule->kind > RULE_DWARF)
		rule->kind = RULE_NONE;
	if (rule->kind != RULE_DWARF)
		return;
	message__take(message, &head, sizeof(head));
	rule->program = xmemdup(&head, sizeof(head), sizeof(head) + ops_size(head.lengths));
	if (!message__take(message, rule->program->ops, ops_size(head.lengths)))
		rule__clear(rule);
}

static void restore(struct machine *caller, unsigned int reg, const struct machine *callee,
		    uint64_t address)
{
	/* An epilogue's CFI still names the slots of the registers that it has popped. */
	bool was_popped = callee->is_interrupted && address < callee->registers[REG_SP];

	if (machine__load(callee, address, &caller->registers[reg]))
		caller->known |= REG_BIT(reg);
	else if (!was_popped)
		caller->known &= ~REG_BIT(reg);
}

/* A frame that has a record of its own is found by that, rather than by a loose stack pointer. */
static void tighten(const struct rule *rule, const struct machine *callee, uint64_t *cfa)
{
	uint64_t fp;

	if (rule->saved & REG_BIT(REG_FP) && rule->cfa_register == REG_SP &&
	    rule->slots[REG_RETURN_ADDRESS] == rule->slots[REG_FP] + WORD_SIZE &&
	    machine__get(callee, REG_FP, &fp) && fp - callee->registers[REG_SP] < MAX_LOOSE_FRAME)
		*cfa = fp - (uint64_t)rule->slots[REG_FP];
}

static bool apply_offsets(const struct rule *rule, const struct machine *callee,
			  struct machine *caller)
{
	uint64_t cfa;

	if (!machine__get(callee, rule->cfa_register, &cfa))
		return false;
	cfa += (uint64_t)rule->cfa_offset;
	if (callee->has_loose_sp)
		tighten(rule, callee, &cfa);
	if (rule->is_inferred &&
	    (cfa < callee->registers[REG_SP] || (cfa == callee->registers[REG_SP] && rule->saved)))
		return false;
	caller->known &= ~rule->lost;
	machine__set(caller, REG_SP, cfa);
	for (register_set left = rule->saved; left; left &= left - 1) {
		unsigned int reg = (unsigned int)__builtin_ctzll(left);

		restore(caller, reg, callee, cfa + (uint64_t)rule->slots[reg]);
	}
	return true;
}

static void apply_expression(const Dwarf_Op *ops, size_t count, unsigned int reg, uint64_t cfa,
			     const struct machine *callee, struct machine *caller)
{
	const Dwarf_Op *last = &ops[count - 1];
	bool is_value = last->atom == DW_OP_stack_value;
	uint64_t value;
	bool is_known;

	if (last->atom == DW_OP_regx) {
		is_value = true;
		is_known = machine__get(callee, last->number, &value);
	} else {
		is_known = expression_evaluate(ops, count - is_value, callee, &cfa, &value);
	}
	if (!is_known)
		caller->known &= ~REG_BIT(reg);
	else if (is_value)
		machine__set(caller, reg, value);
	else
		restore(caller, reg, callee, value);
}

static bool apply_program(const struct rule_program *program, const struct machine *callee,
			  struct machine *caller)
{
	const Dwarf_Op *ops = program->ops, *end = ops + ops_size(program->lengths) / sizeof(*ops);
	size_t cfa_length = program->lengths[REGISTER_COUNT];
	uint64_t cfa;

	if (!expression_evaluate(end - cfa_length, cfa_length, callee, NULL, &cfa))
		return false;
	machine__set(caller, REG_SP, cfa);
	for (int reg = 0; reg < REGISTER_COUNT; ops += program->lengths[reg++]) {
		if (program->lengths[reg])
			apply_expression(ops, program->lengths[reg], reg, cfa, callee, caller);
	}
	return true;
}

/* The call overwrote what the caller had in that register. */
static void return_by_link(struct machine *caller)
{
	caller->known &= ~LINK_REGISTERS;
	machine__set(caller, REG_IP, arch_code_address(caller->registers[REG_RETURN_ADDRESS]));
}

bool rule__apply(const struct rule *rule, const struct machine *callee, struct machine *caller)
{
	const register_set needed = REG_BIT(REG_IP) | REG_BIT(REG_SP);
	bool is_applied = false;

	*caller = *callee;
	caller->known &= CALLEE_SAVED | LINK_REGISTERS;
	caller->has_loose_sp = rule->is_loose;
	caller->is_interrupted = rule->is_signal_frame;
	if (rule->kind == RULE_OFFSETS)
		is_applied = apply_offsets(rule, callee, caller);
	else if (rule->kind == RULE_DWARF)
		is_applied = apply_program(rule->program, callee, caller);
	if (caller->known & LINK_REGISTERS && !rule->is_signal_frame)
		return_by_link(caller);
	return is_applied && (caller->known & needed) == needed &&
	       (caller->registers[REG_SP] != callee->registers[REG_SP] ||
		caller->registers[REG_IP] != callee->registers[REG_IP]);
}
