#include "stack/cfi_check.h"

#include <dwarf.h>
#include <errno.h>

#include "stack/dwarf_cursor.h"
#include "target/eh_frame.h"
#include "util/hashmap.h"

#define MAX_REGISTER 255
#define MAX_REMEMBERED_STATES 64
#define MAX_EXPRESSION_SIZE 256
/* Each lookup runs its entry from the start. */
#define MAX_ENTRY_SIZE (256 << 10)

#define PRIMARY_MASK 0xc0
#define HAS_AUGMENTATION 0x100

/* Operands: r a register, n a number, e an expression, a an address, and a digit so many bytes. */
static const char *const operands_of[] = {
	[DW_CFA_nop] = "",
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rn",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "nn",
	[DW_CFA_def_cfa_register] = "n",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "e",
	[DW_CFA_expression] = "re",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "nn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "re",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_GNU_window_save] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

/* .eh_frame_hdr, as every linker writes it. The offsets are from the header's start. */
struct index_header {
	uint8_t version, frame_encoding, count_encoding, table_encoding;
	int32_t frame; /* but this one is from itself */
	uint32_t count;
	struct {
		int32_t code, entry;
	} table[];
};

struct checker {
	const unsigned char *ident;
	Elf_Data data;
	bool is_eh_frame;
	struct hashmap cies; /* by offset: the size of an address, and HAS_AUGMENTATION */
	uint64_t room;	     /* of the section: entries that overlap run out of it */
};

static bool take_operand(struct dwarf_cursor *cursor, char kind, size_t address_size)
{
	uint64_t size;

	switch (kind) {
	case 'r':
		return dwarf_cursor__leb128(cursor) <= MAX_REGISTER;
	case 'n':
		dwarf_cursor__leb128(cursor);
		return true;
	case 'e':
		size = dwarf_cursor__leb128(cursor);
		dwarf_cursor__skip(cursor, size);
		return size <= MAX_EXPRESSION_SIZE;
	default:
		dwarf_cursor__skip(cursor, kind == 'a' ? address_size : (size_t)(kind - '0'));
		return true;
	}
}

static int check_instructions(struct dwarf_cursor *cursor, size_t address_size)
{
	int states = 0;

	while (cursor->at < cursor->end) {
		uint8_t opcode = *cursor->at++;
		const char *operands =
			opcode < ARRAY_SIZE(operands_of) ? operands_of[opcode] : NULL;

		if (opcode & PRIMARY_MASK)
			operands = (opcode & PRIMARY_MASK) == DW_CFA_offset ? "n" : "";
		states += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		/* libdw gives up on the entry here. */
		if (!operands || states < 0)
			break;
		for (; *operands; operands++) {
			if (!take_operand(cursor, *operands, address_size))
				return -E2BIG;
		}
		if (states > MAX_REMEMBERED_STATES)
			return -E2BIG;
	}
	return cursor->has_failed ? -EINVAL : 0;
}

static int read_entry(struct checker *checker, uint64_t offset, Dwarf_Off *next,
		      Dwarf_CFI_Entry *entry)
{
	if (offset >= checker->data.d_size ||
	    dwarf_next_cfi(checker->ident, &checker->data, checker->is_eh_frame, offset, next,
			   entry))
		return -EINVAL;
	return *next - offset > MAX_ENTRY_SIZE ? -E2BIG : 0;
}

static bool take_room(struct checker *checker, uint64_t size)
{
	if (size > checker->room)
		return false;
	checker->room -= size;
	return true;
}

/* Returns what `cies` holds of it, or an error. */
static int check_cie(struct checker *checker, uint64_t offset)
{
	const uint8_t *end = (const uint8_t *)checker->data.d_buf + checker->data.d_size;
	const struct hashmap_entry *known = hashmap__find(&checker->cies, offset);
	struct dwarf_cursor cursor;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	int err, form;

	if (known)
		return (int)known->value;
	err = read_entry(checker, offset, &next, &entry);
	if (err)
		return err;
	form = dwarf_cfi_cie_p(&entry) ? (int)eh_frame_address_size(&entry.cie, end) : 0;
	if (!form || !take_room(checker, next - offset))
		return -EINVAL;
	cursor = (struct dwarf_cursor){ entry.cie.initial_instructions,
					.end = entry.cie.initial_instructions_end };
	err = check_instructions(&cursor, (size_t)form);
	form |= entry.cie.augmentation[0] ? HAS_AUGMENTATION : 0;
	hashmap__insert(&checker->cies, offset)->value = (uint64_t)form;
	return err ?: form;
}

static int check_entry(struct checker *checker, uint64_t offset, Dwarf_Off *next)
{
	struct dwarf_cursor cursor;
	Dwarf_CFI_Entry entry;
	size_t address_size;
	int form = read_entry(checker, offset, next, &entry);

	if (form)
		return form;
	form = check_cie(checker, dwarf_cfi_cie_p(&entry) ? offset : entry.fde.CIE_pointer);
	if (form < 0 || dwarf_cfi_cie_p(&entry))
		return MIN(form, 0);
	if (!take_room(checker, *next - offset))
		return -EINVAL;
	address_size = (size_t)form & ~HAS_AUGMENTATION;
	cursor = (struct dwarf_cursor){ entry.fde.start, .end = entry.fde.end };
	dwarf_cursor__skip(&cursor, 2 * address_size);
	if (form & HAS_AUGMENTATION)
		dwarf_cursor__skip(&cursor, dwarf_cursor__leb128(&cursor));
	return check_instructions(&cursor, address_size);
}

static int check_in_order(struct checker *checker)
{
	static const char terminator[4];
	const char *bytes = checker->data.d_buf;
	int err = 0;

	for (Dwarf_Off at = 0; !err && at + sizeof(terminator) < checker->data.d_size;) {
		if (checker->is_eh_frame && !memcmp(bytes + at, terminator, sizeof(terminator)))
			break;
		err = check_entry(checker, at, &at);
	}
	return err;
}

/* With an index, libdw reads the entries that it points to, wherever those are, and no others. */
static int check_by_index(struct checker *checker, const struct dwarf_view *view,
			  const Elf64_Shdr *index, uint64_t frame_address)
{
	const struct index_header *header = (const void *)(view->bytes + index->sh_offset);
	uint64_t distance = frame_address - index->sh_addr;
	Dwarf_Off next;
	int err = 0;

	if (index->sh_size >= offsetof(struct index_header, count) &&
	    header->count_encoding == DW_EH_PE_omit)
		return check_in_order(checker);
	if (index->sh_size < sizeof(*header) ||
	    header->frame_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header->count_encoding != DW_EH_PE_udata4 ||
	    header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    header->frame + offsetof(struct index_header, frame) != distance ||
	    header->count > (index->sh_size - sizeof(*header)) / sizeof(*header->table))
		return -EINVAL;
	for (uint32_t i = 0; i < header->count && !err; i++)
		err = check_entry(checker, header->table[i].entry - distance, &next);
	return header->count ? err : check_in_order(checker);
}

int cfi_check(const struct dwarf_view *view)
{
	const Elf64_Shdr *index = dwarf_view__header(view, ".eh_frame_hdr");
	const Elf64_Shdr *eh_frame = dwarf_view__header(view, ".eh_frame");
	const Elf64_Shdr *frames = eh_frame ?: dwarf_view__header(view, ".debug_frame");
	struct checker checker = { (const unsigned char *)view->bytes, .is_eh_frame = eh_frame };
	int err;

	if (!frames)
		return 0;
	checker.data = (Elf_Data){ view->bytes + frames->sh_offset, ELF_T_BYTE, EV_CURRENT,
				   .d_size = frames->sh_size };
	checker.room = frames->sh_size;
	err = index ? check_by_index(&checker, view, index, frames->sh_addr)
		    : check_in_order(&checker);
	hashmap__clear(&checker.cies);
	return err;
}
