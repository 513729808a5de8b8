#include "stack/cfi.h"

#include <errno.h>

#include "stack/code_pattern.h"
#include "stack/code_scan.h"
#include "stack/dwarf_view.h"
#include "target/elf_contents.h"

#define MAX_ANSWER_SIZE (128 << 10)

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
	int error; /* of either */
	struct code_scanner *scanner;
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
	code_scanner__free(tables->scanner);
	free(tables);
}

static struct tables *tables_of(struct elf_file *file)
{
	struct tables *tables = elf_file__annex(file, ELF_ANNEX_UNWIND);

	if (!tables) {
		tables = xcalloc(1, sizeof(*tables));
		tables->scanner = code_scanner__new();
		elf_file__set_annex(file, ELF_ANNEX_UNWIND, tables, tables__free);
	}
	return tables;
}

static int open_eh_frame(struct table *table, struct elf_file *file)
{
	/* libdw uses the index only if it comes first; without it, a lookup parses every entry. */
	static const char *const names[] = { ".eh_frame_hdr", ".eh_frame", NULL };
	int err = dwarf_view__open(&table->view, elf_file__part(file, ELF_PART_MAIN), names);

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
	err = dwarf_view__open(&table->view, image, names);
	if (!err) {
		table->dwarf = dwarf_begin_elf(table->view.elf, DWARF_C_READ, NULL);
		table->cfi = dwarf_getcfi(table->dwarf);
	}
	return err;
}

static Dwarf_Frame *table__find(struct table *table,
				int (*open_table)(struct table *, struct elf_file *),
				struct elf_file *file, uint64_t address)
{
	int err = table->was_tried ? 0 : open_table(table, file);
	Dwarf_Frame *frame;

	if (err && err != -ENOENT)
		tables_of(file)->error = err;
	table->was_tried = true;
	return table->cfi && !dwarf_cfi_addrframe(table->cfi, address, &frame) ? frame : NULL;
}

static bool rule_at(struct elf_file *file, uint64_t address, struct rule *rule)
{
	struct tables *tables = tables_of(file);
	Dwarf_Frame *frame = table__find(&tables->eh_frame, open_eh_frame, file, address);

	frame = frame ?: table__find(&tables->debug_frame, open_debug_frame, file, address);
	if (!frame)
		return false;
	rule__from_dwarf(rule, frame);
	free(frame);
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
static void correct_slow_path(struct elf_file *file, uint64_t address, struct rule *rule)
{
	struct rule landing;
	uint64_t target;

	if (!code_jump_target(file, address, &target) || target >= address ||
	    !rule_at(file, target, &landing))
		return;
	if (is_larger_frame(&landing, rule))
		*rule = landing;
	else
		rule__clear(&landing);
}

static void answer_with(struct elf_file *file, bool uses_tables, struct message *request,
			struct message *answer)
{
	uint64_t address = message__take_number(request);
	bool is_return_address = message__take_number(request);
	struct rule rule = { 0 };

	if (uses_tables && rule_at(file, address - is_return_address, &rule)) {
		correct_slow_path(file, address, &rule);
		if (is_return_address)
			code_mend_rule(file, address, &rule);
	} else {
		code_scanner__infer(tables_of(file)->scanner, file, address, is_return_address,
				    &rule);
	}
	rule__put(&rule, answer);
	message__put_number(answer, (uint64_t)tables_of(file)->error);
	rule__clear(&rule);
}

static void find_by_tables(void *file, struct message *request, struct message *answer)
{
	answer_with(file, true, request, answer);
}

static void find_by_code(void *file, struct message *request, struct message *answer)
{
	answer_with(file, false, request, answer);
}

int unwind_rule_find(struct elf_file *file, uint64_t address, bool is_return_address,
		     struct rule *rule)
{
	const uint64_t question[] = { address, is_return_address };
	struct message request = message__borrow(question, sizeof(question)), answer;
	int err = elf_file__ask(file, find_by_tables, &request, &answer, MAX_ANSWER_SIZE);

	/* A table that kills the parser leaves the other ways to unwind. */
	if (err)
		elf_file__ask(file, find_by_code, &request, &answer, MAX_ANSWER_SIZE);
	rule__take(rule, &answer);
	err = err ?: message__take_error(&answer);
	message__clear(&answer);
	return err;
}
