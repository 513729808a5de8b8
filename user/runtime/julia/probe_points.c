/*
 * The pool allocator is inlined into a few functions, each of which calls gc_add_page() for a fresh
 * page. Each also marks a page as young where its free list leaves that page, and hands the type to
 * Julia's own profiler at the end, which shows where the type is kept meanwhile.
 */
#include "runtime/julia/probe_points.h"

#include <stdio.h>

#include "arch/x86_64/decoder.h"
#include "gctrace/runtime/julia.h"

#define MAX_POINTS 32

struct search {
	struct decoder decoder;
	struct listing listing; /* of the function in hand */
	uint64_t add_page;
	uint64_t profiler;
	struct operand type;
	VEC(struct probe_point) points;
};

static struct operand in_register(unsigned int reg)
{
	return (struct operand){ 0, OPERAND_REGISTER, (uint8_t)reg, sizeof(uint64_t) };
}

/* A register or a slot of the frame, which a call leaves as it is. */
static struct operand lasting_place(const cs_x86_op *operand)
{
	if (operand->type == X86_OP_REG && is_callee_saved(dwarf_register(operand->reg)))
		return in_register(dwarf_register(operand->reg));
	if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RBP && !operand->mem.index)
		return (struct operand){ (int32_t)operand->mem.disp, OPERAND_MEMORY, REG_FP,
					 sizeof(uint64_t) };
	return (struct operand){ 0 };
}

/* NULL unless it is that instruction, with two operands. */
static const cs_x86_op *operands_of(struct search *search, const struct instruction *at,
				    unsigned int id)
{
	const cs_insn *insn = decoder__at(&search->decoder, at->location.address);

	return insn && insn->id == id && insn->detail->x86.op_count == 2
		       ? insn->detail->x86.operands
		       : NULL;
}

static bool is_same_place(struct operand a, struct operand b)
{
	return a.kind && !memcmp(&a, &b, sizeof(a));
}

/* Whether the function's first instructions move an argument there. */
static bool is_set_at_entry(struct search *search, struct operand place)
{
	vec_for_each(at, &search->listing.instructions) {
		const cs_x86_op *move = operands_of(search, at, X86_INS_MOV);

		if (at->flow != FLOW_ON)
			break;
		if (move && move[1].type == X86_OP_REG && is_same_place(lasting_place(move), place))
			return true;
	}
	return false;
}

/* The type is the profiler's third argument. */
static struct operand find_type(struct search *search)
{
	struct operand place = { 0 };

	vec_for_each(at, &search->listing.instructions) {
		const cs_x86_op *move = operands_of(search, at, X86_INS_MOV);

		if (at->flow == FLOW_CALL && at->target == search->profiler &&
		    is_set_at_entry(search, place))
			return place;
		if (at->flow != FLOW_ON)
			place = (struct operand){ 0 };
		else if (move && move[0].type == X86_OP_REG && move[0].reg == X86_REG_RDX)
			place = lasting_place(&move[1]);
	}
	return (struct operand){ 0 };
}

/* A later instruction that is cheaper to probe, if all that pass one pass the other. */
static const struct instruction *cheapen(struct search *search, const struct instruction *start,
					 unsigned int reg)
{
	const struct instruction *at = start;

	while (at->location.stepped) {
		if (at == vec_last(&search->listing.instructions) || at - start == MAX_SKIPPED ||
		    !keeps_registers(decoder__at(&search->decoder, at->location.address),
				     REG_BIT(reg)))
			return start;
		at++;
		if (is_jumped_into(&search->listing, at->location.address, at->location.address))
			return start;
	}
	return at;
}

static void add_point(struct search *search, const char *name, enum julia_probe_id id,
		      const struct instruction *start, unsigned int reg)
{
	vec_push(&search->points,
		 (struct probe_point){ name, ALLOCATES, .id = id, .in_body = true,
				       .is_direct = id == JULIA_BIG_OBJECT,
				       .address = cheapen(search, start, reg)->location.address,
				       .places = { in_register(reg), search->type } });
}

static bool leads_to_fresh_page(const struct search *search, const struct instruction *at)
{
	const struct instruction *last = vec_last(&search->listing.instructions);

	for (int steps = 0; at && at < last && steps < MAX_SKIPPED; steps++) {
		if (at->flow == FLOW_JUMP)
			at = listing__at(&search->listing, at->target);
		else if (at->flow == FLOW_ON)
			at++;
		else
			break;
	}
	return at && at->target == search->add_page;
}

