/*
 * The offsets that differ between versions, taken from the instructions that use them. The reader
 * checks them again at each hit.
 */
#include "runtime/go/locations.h"

#define MAX_PAUSE_SUM_DISTANCE 8

#define for_each_decoded(insn, locations, which)                                                   \
	vec_for_each(at, &(locations)->functions[which].instructions)                              \
		for (const cs_insn *insn =                                                         \
			     decoder__at(&(locations)->decoder, at->location.address);             \
		     insn; (insn) = NULL)

/* That operand of such an instruction, if it is memory; else NULL. */
static const x86_op_mem *memory_of(const cs_insn *insn, unsigned int id, int operand)
{
	const cs_x86 *x86 = &insn->detail->x86;

	return insn->id == id && x86->op_count == 2 && x86->operands[operand].type == X86_OP_MEM
		       ? &x86->operands[operand].mem
		       : NULL;
}

static uint16_t field(const x86_op_mem *memory)
{
	return memory->disp > 0 && memory->disp <= INT16_MAX ? (uint16_t)memory->disp : 0;
}

/* systemstack() loads g from thread-local storage, and compares it with m.curg last of all. */
static void read_thread_layout(struct go_locations *locations)
{
	struct go_layout *layout = &locations->layout;
	bool has_g = false;
	int32_t offset = 0;
	uint64_t slot = 0;

	for_each_decoded(insn, locations, GO_AT_SYSTEM_STACK)
	{
		const x86_op_mem *loaded = memory_of(insn, X86_INS_MOV, 1);
		const x86_op_mem *compared = memory_of(insn, X86_INS_CMP, 1);
		const cs_x86_op *source = &insn->detail->x86.operands[1];

		if (loaded && loaded->segment == X86_REG_FS && !has_g) {
			layout->g_offset = loaded->base ? offset : (int32_t)loaded->disp;
			layout->g_slot = loaded->base ? slot : 0;
			has_g = true;
		}
		if (compared)
			layout->m_curg = field(compared);
		offset = insn->id == X86_INS_MOV && source->type == X86_OP_IMM
				 ? (int32_t)source->imm
				 : 0;
		slot = loaded ? fixed_address(insn, source) : 0;
	}
}

/* refill() starts with c.alloc[spc].allocCount, and later clears allocCountBeforeCache. */
static void read_span_layout(struct go_locations *locations)
{
	uint16_t alloc = 0, count = 0;
	unsigned int span = X86_REG_INVALID;

	for_each_decoded(insn, locations, GO_AT_REFILL)
	{
		const x86_op_mem *loaded = memory_of(insn, X86_INS_MOV, 1);
		const x86_op_mem *widened = memory_of(insn, X86_INS_MOVZX, 1);
		const x86_op_mem *stored = memory_of(insn, X86_INS_MOV, 0);
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (!alloc && loaded && loaded->base == X86_REG_RAX && loaded->scale == 8) {
			alloc = field(loaded);
			span = operands[0].reg;
		} else if (alloc && !count && widened && widened->base == span) {
			count = field(widened);
		} else if (count && stored && operands[0].size == 2 &&
			   operands[1].type == X86_OP_IMM && !operands[1].imm &&
			   stored->disp == count + GO_SPAN_COUNT_BEFORE_CACHE) {
			locations->layout.cache_alloc = alloc;
			locations->layout.span_alloc_count = count;
		}
	}
}

/* resetLive(bytesMarked) starts by storing that. */
static uint16_t find_heap_marked(struct go_locations *locations)
{
	for_each_decoded(insn, locations, GO_AT_RESET_LIVE)
	{
		const x86_op_mem *stored = memory_of(insn, X86_INS_MOV, 0);
		const cs_x86_op *source = &insn->detail->x86.operands[1];

		if (stored && stored->base == X86_REG_RAX)
			return source->type == X86_OP_REG && source->reg == X86_REG_RBX
				       ? field(stored)
				       : 0;
	}
	return 0;
}

/* A library of -buildmode=shared gets the address of each global so. */
static bool loads_from_got(const struct go_locations *locations, const cs_insn *insn)
{
	return memory_of(insn, X86_INS_MOV, 1) &&
	       is_in_got(locations->code->file,
			 fixed_address(insn, &insn->detail->x86.operands[1]));
}

/* The global that an operand is in, given those that the registers point to; or 0. */
static uint64_t address_in(const cs_insn *insn, const cs_x86_op *operand, const uint64_t *holds)
{
	uint64_t base = operand->type == X86_OP_MEM && !operand->mem.index
				? holds[dwarf_register(operand->mem.base)]
				: 0;

	return base ? base + (uint64_t)operand->mem.disp : fixed_address(insn, operand);
}

/* The one global that refill() adds to is totalAlloc. Then it calls gcController.update(). */
static void read_counters(struct go_locations *locations)
{
	uint64_t update = locations->functions[GO_AT_UPDATE].range.start;
	uint64_t holds[REGISTER_COUNT + 1] = { 0 }, total = 0, controller = 0;
	uint16_t heap_marked = find_heap_marked(locations);
	uint64_t exported = elf_file__symbol_address(locations->code->file, "runtime.gcController");
	int additions = 0;

	for_each_decoded(insn, locations, GO_AT_REFILL)
	{
		const x86_op_mem *added = memory_of(insn, X86_INS_XADD, 0);
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (added && holds[dwarf_register(added->base)] && !added->index) {
			total = holds[dwarf_register(added->base)] + (uint64_t)added->disp;
			additions++;
		}
		if (update && at->flow == FLOW_CALL && at->target == update)
			controller = holds[DWARF_RAX];
		if (at->flow != FLOW_ON)
			memset(holds, 0, sizeof(holds));
		else if (loads_from_got(locations, insn))
			holds[dwarf_register(operands[0].reg)] = exported;
		else if (insn->id != X86_INS_NOP && operands[0].type == X86_OP_REG)
			holds[dwarf_register(operands[0].reg)] =
				insn->id == X86_INS_LEA ? address_in(insn, &operands[1], holds) : 0;
	}
	if (additions == 1 && controller && total > controller && total - controller <= INT16_MAX)
		locations->layout.total_alloc = total;
	if (controller && heap_marked)
		locations->layout.heap_marked = controller + heap_marked;
}

/* Up to 1.21, gcStart() goes on with work.pauseNS += now - work.pauseStart. */
static void read_pause_start(struct go_locations *locations)
{
	uint64_t at = locations->starters[GO_AFTER_SWEEP_TERMINATION], loaded = 0;
	uint64_t exported = elf_file__symbol_address(locations->code->file, "runtime.work");
	uint64_t holds[REGISTER_COUNT + 1] = { 0 };

	for_each_instruction(insn, &locations->decoder, at, MAX_PAUSE_SUM_DISTANCE)
	{
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (!is_plain(insn))
			return;
		if (memory_of(insn, X86_INS_ADD, 0) &&
		    address_in(insn, &operands[0], holds) + GO_WORK_PAUSE_SUM == loaded)
			locations->layout.pause_start = loaded;
		if (loads_from_got(locations, insn))
			holds[dwarf_register(operands[0].reg)] = exported;
		else if (!loaded && insn->detail->x86.op_count == 2)
			loaded = address_in(insn, &operands[1], holds);
	}
}

void go_locations__read_layout(struct go_locations *locations)
{
	read_thread_layout(locations);
	read_span_layout(locations);
	read_counters(locations);
	read_pause_start(locations);
}
