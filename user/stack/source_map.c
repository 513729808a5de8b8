/*
 * libdw finds a unit only by .debug_aranges, which clang does not write, and a scope only by
 * walking its whole unit. So units and their functions are indexed here, each unit when an address
 * first falls into it. Nothing here bounds time or memory: the sandbox does.
 */
#include "stack/source_map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <malloc.h>

#include "stack/split_dwarf.h"
#include "target/debug_file.h"
#include "util/hashmap.h"
#include "util/search.h"
#include "util/vec.h"

#define MAX_NESTING 128
#define MAX_ORIGINS 16
/* What libdw may keep of the units that were looked into, which it never lets go of by itself. */
#define MAX_KEPT_SIZE (96 << 20)

/* Not .debug_loclists or .debug_macro, often half of it all; and no link to another file. */
static const char *const section_names[] = {
	".debug_info", ".debug_abbrev",	  ".debug_line",
	".debug_str",  ".debug_line_str", ".debug_str_offsets",
	".debug_addr", ".debug_ranges",	  ".debug_rnglists",
	NULL,
};

/* Addresses that belong to a unit or a function. */
struct span {
	uint64_t start;
	uint64_t end;
	Dwarf_Off die;
};

typedef VEC(struct span) spans;

/* One that has been looked into. */
struct unit {
	spans functions;
	bool is_split;
	struct split_unit split;
};

struct source_map {
	struct dwarf_view view;
	struct dwarf_view shared_view;
	Dwarf *dwarf;
	Dwarf *shared;
	size_t heap_at_start;
	bool has_grown; /* since the heap was last looked at */
	spans units;
	struct hashmap known_units; /* by DIE */
	struct split_files splits;
	int split_error;
	const struct split_unit *split; /* that the present lookup is in, or NULL */
};

/* Moves `*position`, 0 at first, to the next address range of the DIE. */
static bool next_range(struct source_map *map, Dwarf_Die *die, ptrdiff_t *position,
		       Dwarf_Addr *base, struct span *span)
{
	*position = map->split ? split_unit__ranges(map->split, die, *position, base, &span->start,
						    &span->end)
			       : dwarf_ranges(die, *position, base, &span->start, &span->end);
	return *position > 0;
}

static void add_spans(struct source_map *map, Dwarf_Die *die, spans *list)
{
	struct span span = { .die = dwarf_dieoffset(die) };
	ptrdiff_t position = 0;
	Dwarf_Addr base;

	while (next_range(map, die, &position, &base, &span)) {
		/* Linkers move the code that they discard to address 0 or 1. */
		if (span.start > 1 && span.start < span.end)
			vec_push(list, span);
	}
}

/* Of those with one start, a search is to meet the first that was added. */
static void sort_spans(spans *list)
{
	for (size_t i = 0; i < list->count / 2; i++) {
		struct span early = list->items[i];

		list->items[i] = list->items[list->count - 1 - i];
		list->items[list->count - 1 - i] = early;
	}
	vec_sort_by(list, start);
}

static bool find_die(struct source_map *map, const spans *list, uint64_t address, Dwarf_Die *die)
{
	Dwarf *dwarf = map->split ? dwarf_cu_getdwarf(map->split->die.cu) : map->dwarf;
	size_t after = count_up_to(list, start, address);

	return after && address < list->items[after - 1].end &&
	       dwarf_offdie(dwarf, list->items[after - 1].die, die);
}

static void index_units(struct source_map *map)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	/* Asking for the sub-DIE of a skeleton would make libdw open the .dwo file that it names.
	 */
	while (!dwarf_get_units(map->dwarf, unit, &unit, NULL, &type, &die, NULL)) {
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_spans(map, &die, &map->units);
	}
	sort_spans(&map->units);
}

static int open_view(const struct elf_image *image, struct dwarf_view *view)
{
	int err = dwarf_view__open(view, image, section_names);

	if (!err)
		split_dwarf_hide_ids(view);
	return err;
}

