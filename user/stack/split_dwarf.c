/* Finds a skeleton's split unit. split_unit.c reads in it. */
#include "stack/split_dwarf.h"

#include <dwarf.h>
#include <errno.h>

#include "target/debug_file.h"
#include "util/hashmap.h"

#define MAX_COLUMNS 16
#define HIDDEN_ID DW_AT_hi_user
#define LEB128_PAIR(number) (0x80 | ((number)&0x7f)), ((number) >> 7)

static const char *const section_names[] = {
	".debug_info.dwo",
	".debug_abbrev.dwo",
	".debug_str.dwo",
	".debug_str_offsets.dwo",
	".debug_rnglists.dwo",
	".debug_cu_index",
	NULL,
};

/* Where a unit's parts begin. Outside a package, that is 0 but for `die`. */
struct unit_place {
	Dwarf_Off die;
	uint64_t starts[DW_SECT_RNGLISTS + 1];
};

struct split_file {
	struct dwarf_view view;
	Dwarf *dwarf;
	VEC(struct unit_place) places;
	struct hashmap place_of_id; /* plus 1 */
};

static struct unit_place *add_place(struct split_file *split, uint64_t id)
{
	struct hashmap_entry *entry = hashmap__insert(&split->place_of_id, id);

	if (!entry->value) {
		vec_push(&split->places, (struct unit_place){ 0 });
		entry->value = split->places.count;
	}
	return &split->places.items[entry->value - 1];
}

/* In a package, a unit counts its abbreviations from its own part. libdw gets the true offset. */
static bool rebase_abbreviations(struct dwarf_view *view, const struct unit_place *place)
{
	struct dwarf_cursor unit =
		dwarf_view__cursor(view, ".debug_info", place->starts[DW_SECT_INFO]);
	size_t size = dwarf_cursor__offset_size(&unit);
	uint64_t offset;

	dwarf_cursor__skip(&unit, dwarf_cursor__fixed(&unit, 2) >= 5 ? 2 : 0);
	offset = dwarf_cursor__fixed(&unit, size) + place->starts[DW_SECT_ABBREV];
	if (!unit.has_failed)
		memcpy((uint8_t *)unit.at - size, &offset, size);
	return !unit.has_failed;
}

/* A hash table of IDs and row numbers, the section of each column, and then the rows' offsets. */
static int read_index(struct split_file *split)
{
	struct dwarf_cursor ids = dwarf_view__cursor(&split->view, ".debug_cu_index", 4);
	uint64_t columns = dwarf_cursor__fixed(&ids, 4), rows = dwarf_cursor__fixed(&ids, 4);
	uint64_t slots = dwarf_cursor__fixed(&ids, 4);
	struct dwarf_cursor numbers = ids, table = ids;

	if (columns > MAX_COLUMNS || !dwarf_cursor__skip(&numbers, slots * 8) ||
	    !dwarf_cursor__skip(&table, slots * 12))
		return -EINVAL;
	while (slots--) {
		uint64_t id = dwarf_cursor__fixed(&ids, 8), row = dwarf_cursor__fixed(&numbers, 4);
		struct dwarf_cursor sections = table, offsets = table;
		struct unit_place *place;

		if (!row)
			continue;
		place = add_place(split, id);
		dwarf_cursor__skip(&offsets, row * columns * 4);
		for (uint64_t i = 0; i < columns; i++) {
			uint64_t section = dwarf_cursor__fixed(&sections, 4);
			uint64_t offset = dwarf_cursor__fixed(&offsets, 4);

			if (section < ARRAY_SIZE(place->starts))
				place->starts[section] = offset;
		}
		if (row > rows || offsets.has_failed || !rebase_abbreviations(&split->view, place))
			return -EINVAL;
	}
	return 0;
}

static int index_units(struct split_file *split)
{
	Dwarf_CU *unit = NULL;
	uint8_t type;
	Dwarf_Die die;
	uint64_t id;
	int err = dwarf_view__header(&split->view, ".debug_cu_index") ? read_index(split) : 0;

	split->dwarf = dwarf_begin_elf(split->view.elf, DWARF_C_READ, NULL);
	err = split->dwarf ? err : -EINVAL;
	while (!err && !dwarf_get_units(split->dwarf, unit, &unit, NULL, &type, &die, NULL)) {
		if (type == DW_UT_split_compile &&
		    !dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL))
			add_place(split, id)->die = dwarf_dieoffset(&die);
	}
	return err;
}

static void split_file__free(struct split_file *split)
{
	dwarf_end(split->dwarf);
	dwarf_view__close(&split->view);
	vec_free(&split->places);
	hashmap__clear(&split->place_of_id);
	free(split);
}

