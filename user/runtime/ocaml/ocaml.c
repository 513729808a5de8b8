/* OCaml 4 and 5, native or bytecode. The runtime exports these symbols, so they survive strip. */
#include <stdio.h>

#include "gctrace/runtime/ocaml.h"
#include "runtime/ocaml/counter.h"
#include "runtime/ocaml/heap.h"
#include "runtime/ocaml/names.h"
#include "runtime/ocaml/release.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/vec.h"

#define MAX_VERSION_SEARCH (1 << 20)
/* How far Sys.ocaml_version may lie from its module's block. */
#define SYS_DATA_REACH 4096
#define STRING_TAG 252

enum {
	MINOR,
	MAJOR_SLICE,
	FULL,
	COMPACTION,
};

static const struct probe_point common_points[] = {
	/* Also reached when there was nothing to collect; such an end has no beginning. */
	{ "caml_final_empty_young", PAUSE_END, .kind = MINOR, .id = OCAML_MINOR_END,
	  .is_frequent = true },
	{ "caml_major_collection_slice", PAUSE_CALL, .kind = MAJOR_SLICE, .id = OCAML_MAJOR_BEGIN,
	  .end_id = OCAML_MAJOR_END, .is_frequent = true },
	{ "caml_finish_major_cycle", PAUSE_CALL, .kind = FULL, .id = OCAML_MAJOR_BEGIN,
	  .end_id = OCAML_MAJOR_END },
	{ "caml_compact_heap", PAUSE_CALL, .kind = COMPACTION },
	/* For what is still in the nursery then. */
	{ "caml_do_exit", OBSERVES, .id = OCAML_EXIT },
	{ "caml_fatal_uncaught_exception", OBSERVES, .id = OCAML_EXIT },
	{ 0 },
};

static const struct probe_point ocaml4_points[] = {
	{ "caml_oldify_local_roots", PAUSE_BEGIN, .kind = MINOR, .id = OCAML_MINOR_BEGIN },
	{ 0 },
};

static const struct probe_point ocaml5_points[] = {
	{ "caml_empty_minor_heap_promote", PAUSE_BEGIN, .kind = MINOR, .id = OCAML_MINOR_BEGIN },
	{ 0 },
};

static const struct probe_point ocaml4_refills[] = {
	{ "caml_alloc_small_dispatch", ALLOCATES, .id = OCAML_REFILL,
	  .operands = { ARG(0), ARG(1), ARG(2), ARG(3) } },
	{ 0 },
};

static const struct probe_point ocaml5_refills[] = {
	{ "caml_alloc_small_dispatch", ALLOCATES, .id = OCAML_REFILL,
	  .operands = { ARG(1), ARG(2), ARG(3), ARG(4) } },
	/* These two are static, so strip takes them. */
	{ "intern_rec", ALLOCATES, .id = OCAML_UNMARSHAL_BEGIN },
	{ "intern_cleanup", ALLOCATES, .id = OCAML_UNMARSHAL_END, .operands = { ARG(0) } },
	{ 0 },
};

/* Into the major heap. Promotion takes none of these ways. */
static const struct probe_point direct_points[] = {
	{ "caml_alloc_shr", ALLOCATES, .id = OCAML_DIRECT, .operands = { ARG(0) } },
	{ "caml_alloc_shr_noexc", ALLOCATES, .id = OCAML_DIRECT, .operands = { ARG(0) } },
	{ "caml_alloc_shr_no_track_noexc", ALLOCATES, .id = OCAML_DIRECT, .operands = { ARG(0) } },
	{ "caml_alloc_shr_reserved", ALLOCATES, .id = OCAML_DIRECT, .operands = { ARG(0) } },
	{ 0 },
};