static int start_libdw(struct source_map *map)
{
	map->dwarf = dwarf_begin_elf(map->view.elf, DWARF_C_READ, NULL);
	if (map->shared_view.elf) {
		map->shared = dwarf_begin_elf(map->shared_view.elf, DWARF_C_READ, NULL);
		if (!map->shared)
			return -EINVAL;
	}
	if (map->dwarf && map->shared)
		dwarf_setalt(map->dwarf, map->shared);
	return map->dwarf ? 0 : -EINVAL;
}

static void end_libdw(struct source_map *map)
{
	hashmap_for_each(entry, &map->known_units) {
		vec_free(&((struct unit *)entry->pointer)->functions);
		free(entry->pointer);
	}
	hashmap__clear(&map->known_units);
	split_files__clear(&map->splits);
	dwarf_end(map->dwarf);
	dwarf_end(map->shared);
}

static size_t heap_size(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static int open_images(const struct elf_image *image, const struct elf_image *shared,
		       struct source_map **opened)
{
	struct source_map *map = xcalloc(1, sizeof(*map));
	int err = debug_file_shares(image) ? open_view(shared, &map->shared_view) : 0;

	err = err ?: open_view(image, &map->view);
	err = err ?: start_libdw(map);
	if (err) {
		source_map__free(map);
		return err;
	}
	index_units(map);
	map->heap_at_start = heap_size();
	*opened = map;
	return 0;
}

int source_map__open(const struct elf_file *file, struct source_map **map)
{
	int err = open_images(elf_file__dwarf(file), elf_file__part(file, ELF_PART_SHARED_DEBUG),
			      map);

	if (!err)
		(*map)->splits.file = file;
	return err;
}

int source_map__open_image(const struct elf_image *image, struct source_map **map)
{
	return open_images(image, NULL, map);
}

void source_map__free(struct source_map *map)
{
	if (!map)
		return;
	end_libdw(map);
	vec_free(&map->units);
	dwarf_view__close(&map->view);
	dwarf_view__close(&map->shared_view);
	free(map);
}

int source_map__split_error(const struct source_map *map)
{
	return map->split_error;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

static void index_functions(struct source_map *map, Dwarf_Die *parent, int depth, spans *list)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(parent, &die))
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram)
			add_spans(map, &die, list);
		if (may_hold_functions(tag) && !dwarf_hasattr(&die, DW_AT_declaration))
			index_functions(map, &die, depth + 1, list);
	} while (!dwarf_siblingof(&die, &die));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/* To the DIE that this one is an instance or the definition of. */
static bool move_to_origin(const struct source_map *map, Dwarf_Die *die)
{
	Dwarf_Attribute link;
	Dwarf_Word offset;

	if (!dwarf_attr(die, DW_AT_abstract_origin, &link) &&
	    !dwarf_attr(die, DW_AT_specification, &link))
		return false;
	if (link.form != DW_FORM_ref_sup4 && link.form != DW_FORM_ref_sup8)
		return dwarf_formref_die(&link, die);
	/* libdw 0.188 would look for it in the same file. */
	link.form = link.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
	return !dwarf_formudata(&link, &offset) && dwarf_offdie(map->shared, offset, die);
}

static const char *string_of(const struct source_map *map, const Dwarf_Die *start,
			     unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die die = *start;

	for (int i = 0; !dwarf_attr(&die, name, &attribute); i++) {
		if (i == MAX_ORIGINS || !move_to_origin(map, &die))
			return NULL;
	}
	return map->split ? split_unit__string(map->split, &attribute)
			  : dwarf_formstring(&attribute);
}

static void find_split(struct source_map *map, Dwarf_Die *skeleton, struct unit *unit)
{
	int err = split_files__find(&map->splits, &map->view, skeleton, &unit->split);

	unit->is_split = !err;
	/* With -fsplit-dwarf-inlining, the skeleton has the inlined calls too. */
	if (err && !dwarf_haschildren(skeleton))
		map->split_error = err;
}