/* Takes over the image, which may be NULL. */
static int add_file(struct split_files *files, struct elf_image *image, struct split_file **added)
{
	struct split_file *split;
	int err;

	if (!image)
		return -ENOENT;
	split = xcalloc(1, sizeof(*split));
	err = dwarf_view__open(&split->view, image, section_names) ?: index_units(split);
	elf_image__close(image);
	if (err) {
		split_file__free(split);
		return err;
	}
	vec_push(&files->all, split);
	*added = split;
	return 0;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static const char *split_name_of(Dwarf_Die *skeleton)
{
	return string_of(skeleton, DW_AT_dwo_name) ?: string_of(skeleton, DW_AT_GNU_dwo_name);
}

/* The ID's name and form cannot be anything else in a table: no tag or attribute is 7. */
void split_dwarf_hide_ids(struct dwarf_view *view)
{
	static const uint8_t id[] = { LEB128_PAIR(DW_AT_GNU_dwo_id), DW_FORM_data8 };
	static const uint8_t hidden[] = { LEB128_PAIR(HIDDEN_ID) };
	struct dwarf_cursor rest = dwarf_view__cursor(view, ".debug_abbrev", 0);
	uint8_t *found;

	if (!dwarf_view__header(view, ".debug_addr"))
		return;
	while ((found = memmem(rest.at, (size_t)(rest.end - rest.at), id, sizeof(id))))
		rest.at = mempcpy(found, hidden, sizeof(hidden));
}

static bool id_of(Dwarf_Die *skeleton, uint64_t *id)
{
	Dwarf_Attribute hidden;

	return dwarf_attr(skeleton, HIDDEN_ID, &hidden)
		       ? !dwarf_formudata(&hidden, id)
		       : !dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, id, NULL, NULL);
}

bool is_skeleton(Dwarf_Die *unit)
{
	return split_name_of(unit);
}

static bool take_unit(const struct split_file *split, uint64_t id, const struct dwarf_view *view,
		      Dwarf_Die *skeleton, struct split_unit *unit)
{
	const struct hashmap_entry *entry = split ? hashmap__find(&split->place_of_id, id) : NULL;
	const struct unit_place *place = entry ? &split->places.items[entry->value - 1] : NULL;

	if (!place || !place->die || !dwarf_offdie(split->dwarf, place->die, &unit->die) ||
	    dwarf_cu_info(unit->die.cu, &unit->version, NULL, NULL, NULL, NULL, NULL,
			  &unit->offset_size))
		return false;
	if (dwarf_lowpc(skeleton, &unit->base))
		unit->base = 0;
	unit->addresses =
		dwarf_view__cursor(view, ".debug_addr",
				   section_offset_of(skeleton, DW_AT_addr_base)
					   ?: section_offset_of(skeleton, DW_AT_GNU_addr_base));
	unit->strings = dwarf_view__cursor(&split->view, ".debug_str", 0);
	unit->string_offsets = dwarf_view__cursor(&split->view, ".debug_str_offsets",
						  place->starts[DW_SECT_STR_OFFSETS]);
	if (unit->version < 5) {
		unit->ranges = dwarf_view__cursor(
			view, ".debug_ranges", section_offset_of(skeleton, DW_AT_GNU_ranges_base));
		return true;
	}
	/* Past a length, a version and padding. */
	dwarf_cursor__offset_size(&unit->string_offsets);
	dwarf_cursor__skip(&unit->string_offsets, 4);
	unit->ranges = dwarf_view__cursor(&split->view, ".debug_rnglists",
					  place->starts[DW_SECT_RNGLISTS]);
	return true;
}

int split_files__find(struct split_files *files, const struct dwarf_view *view, Dwarf_Die *skeleton,
		      struct split_unit *unit)
{
	uint64_t id;
	struct debug_origin origin;
	struct split_file *split;
	int err;

	if (!files->file || !id_of(skeleton, &id))
		return -ENOENT;
	origin = elf_file__origin(files->file);
	if (!files->has_sought_package)
		files->package_error =
			add_file(files, debug_file_find_package(&origin), &files->package);
	files->has_sought_package = true;
	if (take_unit(files->package, id, view, skeleton, unit))
		return 0;
	err = add_file(files,
		       debug_file_find_split(&origin, string_of(skeleton, DW_AT_comp_dir),
					     split_name_of(skeleton)),
		       &split);
	if (!err && !take_unit(split, id, view, skeleton, unit))
		err = -ENOENT;
	return err == -ENOENT ? files->package_error ?: err : err;
}

void split_files__clear(struct split_files *files)
{
	vec_for_each(split, &files->all)
		split_file__free(*split);
	vec_free(&files->all);
	*files = (struct split_files){ .file = files->file };
}
