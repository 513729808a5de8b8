/* OCaml 4 and 5, native or bytecode. The runtime exports these symbols, so they survive strip. */
#include <stdio.h>

#include "gctrace/runtime/ocaml.h"
#include "runtime/runtime.h"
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

static const struct probe_site common_sites[] = {
	/* Also reached when there was nothing to collect; such an end has no beginning. */
	{ "caml_final_empty_young", PAUSE_END, .kind = MINOR, .is_frequent = true },
	{ "caml_major_collection_slice", PAUSE_CALL, .kind = MAJOR_SLICE, .is_frequent = true },
	{ "caml_finish_major_cycle", PAUSE_CALL, .kind = FULL },
	{ "caml_compact_heap", PAUSE_CALL, .kind = COMPACTION },
	{ 0 },
};

static const struct probe_site ocaml4_sites[] = {
	{ "caml_oldify_local_roots", PAUSE_BEGIN, .kind = MINOR },
	{ 0 },
};

static const struct probe_site ocaml5_sites[] = {
	{ "caml_empty_minor_heap_promote", PAUSE_BEGIN, .kind = MINOR },
	{ 0 },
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
	} else if (has_symbol(file, "caml_interprete") &&
		   elf_file__section_range(file, ".rodata", &range)) {
		find_version(file, range, major, 1, '\0', facts);
	}
}

/* OCaml 5 runs its own code on fibers, and the collector on the thread's stack. */
static void open_process(struct runtime_process *process)
{
	struct ocaml_state *state = (struct ocaml_state *)process->reader_state;
	struct elf_symbol symbol;
	int64_t offset;

	if (has_symbol(process->file, "caml_interprete") ||
	    !elf_file__symbol(process->file, "caml_state", &symbol) || !symbol.is_thread_local ||
	    !elf_file__tls_offset(process->file, &symbol, &offset))
		return;
	state->domain_state = offset;
	state->current_stack = strncmp(process->facts->version, "5.0.", 4) ? 40 : 32;
}

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{

	if (!has_symbol(file, "caml_major_collection_slice"))
		return false;
	runtime_facts__add(facts, "", common_sites);
	if (has_symbol(file, "caml_heap_start")) {
		runtime_facts__add(facts, "", ocaml4_sites);
		read_version(file, '4', facts);
		return true;
	}
	runtime_facts__add(facts, "", ocaml5_sites);
	read_version(file, '5', facts);

	return true;
}

const struct runtime ocaml_runtime = {
	.name = "ocaml",
	.pause_kinds = {
		[MINOR] = { "minor", .on_every_thread = true },
		[MAJOR_SLICE] = { "major-slice" },
		[FULL] = { "full" },
		[COMPACTION] = { "compaction", .on_every_thread = true },
	},
	.recognise = recognise,
	.reader = READER_ocaml,
	.open = open_process,
};