/* The lookup goes on in the unit's split part, if it has one. */
static const spans *enter_unit(struct source_map *map, Dwarf_Die *die)
{
	struct unit *unit = hashmap__pointer(&map->known_units, dwarf_dieoffset(die));
	bool is_new = !unit;

	if (is_new) {
		unit = xcalloc(1, sizeof(*unit));
		hashmap__insert(&map->known_units, dwarf_dieoffset(die))->pointer = unit;
		if (is_skeleton(die))
			find_split(map, die, unit);
		map->has_grown = true;
	}
	map->split = unit->is_split ? &unit->split : NULL;
	if (is_new) {
		index_functions(map, unit->is_split ? &unit->split.die : die, 0, &unit->functions);
		sort_spans(&unit->functions);
	}
	return &unit->functions;
}

static bool holds(struct source_map *map, Dwarf_Die *die, uint64_t address)
{
	ptrdiff_t position = 0;
	struct span span;
	Dwarf_Addr base;

	while (next_range(map, die, &position, &base, &span)) {
		if (span.start <= address && address < span.end)
			return true;
	}
	return false;
}

/* The inlined call directly within `scope`, blocks aside, that holds the address. */
static bool find_inlined(struct source_map *map, Dwarf_Die *scope, uint64_t address, int depth,
			 Dwarf_Die *found)
{
	Dwarf_Die die;

	if (depth > MAX_NESTING || dwarf_child(scope, &die))
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && holds(map, &die, address)) {
			*found = die;
			return true;
		}
		/* A block need not state its addresses. */
		if (tag == DW_TAG_lexical_block &&
		    find_inlined(map, &die, address, depth + 1, found))
			return true;
	} while (!dwarf_siblingof(&die, &die));
	return false;
}

/* A mangled name brings its namespace along. Other linkage names are just private aliases. */
static const char *function_name(const struct source_map *map, Dwarf_Die *die)
{
	const char *linkage = string_of(map, die, DW_AT_linkage_name);

	linkage = linkage ?: string_of(map, die, DW_AT_MIPS_linkage_name);
	if (linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R'))
		return linkage;
	return string_of(map, die, DW_AT_name) ?: linkage;
}

static struct source_place place_of_address(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number) || number < 0)
		return (struct source_place){ 0 };
	return (struct source_place){ .file = dwarf_linesrc(line, NULL, NULL), .line = number };
}

static struct source_place place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct source_place place = { .line = (unsigned int)number_of(inlined, DW_AT_call_line) };
	Dwarf_Files *files;

	if (dwarf_hasattr(inlined, DW_AT_call_file) && !dwarf_getsrcfiles(unit, &files, NULL))
		place.file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
	return place;
}

/* The units that are in use come back. */
static void forget_if_large(struct source_map *map)
{
	if (map->has_grown && heap_size() > map->heap_at_start + MAX_KEPT_SIZE) {
		end_libdw(map);
		start_libdw(map);
	}
	map->has_grown = false;
}

int source_map__find(struct source_map *map, uint64_t address,
		     struct source_place places[MAX_INLINE_DEPTH])
{
	Dwarf_Die unit, scopes[MAX_INLINE_DEPTH + 1];
	const spans *functions;
	Dwarf_Lines *lines;
	size_t line_count;
	int count = 1;

	forget_if_large(map);
	map->split = NULL;
	if (!find_die(map, &map->units, address, &unit))
		return 0;
	if (dwarf_hasattr(&unit, DW_AT_stmt_list) && dwarf_getsrclines(&unit, &lines, &line_count))
		return -EINVAL;
	functions = enter_unit(map, &unit);
	places[0] = place_of_address(&unit, address);
	if (!find_die(map, functions, address, &scopes[0]))
		return 1;
	while (count <= MAX_INLINE_DEPTH &&
	       find_inlined(map, &scopes[count - 1], address, 0, &scopes[count]))
		count++;
	/* Too deep: the innermost that is kept is at its call of the next. */
	if (count > MAX_INLINE_DEPTH)
		places[0] = place_of_call(&unit, &scopes[--count]);
	for (int i = 0; i < count; i++) {
		if (i)
			places[i] = place_of_call(&unit, &scopes[count - i]);
		places[i].function = function_name(map, &scopes[count - 1 - i]);
	}
	return count;
}
