#include "stack/dwarf_check.h"

#include <dwarf.h>
#include <errno.h>
#include <limits.h>

#include "stack/dwarf_cursor.h"
#include "util/alloc.h"
#include "util/hashmap.h"

/* An attribute need take no room in an entry, and yet each is looked at. */
#define MAX_ATTRIBUTES 64
/* In abbreviations. One reference can make libdw keep every unit that comes before its target. */
#define UNIT_WEIGHT 128
/* They are counted at their worst, which real programs are far from. */
#define ROOM_PER_ABBREVIATION 4
#define BYTES_PER_PATH 64

static bool skip_attributes(struct dwarf_cursor *cursor)
{
	for (int count = 0; count <= MAX_ATTRIBUTES; count++) {
		/* libdw cuts both to 32 bits. */
		uint32_t name = (uint32_t)dwarf_cursor__leb128(cursor);
		uint32_t form = (uint32_t)dwarf_cursor__leb128(cursor);

		if (form == DW_FORM_implicit_const)
			dwarf_cursor__leb128(cursor);
		if (!name && !form)
			return !cursor->has_failed;
	}
	return false;
}

/* Negative if the table is damaged. */
static int64_t count_abbreviations(struct dwarf_cursor *cursor)
{
	int64_t count = 0;

	for (; cursor->at < cursor->end && *cursor->at; count++) {
		dwarf_cursor__leb128(cursor); /* its code */
		dwarf_cursor__leb128(cursor); /* its tag */
		dwarf_cursor__skip(cursor, 1);
		if (!skip_attributes(cursor))
			return -1;
	}
	return count;
}

int dwarf_check_abbreviations(const struct dwarf_view *view, Dwarf *dwarf, uint64_t most)
{
	struct dwarf_cursor all = dwarf_view__cursor(view, ".debug_abbrev", 0);
	struct hashmap counts = { 0 }; /* plus 1, by offset */
	uint64_t total = 0;
	Dwarf_Off table;
	int err = 0;

	for (Dwarf_Off at = 0; !err && !dwarf_next_unit(dwarf, at, &at, NULL, NULL, &table, NULL,
							NULL, NULL, NULL);) {
		struct hashmap_entry *count = hashmap__insert(&counts, table);

		if (!count->value) {
			struct dwarf_cursor cursor =
				dwarf_view__cursor(view, ".debug_abbrev", table);
			const uint8_t *start = cursor.at;

			count->value = (uint64_t)(count_abbreviations(&cursor) + 1);
			/* Tables that overlap come to more than the section. */
			if (!count->value ||
			    !dwarf_cursor__skip(&all, (uint64_t)(cursor.at - start)))
				err = -EINVAL;
		}
		total += count->value + UNIT_WEIGHT;
		err = err ?: total > most ? -E2BIG : 0;
	}
	hashmap__clear(&counts);
	return err;
}

int dwarf_open_checked(const struct dwarf_view *view, uint64_t room, Dwarf **dwarf)
{
	*dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
	return *dwarf ? dwarf_check_abbreviations(view, *dwarf, room / ROOM_PER_ABBREVIATION)
		      : -EINVAL;
}

struct line_header {
	const struct dwarf_view *view;
	struct dwarf_cursor cursor;
	size_t offset_size;
};

/* Directories or files. */
struct paths {
	uint64_t count;
	uint64_t longest;
	uint64_t total;
};

static void add_path(struct paths *paths, uint64_t length)
{
	paths->count++;
	paths->longest = MAX(paths->longest, length);
	paths->total += length + BYTES_PER_PATH;
}

static uint64_t length_elsewhere(struct line_header *header, const char *section)
{
	struct dwarf_cursor text = dwarf_view__cursor(
		header->view, section, dwarf_cursor__fixed(&header->cursor, header->offset_size));
	size_t length = strnlen((const char *)text.at, MIN(text.end - text.at, PATH_MAX));

	/* Source text may be embedded this way too, so the caller decides what is too long. */
	return text.has_failed ? dwarf_cursor__fail(&header->cursor) : length;
}