/* The columns are those of struct ocaml_layout. 5.0 has no trigger but the nursery's start. */
static const struct ocaml_release releases[] = {
	{ "4.13", "caml_do_exit", { 48, 56, 72, 0, 216, 0, 296, 0, 88 }, false, false },
	{ "4.14", "caml_ephe_list_pure", { 48, 56, 72, 0, 216, 0, 296, 0, 88 }, false, false },
	{ "5.0",
	  "caml_accum_alloc_stats",
	  { 16, 24, 16, 32, 0, 120, 376, 272, 424 },
	  false,
	  false },
	{ "5.1",
	  "caml_minor_collections_count",
	  { 16, 24, 32, 40, 0, 128, 376, 272, 416 },
	  false,
	  false },
	{ "5.2", "caml_compactions_count", { 16, 24, 32, 40, 0, 128, 376, 272, 416 }, true, false },
	{ "5.3", "caml_init_gc_stats", { 16, 24, 32, 40, 0, 128, 384, 280, 424 }, true, true },
};

static bool is_version(const char *text, char major)
{
	int end = 0;

	if (text[0] != major)
		return false;
	sscanf(text + 1, ".%*2[0-9].%*2[0-9]%n", &end);
	return end && (!text[end + 1] || strchr("+~-", text[end + 1]));
}

/* Takes the only string in the range that reads like a version, and comes after `lead`. */
static void find_version(struct elf_file *file, struct address_range range, char major,
			 size_t lead_at, uint8_t lead, struct runtime_facts *facts)
{
	size_t size = MIN(range.end - range.start, MAX_VERSION_SEARCH);
	char *bytes = xcalloc(size + 1, 1);
	int found = 0;

	size = elf_file__read(file, range.start, bytes, size);
	for (size_t at = lead_at; at < size; at++) {
		if ((uint8_t)bytes[at - lead_at] == lead && is_version(bytes + at, major) &&
		    !found++)
			snprintf(facts->version, sizeof(facts->version), "%s", bytes + at);
	}
	if (found != 1)
		facts->version[0] = '\0';
	free(bytes);
}

/* Only Sys has the version, and a small program may not link that. */
static const char *release_by_symbols(struct elf_file *file)
{
	if (has_symbol(file, "caml_stop_all_domains"))
		return "above 5.3";
	for (size_t i = ARRAY_SIZE(releases); i--;) {
		if (has_symbol(file, releases[i].new_symbol))
			return releases[i].name;
	}
	return "below 4.13";
}

static void read_version(struct elf_file *file, char major, struct runtime_facts *facts)
{
	struct address_range range;
	struct elf_symbol sys;

	if (elf_file__symbol(file, "camlStdlib__Sys", &sys)) {
		range = (struct address_range){ sys.address - SYS_DATA_REACH,
						sys.address + SYS_DATA_REACH };
		if (!elf_file__section_at(file, range.start))
			range.start = sys.address;
		find_version(file, range, major, sizeof(uint64_t), STRING_TAG, facts);
	} else if (has_symbol(file, "caml_start_code") &&
		   elf_file__section_range(file, ".rodata", &range)) {
		find_version(file, range, major, 1, '\0', facts);
	}
	if (!facts->version[0])
		snprintf(facts->version, sizeof(facts->version), "%s", release_by_symbols(file));
}

const struct ocaml_release *ocaml_release_of(const struct runtime_facts *facts)
{
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
		if (text_starts_with(facts->version, releases[i].name) &&
		    strchr(".", facts->version[strlen(releases[i].name)]))
			return &releases[i];
	}
	return NULL;
}

static bool find_globals(struct elf_file *file, struct ocaml_facts *ocaml)
{
	struct ocaml_state *state = &ocaml->reader;
	struct elf_symbol domain;
	int64_t offset;

	if (elf_file__symbol(file, "caml_state", &domain)) {
		if (!domain.is_thread_local || !elf_file__tls_offset(file, &domain, &offset))
			return false;
		state->domain_state = (uint64_t)offset;
		state->cycles = elf_file__symbol_address(file, "caml_major_cycles_completed");
		ocaml->start_flag = elf_file__symbol_address(file, "caml_num_domains_running");
		return state->cycles;
	}
	state->domain_state = ocaml->start_flag = elf_file__symbol_address(file, "Caml_state");
	state->allocated_words = elf_file__symbol_address(file, "caml_allocated_words");
	state->free_words = elf_file__symbol_address(file, "caml_fl_cur_wsz");
	state->phase = elf_file__symbol_address(file, "caml_gc_phase");
	return state->domain_state && state->allocated_words && state->free_words && state->phase;
}

