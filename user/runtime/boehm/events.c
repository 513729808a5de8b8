/*
 * Each phase starts with `if (GC_on_collection_event) GC_on_collection_event(EVENT)`. The branch is
 * the site: it is passed with or without a callback, and the kernel emulates it.
 */
#include "runtime/boehm/events.h"

#include "target/references.h"

/* The compiler may put other work among these few instructions. */
#define MAX_DISTANCE 12
#define NO_EVENT (-1)

/* A static variable, and the only one that its setter stores to. */
static uint64_t find_callback(struct c_code *code)
{
	struct elf_file *file = code->decoder.file;
	struct elf_symbol symbol;
	uint64_t found = 0;
	bool is_unique = true;
	references list;

	if (elf_file__symbol(file, "GC_on_collection_event", &symbol))
		return symbol.address;
	if (!elf_file__symbol(file, "GC_set_on_collection_event", &symbol))
		return 0;
	list = c_code__references(code, symbol.address);
	vec_for_each(reference, &list) {
		if (reference->kind != REFERS_BY_STORE)
			continue;
		is_unique &= !found || found == reference->target;
		found = reference->target;
	}
	vec_free(&list);
	return is_unique ? found : 0;
}

/* The constant that is passed to the indirect call which follows. */
static int event_passed(struct decoder *decoder, uint64_t at)
{
	int event = NO_EVENT;
	const cs_insn *insn;

	for (int i = 0; i < MAX_DISTANCE && (insn = decoder__at(decoder, at)); i++) {
		const cs_x86_op *operands = insn->detail->x86.operands;

		if (insn->id == X86_INS_CALL)
			return operands[0].type == X86_OP_IMM ? NO_EVENT : event;
		if (!is_plain(insn))
			break;
		at += insn->size;
		if (operands[0].type == X86_OP_REG && dwarf_register(operands[0].reg) == DWARF_RDI)
			event = insn->id == X86_INS_MOV && operands[1].type == X86_OP_IMM
					? (int)operands[1].imm
					: NO_EVENT;
	}
	return NO_EVENT;
}

/* `at` loads the callback or compares it. */
static struct event_site follow_test(struct decoder *decoder, uint64_t at)
{
	const cs_insn *insn;

	for (int i = 0; i < MAX_DISTANCE && (insn = decoder__at(decoder, at)); i++) {
		if (insn->id == X86_INS_JE)
			return (struct event_site){ at, event_passed(decoder, at + insn->size) };
		if (insn->id == X86_INS_JNE)
			return (struct event_site){ at, event_passed(decoder, jump_target(insn)) };
		if (!is_plain(insn))
			break;
		at += insn->size;
	}
	return (struct event_site){ 0, NO_EVENT };
}

static bool reads(const cs_insn *insn, uint64_t address)
{
	const cs_x86_op *operands = insn ? insn->detail->x86.operands : NULL;

	return insn && ((insn->id == X86_INS_MOV && fixed_address(insn, &operands[1]) == address) ||
			(insn->id == X86_INS_CMP && fixed_address(insn, &operands[0]) == address));
}

static void scan(struct decoder *decoder, uint64_t function, uint64_t callback, event_sites *sites)
{
	struct listing listing;

	decoder__list(decoder, function, &listing);
	vec_for_each(at, &listing.instructions) {
		struct event_site site;

		if (at->flow != FLOW_ON || !reads(decoder__at(decoder, at->site.address), callback))
			continue;
		site = follow_test(decoder, at->site.address);
		if (site.event != NO_EVENT)
			vec_push(sites, site);
	}
	vec_free(&listing.instructions);
}

event_sites boehm_find_events(struct elf_file *file)
{
	event_sites sites = { 0 };
	struct c_code code;
	uint64_t callback;
	addresses users;

	if (!c_code__open(&code, file))
		return sites;
	callback = find_callback(&code);
	users = c_code__users(&code, callback);
	vec_for_each(user, &users)
		scan(&code.decoder, *user, callback, &sites);
	vec_free(&users);
	c_code__close(&code);
	return sites;
}
