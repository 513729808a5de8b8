#include "stack/cfi.h"

#include <errno.h>

#include "stack/cfi_check.h"
#include "stack/code_pattern.h"
#include "stack/notes.h"
#include "target/eh_frame.h"
#include "target/elf_contents.h"

/* Each is read when it is first needed. */
struct table {
	bool was_tried;
	struct dwarf_view view;
	Dwarf *dwarf; /* owns `cfi`, if there is one */
	Dwarf_CFI *cfi;
};

struct tables {
	struct table eh_frame;
	struct table debug_frame;
};

static void table__close(struct table *table)
{
	if (table->dwarf)
		dwarf_end(table->dwarf);
	else if (table->cfi)
		dwarf_cfi_end(table->cfi);
	dwarf_view__close(&table->view);
}

static void tables__free(void *data)
{
	struct tables *tables = data;

	table__close(&tables->eh_frame);
	table__close(&tables->debug_frame);
	free(tables);
}

static int open_view(struct table *table, struct elf_file *file, const struct elf_image *image,
		     const char *const *names)
{
	struct dwarf_cost cost = { 0 };
	int err;

	dwarf_view__measure(image, names, &cost);
	if (cost.bytes > MAX_EH_FRAME_SIZE || (cost.bytes && !elf_file__afford(file, cost.bytes)))
		return -E2BIG;
	err = dwarf_view__open(&table->view, image, names, cost.bytes);
	err = err ?: cfi_check(&table->view);
	if (err)
		dwarf_view__close(&table->view);
	return err;
}

static int open_eh_frame(struct table *table, struct elf_file *file)
{
	/* libdw uses the index only if it comes first; without it, a lookup parses every entry. */
	static const char *const names[] = { ".eh_frame_hdr", ".eh_frame", NULL };
	int err = open_view(table, file, elf_file__part(file, ELF_PART_MAIN), names);

	if (!err)
		table->cfi = dwarf_getcfi_elf(table->view.elf);
	return err;
}

static int open_debug_frame(struct table *table, struct elf_file *file)
{
	static const char *const names[] = { ".debug_frame", NULL };
	const struct elf_image *image = NULL;
	int err;

	for (int part = 0; part < ELF_PART_COUNT && !elf_image__has_contents(image, names[0]);
	     part++)
		image = elf_file__part(file, part);
	err = open_view(table, file, image, names);
	if (!err) {
		table->dwarf = dwarf_begin_elf(table->view.elf, DWARF_C_READ, NULL);
		table->cfi = dwarf_getcfi(table->dwarf);
	}
	return err;
}

static Dwarf_Frame *table__find(struct table *table,
				int (*open_table)(struct table *, struct elf_file *),
				struct elf_file *file, uint64_t address, struct profile *profile)
{
	Dwarf_Frame *frame;

	if (!table->was_tried) {
		int err = open_table(table, file);

		if (err && err != -ENOENT)
			note_about(profile, file, "Stacks may be cut in", "its unwind table", err);
	}
	table->was_tried = true;
	return table->cfi && !dwarf_cfi_addrframe(table->cfi, address, &frame) ? frame : NULL;
}

static bool rule_at(struct elf_file *file, uint64_t address, struct profile *profile,
		    struct rule *rule)
{
	struct tables *tables = elf_file__annex(file, ELF_ANNEX_UNWIND);
	Dwarf_Frame *frame;

	if (!tables) {
		tables = xcalloc(1, sizeof(*tables));
		elf_file__set_annex(file, ELF_ANNEX_UNWIND, tables, tables__free);
	}
	frame = table__find(&tables->eh_frame, open_eh_frame, file, address, profile);
	if (!frame)
		frame = table__find(&tables->debug_frame, open_debug_frame, file, address, profile);
	if (!frame)
		return false;
	rule__from_dwarf(rule, frame);
	return true;
}

static bool is_larger_frame(const struct rule *a, const struct rule *b)
{
	return a->kind == RULE_OFFSETS && b->kind == RULE_OFFSETS && a->cfa_register == REG_SP &&
	       b->cfa_register == REG_SP && a->saved == b->saved && a->cfa_offset > b->cfa_offset;
}

/*
 * Some compilers move a slow path, "call; jump back", to the end of its function, and describe it
 * as if nothing had been pushed since the prologue, though an exception handler may have been. A
 * jump does not move the stack, so the rule where it lands is the true one.
 */
static void correct_slow_path(struct elf_file *file, uint64_t address, struct profile *profile,
			      struct rule *rule)
{
	struct rule landing;
	uint64_t target;

	if (!code_jump_target(file, address, &target) || target >= address ||
	    !rule_at(file, target, profile, &landing))
		return;
	if (is_larger_frame(&landing, rule))
		*rule = landing;
	else
		rule__clear(&landing);
}

bool cfi_find_rule(struct elf_file *file, uint64_t address, bool is_return_address,
		   struct profile *profile, struct rule *rule)
{
	if (!rule_at(file, address - is_return_address, profile, rule))
		return false;
	correct_slow_path(file, address, profile, rule);
	if (is_return_address)
		code_mend_rule(file, address, rule);
	return true;
}