static void open_process(struct runtime_process *process)
{
	const struct ocaml_facts *ocaml = process->own_facts;
	const struct ocaml_release *release = ocaml_release_of(process->facts);
	struct ocaml_state *state = process->reader_state;
	uint64_t has_started;

	if (!release || !ocaml->is_known)
		return;
	*state = ocaml->reader;
	/* The control loop indexes by these, so it takes none from the sandbox. */
	state->layout = release->layout;
	if (!ocaml->is_native)
		state->layout.current_stack = 0;
	state->run = now_ns();
	if (state->phase)
		runtime_process__relocate(process, &state->domain_state);
	runtime_process__relocate(process, &state->allocated_words);
	runtime_process__relocate(process, &state->free_words);
	runtime_process__relocate(process, &state->phase);
	runtime_process__relocate(process, &state->cycles);
	state->is_fresh = ocaml->start_flag &&
			  process__read(process->process, ocaml->start_flag + process->bias,
					&has_started, sizeof(has_started)) &&
			  !has_started;
	ocaml_start_counting(process);
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct ocaml_facts *ocaml = found->own_facts;
	const struct ocaml_release *release;
	bool is_4;

	if (!has_symbol(file, "caml_major_collection_slice"))
		return false;
	is_4 = has_symbol(file, "caml_heap_start");
	recognition__add(found, "", common_points);
	recognition__add(found, "", is_4 ? ocaml4_points : ocaml5_points);
	read_version(file, is_4 ? '4' : '5', &found->facts);
	release = ocaml_release_of(&found->facts);
	ocaml->is_known = release && find_globals(file, ocaml);
	ocaml->is_native = !has_symbol(file, "caml_start_code");
	ocaml->has_packed_places = release && release->has_packed_places;

	if (!release) {
		runtime_facts__lack(
			&found->facts,
			"OCaml's version is %s, and gctrace knows 4.13 to 5.3: pauses are timed, but allocations on its heap are not traced.",
			found->facts.version);
	} else if (!ocaml->is_known) {
		runtime_facts__lack(
			&found->facts,
			"OCaml's domain state cannot be located, as in a shared library: pauses are timed, but allocations on its heap are not traced.");
	} else if (!ocaml->is_native) {
		found->facts.counts_bytes = true;
		runtime_facts__lack(
			&found->facts,
			"This OCaml program is bytecode, so its allocations have a total but no stacks. Build it with ocamlopt for those.");
	} else {
		recognition__add(found, "", direct_points);
		recognition__add(found, "", is_4 ? ocaml4_refills : ocaml5_refills);
	}
	return true;
}

extern const struct reader_image ocaml_reader;

const struct runtime ocaml_runtime = {
	.name = "ocaml",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[MINOR] = { "minor", .on_every_thread = true },
		[MAJOR_SLICE] = { "major-slice" },
		[FULL] = { "full" },
		[COMPACTION] = { "compaction", .on_every_thread = true },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct ocaml_facts),
	.reader = &ocaml_reader,
	.open = open_process,
	.read_allocated = ocaml_read_allocated,
	.read_lag = ocaml_read_lag,
	.collects_at_exit = true,
	.walker = &ocaml_walker,
	.language = {
		.open = ocaml_open_names,
		.close = ocaml_close_names,
		.name_code = ocaml_name_code,
		.walk = ocaml_walk,
		.is_internal = ocaml_is_internal,
		.name_type = ocaml_name_type,
	},
};