/* pg->has_young = 1 */
static bool find_next_page(struct search *search, const struct instruction *at)
{
	const cs_x86_op *store = operands_of(search, at, X86_INS_MOV);

	if (!store || store[0].type != X86_OP_MEM || store[0].size != 1 || store[0].mem.index ||
	    store[0].mem.disp != offsetof(struct julia_page, has_young) ||
	    store[1].type != X86_OP_IMM || store[1].imm != 1 || leads_to_fresh_page(search, at))
		return false;
	add_point(search, "the free list's next page", JULIA_NEXT_PAGE, at,
		  dwarf_register(store[0].mem.base));
	return true;
}

/* if (sz <= GC_MAX_SZCLASS) ... else */
static void find_big_object(struct search *search, const struct instruction *at)
{
	const cs_x86_op *compared = operands_of(search, at, X86_INS_CMP);
	const struct instruction *big = NULL;
	const cs_insn *branch;
	unsigned int size;

	if (!compared || compared[0].type != X86_OP_REG || compared[1].type != X86_OP_IMM ||
	    compared[1].imm != JULIA_MAX_POOLED || at + 2 > vec_last(&search->listing.instructions))
		return;
	size = dwarf_register(compared[0].reg);
	branch = decoder__at(&search->decoder, at[1].location.address);
	if (branch && branch->id == X86_INS_JA)
		big = listing__at(&search->listing, at[1].target);
	else if (branch && branch->id == X86_INS_JBE)
		big = at + 2;
	if (big)
		add_point(search, "the big object's path", JULIA_BIG_OBJECT, big, size);
}

static bool search_function(struct search *search, uint64_t address)
{
	int fresh_pages = 0, next_pages = 0;

	if (range__holds(search->listing.range, address))
		return true;
	vec_free(&search->listing.instructions);
	if (!listing__read(&search->listing, search->decoder.file, address))
		return false;
	search->type = find_type(search);
	vec_for_each(at, &search->listing.instructions) {
		if (at->target == search->add_page) {
			add_point(search, "gc_add_page", JULIA_FRESH_PAGE, at, DWARF_RDI);
			fresh_pages++;
		}
		next_pages += find_next_page(search, at);
		find_big_object(search, at);
	}
	return fresh_pages == next_pages;
}

bool julia_find_points(struct elf_file *file, struct recognition *found)
{
	struct search search = {
		.add_page = function_named(file, "gc_add_page"),
		.profiler = function_named(file, "_maybe_record_alloc_to_profile"),
	};
	code_locations calls = { 0 };
	bool is_found;

	if (!search.add_page || !search.profiler || !decoder__open(&search.decoder, file))
		return false;
	is_found = code_find_callers(file, search.add_page, false, &calls);
	vec_for_each(call, &calls)
		is_found = is_found && search_function(&search, call->address);
	is_found = is_found && search.points.count < MAX_POINTS;
	for (size_t i = 0; is_found && i < search.points.count; i++)
		recognition__add_at(found, search.points.items[i].address, search.points.items[i]);
	vec_free(&calls);
	vec_free(&search.points);
	vec_free(&search.listing.instructions);
	decoder__close(&search.decoder);
	return is_found;
}

void julia_find_version(struct elf_file *file, char *version, size_t size)
{
	struct elf_symbol function;
	struct decoder decoder;
	const cs_insn *insn;
	char text[32] = "";

	if (!elf_file__symbol(file, "ijl_ver_string", &function) || !decoder__open(&decoder, file))
		return;
	for (uint64_t at = function.address;
	     at - function.address < MIN(function.size, 32) && (insn = decoder__at(&decoder, at));
	     at += insn->size) {
		const x86_op_mem *from = &insn->detail->x86.operands[1].mem;

		if (insn->id == X86_INS_LEA && from->base == X86_REG_RIP)
			elf_file__read(file, at + insn->size + (uint64_t)from->disp, text,
				       sizeof(text) - 1);
	}
	decoder__close(&decoder);
	if (strspn(text, "0123456789.") >= strlen("1.0.0"))
		snprintf(version, size, "%s", text);
}
