/* What a census of OCaml's heap needs before the walk, and the names that it gives after it. */
#include <stdio.h>

#include "runtime/ocaml/blocks.h"
#include "runtime/ocaml/names.h"
#include "runtime/ocaml/release.h"
#include "util/text.h"

#define PHASE_IDLE 3
#define MAX_IDENTIFIER 128

/* A slice or a full cycle has left the collector idle: all is marked and swept. */
static bool prepare_4(struct ocaml_heap *heap, struct hold_point *point)
{
	static const char *const collectors[] = { "caml_major_collection_slice",
						  "caml_finish_major_cycle" };
	struct elf_file *file = heap->process->file;

	heap->heap_start = runtime_process__address(heap->process, "caml_heap_start");
	heap->free_words = runtime_process__address(heap->process, "caml_fl_cur_wsz");
	heap->small_free_lists = runtime_process__address(heap->process, "bf_small_fl");
	if (!point)
		return heap->free_words;
	for (size_t i = 0; i < ARRAY_SIZE(collectors); i++)
		code_find_exits(file, elf_file__symbol_address(file, collectors[i]),
				&point->locations);
	point->condition.variable = runtime_process__address(heap->process, "caml_gc_phase");
	point->condition.at_least = PHASE_IDLE;
	return heap->free_words && point->condition.variable;
}

/* One domain turns the colours, while all the others wait for it. */
static bool prepare_5(struct ocaml_heap *heap, struct hold_point *point)
{
	const struct runtime_process *process = heap->process;
	uint64_t turn = elf_file__symbol_address(process->file, "caml_cycle_heap_from_stw_single")
				?: elf_file__symbol_address(process->file, "caml_cycle_heap_stw");
	struct elf_symbol domains;

	if (!turn || !elf_file__symbol(process->file, "stw_domains", &domains))
		return false;
	heap->domains = domains.address + process->bias;
	heap->domains_are_apart = domains.size == 2 * WORD;
	heap->colours = runtime_process__address(process, "caml_global_heap_state");
	heap->orphans = runtime_process__address(process, "pool_freelist");
	if (point)
		vec_push(&point->locations, (struct code_location){ .address = turn });
	return heap->colours && heap->orphans;
}

static void *prepare(const struct runtime_process *process, struct hold_point *point,
		     struct error *error)
{
	const struct ocaml_release *release = ocaml_release_of(process->facts);
	const char *version = process->facts->version;
	struct ocaml_heap *heap;

	if (!release) {
		error__set(error, 0, "OCaml's version is %s", version);
		error__cure(error, 0, "a census knows the heaps of 4.13 to 5.3");
		return NULL;
	}
	heap = xcalloc(1, sizeof(*heap));
	heap->process = process;
	heap->minor_version = (unsigned int)strtoul(version + 2, NULL, 10);
	heap->shared_heap = release->layout.shared_heap;
	if (*version == '4' ? prepare_4(heap, point) : prepare_5(heap, point))
		return heap;
	free(heap);
	error__set(error, 0, "%s is stripped of the symbols that lead to OCaml's heap",
		   elf_file__path(process->file));
	error__cure(error, 0, "run a build that is not stripped, or install its debug symbols");
	return NULL;
}

static void walk_heap(void *state, struct heap_walk *walk)
{
	struct ocaml_heap *heap = state;

	memset(heap->customs, 0, sizeof(heap->customs));
	if (heap->heap_start)
		ocaml4_walk_heap(heap, walk);
	else
		ocaml5_walk_heap(heap, walk);
}

static void name_closure(const struct address_space *space, uint64_t code, struct type_name *name)
{
	const struct mapping *mapping = address_space__find(space, code, UINT64_MAX);
	char symbol[MAX_OCAML_NAME] = "", function[MAX_OCAML_NAME];
	uint64_t bias;

	name->kind = "closure";
	if (mapping && mapping->file && mapping__bias(mapping, &bias))
		elf_file__function_name(mapping->file, code - bias, symbol, sizeof(symbol));
	if (text_starts_with(symbol, "caml_curry")) {
		snprintf(name->name, sizeof(name->name), "closure, partial application");
	} else if (ocaml_spell_symbol(symbol, function)) {
		const char *dot = strrchr(function, '.') ?: function;

		snprintf(name->name, sizeof(name->name), "closure %s", function);
		snprintf(name->module, sizeof(name->module), "%.*s", (int)(dot - function),
			 function);
	} else {
		snprintf(name->name, sizeof(name->name), "closure");
	}
}

/* Only from a file: a wild pointer must not bring the heap's contents into a report. */
static bool read_identifier(const struct address_space *space, uint64_t address,
			    char text[MAX_IDENTIFIER])
{
	vec_for_each(mapping, &space->mappings) {
		uint64_t bias;
		size_t size;

		if (!mapping->file || !mapping__bias(mapping, &bias))
			continue;
		size = elf_file__read(mapping->file, address - bias, text, MAX_IDENTIFIER);
		if (size && *text && memchr(text, '\0', size))
			return true;
	}
	return false;
}

static void name_custom(const struct address_space *space, uint64_t address, struct type_name *name)
{
	static const char *const meanings[][2] = {
		{ "_j", "Int64" },	     { "_i", "Int32" },	     { "_n", "Nativeint" },
		{ "_bigarr02", "Bigarray" }, { "_chan", "channel" },
	};
	char identifier[MAX_IDENTIFIER];

	name->kind = "custom";
	if (!address || !read_identifier(space, address, identifier)) {
		snprintf(name->name, sizeof(name->name), "custom");
		return;
	}
	snprintf(name->name, sizeof(name->name), "custom %s", identifier);
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (!strcmp(identifier, meanings[i][0]))
			snprintf(name->name, sizeof(name->name), "custom %s (%s)", identifier,
				 meanings[i][1]);
	}
}

/* Records, tuples, constructors and arrays look alike: only a tag and a size tell them apart. */
static void name_block(uint8_t tag, uint64_t fields, struct type_name *name)
{
	char what[16];

	snprintf(what, sizeof(what), "tag %u", tag);
	name->kind = !tag && fields > MAX_EXACT_FIELDS ? "array" : "block";
	if (fields > MAX_EXACT_FIELDS)
		name_size_class(tag ? what : "array", fields * WORD, name->name,
				sizeof(name->name));
	else
		snprintf(name->name, sizeof(name->name), "%s, %u field%s", what,
			 (unsigned int)fields, fields == 1 ? "" : "s");
}

static bool name_key(void *state, uint64_t key, struct type_name *name)
{
	static const char *const kinds[] = {
		"lazy",	   "continuation", "lazy",   "closure", "object",      "infix",
		"forward", "abstract",	   "string", "float",	"float array",
	};
	const struct ocaml_heap *heap = state;
	uint64_t detail = key >> KEY_DETAIL_SHIFT;
	uint8_t tag = (uint8_t)key;

	if (tag == TAG_CLOSURE) {
		name_closure(heap->process->space, detail, name);
	} else if (tag == TAG_CUSTOM) {
		name_custom(heap->process->space, detail, name);
	} else if (tag < (heap->heap_start ? TAG_LAZY : TAG_FORCING)) {
		name_block(tag, detail, name);
	} else {
		name->kind = kinds[tag - TAG_FORCING];
		name_size_class(name->kind, (detail + 1) * WORD, name->name, sizeof(name->name));
	}
	return true;
}

const struct heap_walker ocaml_walker = {
	.title = "OCaml",
	.how_to_collect = "give it work or have it call Gc.major (). --now needs none",
	.prepare = prepare,
	.walk = walk_heap,
	.name = name_key,
	.release = free,
};
