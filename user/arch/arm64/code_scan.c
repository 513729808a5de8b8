/*
 * The code after an address says how its function returns: follow it, along both sides of each
 * branch, to a `ret`, and see where it has taken the link register and the frame pointer from.
 *
 * The trap is a call that does not return, which is followed by some other function. That one
 * returns to whatever the link register held at its entry, which the call has spoilt, so such a
 * path is dropped.
 */
#include "stack/code_scan.h"

#include "arch/arm64/a64.h"
#include "stack/code_pattern.h"
#include "target/elf_image.h"
#include "util/hashmap.h"

#define MAX_INSTRUCTIONS 2048
#define MAX_PENDING_PATHS 32
#define MAX_ENTRY_CODE_SIZE 128
#define MAX_FRAME_SIZE (1 << 24)
#define MAX_START_UP_LENGTH 12
/* Only these two may carry a tail call past a landing pad, so compilers and linkers use them. */
#define IS_VENEER_REGISTER(reg) ((reg) == 16 || (reg) == 17)

struct code_scanner {
	const struct elf_file *file;
	uint64_t window_address;
	size_t window_size;
	uint32_t window[128];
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

/* What one of the frame record's two registers holds. */
struct content {
	enum {
		UNTOUCHED,
		LOADED,
		SPOILT,
	} state;
	struct position slot;
};

struct path {
	uint64_t address;
	struct position sp;
	struct position fp;
	struct tracked {
		struct content now;
		struct content stored;	   /* by the path itself... */
		struct position stored_at; /* ...there */
	} record[2];
};

struct transfer {
	bool loads;
	bool is_pair;
	bool is_whole;	 /* of 64-bit general registers */
	int64_t offset;	 /* from the base */
	int64_t advance; /* of the base */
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
	free(scanner);
}

static uint32_t fetch(struct code_scanner *scanner, uint64_t address)
{
	if (address - scanner->window_address >= scanner->window_size) {
		scanner->window_address = address;
		scanner->window_size = elf_file__read(scanner->file, address, scanner->window,
						      sizeof(scanner->window)) &
				       -(size_t)A64_SIZE;
	}
	return scanner->window_size
		       ? scanner->window[(address - scanner->window_address) / A64_SIZE]
		       : A64_UNDEFINED;
}

static struct position offset_from(const struct path *path, unsigned int reg, int64_t offset)
{
	struct position from = reg == REG_SP ? path->sp : path->fp;

	if (reg != REG_SP && reg != REG_FP)
		return (struct position){ FROM_NOWHERE, 0 };
	return (struct position){ from.base, from.offset + offset };
}

static struct tracked *tracked(struct path *path, unsigned int reg)
{
	return reg == REG_FP || reg == REG_LR ? &path->record[reg - REG_FP] : NULL;
}

static void assign(struct path *path, unsigned int reg, struct position value)
{
	if (reg == REG_SP)
		path->sp = value;
	else if (reg == REG_FP)
		path->fp = value;
	if (tracked(path, reg))
		tracked(path, reg)->now.state = SPOILT;
}

/* False unless it is a load or a store at a constant offset. */
static bool decode_transfer(uint32_t insn, struct transfer *transfer)
{
	bool is_vector = a64_field(insn, 26, 1), indexes, is_after;
	unsigned int size = insn >> 30;
	int64_t offset;

	*transfer = (struct transfer){ .loads = a64_field(insn, 22, 1) };
	if ((insn & 0x3a000000) == 0x28000000) {
		offset = a64_signed_field(insn, 15, 7) * (4 << (is_vector ? size : size / 2));
		indexes = a64_field(insn, 23, 1);
		is_after = a64_field(insn, 23, 2) == 1;
		transfer->is_pair = true;
	} else if ((insn & 0x3b200000) == 0x38000000) {
		offset = a64_signed_field(insn, 12, 9);
		indexes = a64_field(insn, 10, 1);
		is_after = a64_field(insn, 10, 2) == 1;
	} else if ((insn & 0x3b000000) == 0x39000000) {
		offset = (int64_t)a64_field(insn, 10, 12) << size;
		indexes = is_after = false;
	} else {
		return false;
	}
	transfer->is_whole = !is_vector &&
			     (transfer->is_pair ? size == 2 : size == 3 && !a64_field(insn, 23, 1));
	transfer->offset = is_after ? 0 : offset;
	transfer->advance = indexes ? offset : 0;
	return true;
}

static void move(struct path *path, unsigned int reg, struct position slot, bool loads)
{
	struct tracked *it = tracked(path, reg);

	if (!it)
		return;
	if (!loads) {
		if (slot.base && !it->stored_at.base) {
			it->stored = it->now;
			it->stored_at = slot;
		}
		return;
	}
	assign(path, reg, (struct position){ FROM_NOWHERE, 0 });
	if (slot.base && slot.base == it->stored_at.base && slot.offset == it->stored_at.offset)
		it->now = it->stored;
	else if (slot.base)
		it->now = (struct content){ LOADED, slot };
}

static void track_registers(struct path *path, uint32_t insn)
{
	struct transfer transfer;

	if (decode_transfer(insn, &transfer)) {
		struct position slot = offset_from(path, a64_rn(insn), transfer.offset);

		if (transfer.advance)
			assign(path, a64_rn(insn),
			       offset_from(path, a64_rn(insn), transfer.advance));
		if (transfer.is_whole)
			move(path, a64_rd(insn), slot, transfer.loads);
		slot.offset += WORD_SIZE;
		if (transfer.is_whole && transfer.is_pair)
			move(path, a64_rt2(insn), slot, transfer.loads);
	} else if (a64_is_add_immediate(insn)) {
		int64_t amount = (int64_t)a64_field(insn, 10, 12) << 12 * a64_field(insn, 22, 1);

		assign(path, a64_rd(insn),
		       offset_from(path, a64_rn(insn), a64_field(insn, 30, 1) ? -amount : amount));
	} else if (a64_is_add_extended(insn) ||
		   (a64_is_logical_immediate(insn) && a64_field(insn, 29, 2) != 3)) {
		/* The only others that can write the stack pointer. */
		assign(path, a64_rd(insn), (struct position){ FROM_NOWHERE, 0 });
	}
}

static enum outcome follow(struct path *path, uint32_t insn)
{
	path->address = a64_is_b(insn) ? a64_target(insn, path->address) : path->address + A64_SIZE;
	if (a64_is_ret(insn))
		return a64_rn(insn) == REG_LR || a64_is_authenticating_branch(insn) ? PATH_RETURNS
										    : PATH_ENDS;
	if (a64_is_br(insn))
		return IS_VENEER_REGISTER(a64_rn(insn)) ? PATH_RETURNS : PATH_ENDS;
	if (a64_is_conditional(insn))
		return PATH_BRANCHES;
	if (a64_is_call(insn))
		tracked(path, REG_LR)->now.state = SPOILT;
	else if (a64_ends_line(insn) && !a64_is_b(insn))
		return PATH_ENDS;
	else
		track_registers(path, insn);
	return PATH_CONTINUES;
}

/* For a path that has come to a `ret`. */
static bool make_rule(struct path *path, struct rule *rule)
{
	struct position cfa = path->sp;
	struct rule made = {
		.kind = RULE_OFFSETS,
		.is_inferred = true,
		.cfa_register = cfa.base == FROM_SP ? REG_SP : REG_FP,
		.cfa_offset = (int32_t)cfa.offset,
		.lost = CALLEE_SAVED & ~REG_BIT(REG_FP),
	};

	if (!cfa.base || cfa.offset < 0 || cfa.offset > MAX_FRAME_SIZE)
		return false;
	for (unsigned int reg = REG_FP; reg <= REG_LR; reg++) {
		const struct content *content = &tracked(path, reg)->now;

		if (content->state == SPOILT ||
		    (content->state == LOADED &&
		     (content->slot.base != cfa.base || content->slot.offset >= cfa.offset ||
		      !rule__save(&made, reg, content->slot.offset - cfa.offset))))
			return false;
	}
	*rule = made;
	return true;
}

static bool find_return(struct code_scanner *scanner, uint64_t address, bool is_return_address,
			struct rule *rule)
{
	struct path pending[MAX_PENDING_PATHS];
	struct hashmap visited = { 0 };
	bool is_found = false;
	size_t count = 1;

