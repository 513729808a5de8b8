/*
 * Each phase starts with `if (GC_on_collection_event) GC_on_collection_event(EVENT)`. The branch is
 * the probe point: it is passed with or without a callback, and the kernel emulates it.
 */
#include "runtime/boehm/events.h"

#include "arch/x86_64/references.h"

/* The compiler may put other work among these few instructions. */
#define MAX_DISTANCE 12
#define NO_EVENT (-1)

/* Follows the addresses that registers hold, in the order of a function's instructions. */
struct tracker {
	struct elf_file *file;
	uint64_t slots[REGISTER_COUNT + 1]; /* of the GOT, that each was loaded from */
};

/* A global's address; or its slot in the GOT, in a library that exports it. 0 for anything else. */
static uint64_t global_in(const struct tracker *tracker, const cs_insn *insn, int index)
{
	const cs_x86_op *operand = &insn->detail->x86.operands[index];
	uint64_t address = fixed_address(insn, operand);

	if (address)
		return is_in_got(tracker->file, address) ? 0 : address;
	if (operand->type != X86_OP_MEM || operand->mem.disp || operand->mem.index)
		return 0;
	return tracker->slots[dwarf_register(operand->mem.base)];
}

static void track(struct tracker *tracker, const cs_insn *insn)
{
	const cs_x86_op *operands = insn->detail->x86.operands;
	uint64_t source = insn->id == X86_INS_MOV ? fixed_address(insn, &operands[1]) : 0;

	for (unsigned int reg = 0; insn->id == X86_INS_CALL && reg < REGISTER_COUNT; reg++)
		tracker->slots[reg] = is_callee_saved(reg) ? tracker->slots[reg] : 0;
	if (insn->detail->x86.op_count == 2 && operands[0].type == X86_OP_REG &&
	    insn->id != X86_INS_CMP && insn->id != X86_INS_TEST &&
	    dwarf_register(operands[0].reg) < REGISTER_COUNT)
		tracker->slots[dwarf_register(operands[0].reg)] =
			source && is_in_got(tracker->file, source) ? source : 0;
}

/* The only pointer that its setter stores. A static link may have dropped that, but has symbols. */
static uint64_t find_callback(struct decoder *decoder)
{
	struct tracker tracker = { .file = decoder->file };
	struct elf_symbol symbol;
	struct listing listing;
	uint64_t found = 0;
	bool is_unique = true;

	if (!elf_file__symbol(decoder->file, "GC_set_on_collection_event", &symbol))
		return elf_file__symbol_address(decoder->file, "GC_on_collection_event");
	listing__read(&listing, decoder->file, symbol.address);
	vec_for_each(at, &listing.instructions) {
		const cs_insn *insn = decoder__at(decoder, at->location.address);

		if (!insn)
			break;
		if (insn->id == X86_INS_MOV && global_in(&tracker, insn, 0) &&
		    insn->detail->x86.operands[0].size == sizeof(void *)) {
			is_unique &= !found || found == global_in(&tracker, insn, 0);
			found = global_in(&tracker, insn, 0);
		}
		track(&tracker, insn);
	}
	vec_free(&listing.instructions);
	return is_unique ? found : 0;
}

/* The constant that is passed to the indirect call which follows. */
static int event_passed(struct decoder *decoder, uint64_t at)
{
	int event = NO_EVENT;

	for_each_instruction(insn, decoder, at, MAX_DISTANCE)
	{
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (insn->id == X86_INS_CALL)
			return operands[0].type == X86_OP_IMM ? NO_EVENT : event;
		if (!is_plain(insn))
			break;
		if (operands[0].type == X86_OP_REG && dwarf_register(operands[0].reg) == DWARF_RDI)
			event = insn->id == X86_INS_MOV && operands[1].type == X86_OP_IMM
					? (int)operands[1].imm
					: NO_EVENT;
	}
	return NO_EVENT;
}

/* `at` loads the callback or compares it. */
static struct event_point follow_test(struct decoder *decoder, uint64_t at)
{
	const cs_insn *insn;

	for (int i = 0; i < MAX_DISTANCE && (insn = decoder__at(decoder, at)); i++) {
		if (insn->id == X86_INS_JE)
			return (struct event_point){ at, event_passed(decoder, at + insn->size) };
		if (insn->id == X86_INS_JNE)
			return (struct event_point){ at, event_passed(decoder, jump_target(insn)) };
		if (!is_plain(insn))
			break;
		at += insn->size;
	}
	return (struct event_point){ 0, NO_EVENT };
}

static void scan(struct decoder *decoder, uint64_t function, uint64_t callback,
		 event_points *points)
{
	struct tracker tracker = { .file = decoder->file };
	struct listing listing;

	listing__read(&listing, decoder->file, function);
	vec_for_each(at, &listing.instructions) {
		const cs_insn *insn = decoder__at(decoder, at->location.address);
		struct event_point point;
		bool reads;

		if (!insn)
			break;
		reads = (insn->id == X86_INS_MOV && global_in(&tracker, insn, 1) == callback) ||
			(insn->id == X86_INS_CMP && global_in(&tracker, insn, 0) == callback);
		track(&tracker, insn);
		if (!reads)
			continue;
		point = follow_test(decoder, at->location.address);
		if (point.event != NO_EVENT)
			vec_push(points, point);
	}
	vec_free(&listing.instructions);
}

event_points boehm_find_events(struct elf_file *file)
{
	event_points points = { 0 };
	struct c_code code;
	uint64_t callback;
	addresses users;

	if (!c_code__open(&code, file))
		return points;
	callback = find_callback(&code.decoder);
	users = c_code__users(&code, callback);
	vec_for_each(user, &users)
		scan(&code.decoder, *user, callback, &points);
	vec_free(&users);
	c_code__close(&code);
	return points;
}