/* Returns the length of a string, and 0 for anything else. */
static uint64_t take_field(struct line_header *header, uint64_t form)
{
	static const uint8_t sizes[] = { [DW_FORM_data1] = 1,
					 [DW_FORM_data2] = 2,
					 [DW_FORM_data4] = 4,
					 [DW_FORM_data8] = 8,
					 [DW_FORM_data16] = 16 };
	struct dwarf_cursor *cursor = &header->cursor;

	if (form == DW_FORM_string)
		return dwarf_cursor__string(cursor);
	if (form == DW_FORM_line_strp || form == DW_FORM_strp)
		return length_elsewhere(header,
					form == DW_FORM_strp ? ".debug_str" : ".debug_line_str");
	if (form == DW_FORM_udata)
		dwarf_cursor__leb128(cursor);
	else if (form == DW_FORM_block)
		dwarf_cursor__skip(cursor, dwarf_cursor__leb128(cursor));
	else if (form < ARRAY_SIZE(sizes) && sizes[form])
		dwarf_cursor__skip(cursor, sizes[form]);
	else
		dwarf_cursor__fail(cursor);
	return 0;
}

/* From DWARF 5 on, a list says which fields its entries have. */
static void read_described_list(struct line_header *header, struct paths *paths)
{
	struct dwarf_cursor *cursor = &header->cursor;
	size_t field_count = dwarf_cursor__fixed(cursor, 1);
	uint16_t contents[UINT8_MAX], forms[UINT8_MAX];
	uint64_t count;

	for (size_t i = 0; i < field_count; i++) {
		contents[i] = (uint16_t)dwarf_cursor__leb128(cursor);
		forms[i] = (uint16_t)dwarf_cursor__leb128(cursor);
	}
	count = dwarf_cursor__leb128(cursor);
	if (count > (uint64_t)(cursor->end - cursor->at))
		dwarf_cursor__fail(cursor);
	for (; count && !cursor->has_failed; count--) {
		uint64_t longest = 0;

		for (size_t i = 0; i < field_count; i++) {
			uint64_t length = take_field(header, forms[i]);

			longest = contents[i] == DW_LNCT_path ? MAX(longest, length) : longest;
		}
		add_path(paths, longest);
	}
}

static void read_plain_list(struct dwarf_cursor *cursor, int numbers, struct paths *paths)
{
	for (uint64_t length; (length = dwarf_cursor__string(cursor));) {
		add_path(paths, length);
		for (int i = 0; i < numbers; i++)
			dwarf_cursor__leb128(cursor);
	}
}

/* The program may define files too. All that looks like that is counted, which errs safely. */
static uint64_t count_defined_files(const uint8_t *at, const uint8_t *end)
{
	uint64_t count = 0;

	for (; end - at > 2; at++)
		count += !at[0] && at[2] == DW_LNE_define_file;
	return count;
}

bool dwarf_measure_lines(const struct dwarf_view *view, uint64_t offset, const char *directory,
			 struct line_table_size *size)
{
	struct line_header header = { view, dwarf_view__cursor(view, ".debug_line", offset), 4 };
	struct dwarf_cursor *cursor = &header.cursor;
	struct paths directories = { 0 }, files = { 0 };
	uint64_t version;

	size->bytes = dwarf_cursor__fixed(cursor, 4);
	if (size->bytes == DWARF3_LENGTH_64_BIT)
		size->bytes = dwarf_cursor__fixed(cursor, header.offset_size = 8);
	if (size->bytes > (uint64_t)(cursor->end - cursor->at))
		return false;
	cursor->end = cursor->at + size->bytes;
	version = dwarf_cursor__fixed(cursor, 2);
	/* Up to the number of opcodes, and then past the operand count of each but the first. */
	dwarf_cursor__skip(cursor,
			   (version >= 5 ? 2 : 0) + header.offset_size + (version >= 4) + 4);
	dwarf_cursor__skip(cursor, dwarf_cursor__fixed(cursor, 1) - 1);
	add_path(&directories, strnlen(directory ?: "", PATH_MAX));
	if (version >= 5) {
		read_described_list(&header, &directories);
		read_described_list(&header, &files);
	} else {
		read_plain_list(cursor, 0, &directories);
		read_plain_list(cursor, 3, &files);
	}
	files.count += count_defined_files(cursor->at, cursor->end);
	size->paths = directories.total + files.total + files.count * directories.longest;
	return !cursor->has_failed && directories.longest < PATH_MAX && files.longest < PATH_MAX;
}