	pending[0] = (struct path){ .address = address, .sp.base = FROM_SP, .fp.base = FROM_FP };
	tracked(pending, REG_LR)->now.state = is_return_address ? SPOILT : UNTOUCHED;
	while (count && !is_found && visited.count < MAX_INSTRUCTIONS) {
		struct path *path = &pending[count - 1];
		uint64_t at = path->address;
		uint32_t insn = fetch(scanner, at);
		bool is_new = !hashmap__insert(&visited, at)->value++;
		enum outcome outcome = is_new ? follow(path, insn) : PATH_ENDS;

		if (outcome == PATH_BRANCHES && count < ARRAY_SIZE(pending)) {
			pending[count++] = *path;
			path->address = a64_target(insn, at);
		} else if (outcome == PATH_RETURNS || outcome == PATH_ENDS) {
			is_found = outcome == PATH_RETURNS && make_rule(path, rule);
			count--;
		}
	}
	hashmap__clear(&visited);
	return is_found;
}

/* The dynamic linker runs constructors from the few instructions at its entry point. */
static bool is_entry_code(struct code_scanner *scanner, uint64_t address)
{
	uint64_t at = elf_file__part(scanner->file, ELF_PART_MAIN)->header.e_entry;

	if (!at || at % A64_SIZE || address - at > MAX_ENTRY_CODE_SIZE)
		return false;
	while (at < address && !a64_ends_line(fetch(scanner, at)))
		at += A64_SIZE;
	return at == address;
}

/*
 * exit(main(...)) or pthread_exit(start(...)), in a function that does not return: a call through a
 * pointer, and at once another. It may lie a little ahead, while constructors run.
 */
static bool runs_thread_body(struct code_scanner *scanner, uint64_t address)
{
	uint32_t before = fetch(scanner, address - A64_SIZE);

	for (uint64_t i = 0; i < MAX_START_UP_LENGTH && !a64_ends_line(before); i++) {
		uint32_t insn = fetch(scanner, address + i * A64_SIZE);

		if (a64_is_blr(before) && a64_is_bl(insn))
			return true;
		before = insn;
	}
	return false;
}

void code_scanner__infer(struct code_scanner *scanner, const struct elf_file *file,
			 uint64_t address, bool is_return_address, struct rule *rule)
{
	*rule = (struct rule){ .kind = RULE_NONE };
	if (address % A64_SIZE || code_signal_rule(file, address, rule))
		return;
	scanner->file = file;
	scanner->window_size = 0;
	if (is_entry_code(scanner, address) ||
	    (!find_return(scanner, address, is_return_address, rule) && is_return_address &&
	     runs_thread_body(scanner, address)))
		rule->kind = RULE_ROOT;
}
