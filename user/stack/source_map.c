/*
 * libdw finds a unit only by .debug_aranges, which clang does not write, and a scope only by
 * walking its whole unit. So units and their functions are indexed here, each unit when an address
 * first falls into it.
 */
#include "stack/source_map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

#include "stack/dwarf_check.h"
#include "stack/split_dwarf.h"
#include "target/debug_file.h"
#include "util/clock.h"
#include "util/hashmap.h"
#include "util/search.h"
#include "util/vec.h"

#define MAX_NESTING 128
#define MAX_ORIGINS 16
/* Entries and ranges that one lookup may visit. */
#define MAX_STEPS (1 << 20)
#define MAX_SPANS (1 << 17)
/* What libdw keeps of each byte of a line program. */
#define BYTES_PER_LINE_BYTE 12
/* They are counted at their worst, which real programs are far from. */
#define PATHS_DISCOUNT 4
/* One step can make libdw skip a whole unit. Slow lookups may take so long for each byte allowed.
 */
#define SLOW_LOOKUP_NS (10 * NS_PER_MS)
#define SLOW_NS_PER_BYTE 128
#define MIN_PATIENT_SIZE (16 << 20)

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
	uint64_t size;
	spans units;
	struct hashmap known_units; /* by DIE */
	struct split_files splits;
	int split_error;

	size_t steps;			/* that the present lookup has left */
	const struct split_unit *split; /* that it is in, or NULL */

	int64_t patience_ns; /* the CPU time that is left for slow lookups */
	uint64_t look_at_ns; /* when the present one counts as slow, or is to be charged again */
	uint64_t cpu_ns;     /* up to which it has been charged */
};

static struct dwarf_cost cost_of(const struct elf_image *image, const struct elf_image *shared)
{
	struct dwarf_cost cost = { 0 };

	if (image)
		dwarf_view__measure(image, section_names, &cost);
	if (image && shared)
		dwarf_view__measure(shared, section_names, &cost);
	return cost;
}

struct dwarf_cost source_map__cost(const struct elf_file *file)
{
	return cost_of(elf_file__dwarf(file), elf_file__part(file, ELF_PART_SHARED_DEBUG));
}

static void begin_lookup(struct source_map *map)
{
	map->steps = MAX_STEPS;
	map->split = NULL;
	map->look_at_ns = now_ns() + SLOW_LOOKUP_NS;
	map->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool take_step(struct source_map *map)
{
	/* By CPU time, so that a busy host changes nothing; but that clock is costly to read. */
	if (now_ns() > map->look_at_ns) {
		uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		map->patience_ns -= (int64_t)(cpu_ns - map->cpu_ns);
		map->cpu_ns = cpu_ns;
		map->look_at_ns = now_ns() + SLOW_LOOKUP_NS;
	}
	return map->patience_ns > 0 && map->steps && map->steps--;
}

/* Moves `*position`, 0 at first, to the next address range of the DIE. */
static bool next_range(struct source_map *map, Dwarf_Die *die, ptrdiff_t *position,
		       Dwarf_Addr *base, struct span *span)
{
	if (!take_step(map))
		return false;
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

	while (list->count < MAX_SPANS && next_range(map, die, &position, &base, &span)) {
		/* Linkers move the code that they discard to address 0 or 1. */
		if (span.start > 1 && span.start < span.end) {
			vec_push(list, span);
			map->size += sizeof(span);
		}
	}
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->die, a->die);
}

static bool find_die(struct source_map *map, const spans *list, uint64_t address, Dwarf_Die *die)
{
	Dwarf *dwarf = map->split ? dwarf_cu_getdwarf(map->split->die.cu) : map->dwarf;
	size_t after = count_up_to(list, start, address);

	return after && address < list->items[after - 1].end &&
	       dwarf_offdie(dwarf, list->items[after - 1].die, die);
}

static int index_units(struct source_map *map, uint64_t limit)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	begin_lookup(map);
	/*
	 * Asking for the sub-DIE of a skeleton would make libdw open the .dwo file that it
	 * names.
	 */
	while (!dwarf_get_units(map->dwarf, unit, &unit, NULL, &type, &die, NULL)) {
		map->size += DWARF_BYTES_PER_UNIT;
		if (map->size > limit || !take_step(map))
			return -E2BIG;
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_spans(map, &die, &map->units);
	}
	vec_sort(&map->units, compare_spans);
	return 0;
}

static int open_dwarf(const struct elf_image *image, uint64_t limit, struct dwarf_view *view,
		      Dwarf **dwarf)
{
	int err = image ? dwarf_view__open(view, image, section_names, limit) : -ENOENT;

	if (err)
		return err;
	split_dwarf_hide_ids(view);
	return dwarf_open_checked(view, limit, dwarf);
}

static int open_images(const struct elf_image *image, const struct elf_image *shared,
		       uint64_t limit, struct source_map **opened)
{
	struct source_map *map = xcalloc(1, sizeof(*map));
	int err = 0;

	map->size = cost_of(image, shared).bytes;
	map->patience_ns = (int64_t)(MAX(limit, MIN_PATIENT_SIZE) * SLOW_NS_PER_BYTE);
	if (image && debug_file_shares(image))
		err = open_dwarf(shared, limit, &map->shared_view, &map->shared);
	err = err ?: open_dwarf(image, limit, &map->view, &map->dwarf);
	if (!err && map->shared)
		dwarf_setalt(map->dwarf, map->shared);
	err = err ?: index_units(map, limit);
	if (err)
		source_map__free(map);
	else
		*opened = map;
	return err;
}

int source_map__open(const struct elf_file *file, uint64_t limit, struct source_map **map)
{
	int err = open_images(elf_file__dwarf(file), elf_file__part(file, ELF_PART_SHARED_DEBUG),
			      limit, map);

	if (!err)
		(*map)->splits.file = file;
	return err;
}

int source_map__open_image(const struct elf_image *image, uint64_t limit, struct source_map **map)
{
	return open_images(image, NULL, limit, map);
}

void source_map__free(struct source_map *map)
{
	if (!map)
		return;
	hashmap_for_each(entry, &map->known_units) {
		vec_free(&((struct unit *)entry->pointer)->functions);
		free(entry->pointer);
	}
	hashmap__clear(&map->known_units);
	split_files__clear(&map->splits);
	vec_free(&map->units);
	dwarf_end(map->dwarf);
	dwarf_end(map->shared);
	dwarf_view__close(&map->view);
	dwarf_view__close(&map->shared_view);
	free(map);
}

uint64_t source_map__size(const struct source_map *map)
{
	return map->size + map->splits.size;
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
	} while (take_step(map) && !dwarf_siblingof(&die, &die));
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

/* What libdw will allocate for the unit's lines, going by their header; or an error. */
static int64_t line_table_cost(struct source_map *map, Dwarf_Die *unit)
{
	struct line_table_size size;

	if (!dwarf_hasattr(unit, DW_AT_stmt_list))
		return 0;
	if (!dwarf_measure_lines(&map->view, number_of(unit, DW_AT_stmt_list),
				 string_of(map, unit, DW_AT_comp_dir), &size))
		return -EINVAL;
	return (int64_t)MAX(size.bytes * BYTES_PER_LINE_BYTE, size.paths / PATHS_DISCOUNT);
}

static void find_split(struct source_map *map, Dwarf_Die *skeleton, uint64_t room,
		       struct unit *unit)
{
	int err = split_files__find(&map->splits, &map->view, skeleton, room, &unit->split);

	unit->is_split = !err;
	/* With -fsplit-dwarf-inlining, the skeleton has the inlined calls too. */
	if (err && !dwarf_haschildren(skeleton))
		map->split_error = err;
}

/* The lookup goes on in the unit's split part, if it has one. */
static int enter_unit(struct source_map *map, Dwarf_Die *die, uint64_t room, spans **functions)
{
	struct unit *unit = hashmap__pointer(&map->known_units, dwarf_dieoffset(die));
	bool is_new = !unit;

	if (is_new) {
		int64_t cost = line_table_cost(map, die);

		if (cost < 0 || (uint64_t)cost >= room)
			return cost < 0 ? (int)cost : -E2BIG;
		map->size += (uint64_t)cost + sizeof(*unit);
		unit = xcalloc(1, sizeof(*unit));
		hashmap__insert(&map->known_units, dwarf_dieoffset(die))->pointer = unit;
		if (is_skeleton(die))
			find_split(map, die, room - (uint64_t)cost, unit);
	}
	map->split = unit->is_split ? &unit->split : NULL;
	*functions = &unit->functions;
	if (is_new) {
		index_functions(map, unit->is_split ? &unit->split.die : die, 0, *functions);
		vec_sort(*functions, compare_spans);
	}
	return 0;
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
	} while (take_step(map) && !dwarf_siblingof(&die, &die));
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

static int find_places(struct source_map *map, uint64_t address, uint64_t room,
		       struct source_place places[MAX_INLINE_DEPTH])
{
	Dwarf_Die unit, scopes[MAX_INLINE_DEPTH + 1];
	spans *functions = NULL;
	int count = 1, err;

	if (!find_die(map, &map->units, address, &unit))
		return 0;
	err = enter_unit(map, &unit, room, &functions);
	if (err)
		return err;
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

int source_map__find(struct source_map *map, uint64_t address, uint64_t room,
		     struct source_place places[MAX_INLINE_DEPTH])
{
	int count;

	begin_lookup(map);
	count = take_step(map) ? find_places(map, address, room, places) : 0;
	/* A search that was cut short may have missed inlined calls. */
	return take_step(map) ? count : -E2BIG;
}
