/* Text comes only from files: a wild info pointer must not bring heap contents into a report. */
#include "runtime/ghc/closure_names.h"

#include <stdio.h>

#include "arch/x86_64/references.h"
#include "runtime/ghc/closures.h"
#include "runtime/ghc/names.h"
#include "stack/code_places.h"
#include "util/text.h"

/* As in GHC's own heap profiles, less what only the collector cares about: CLEAN and DIRTY. */
static const struct {
	const char *name;
	const char *kind;
} types[GHC_TYPE_COUNT] = {
	[GHC_CONSTR... GHC_CONSTR_NOCAF] = { "CONSTR", "constructor" },
	[GHC_FUN... GHC_FUN_0_2] = { "FUN", "function" },
	[GHC_THUNK... GHC_THUNK_0_2] = { "THUNK", "thunk" },
	[GHC_THUNK_SELECTOR] = { "THUNK_SELECTOR", "thunk" },
	[GHC_BCO] = { "BCO", "function" },
	[GHC_AP] = { "AP", "thunk" },
	[GHC_PAP] = { "PAP", "function" },
	[GHC_AP_STACK] = { "AP_STACK", "thunk" },
	[GHC_IND] = { "IND", "runtime" },
	[GHC_BLOCKING_QUEUE] = { "BLOCKING_QUEUE", "runtime" },
	[GHC_BLACKHOLE] = { "BLACKHOLE", "thunk" },
	[GHC_MVAR_CLEAN... GHC_MVAR_DIRTY] = { "MVAR", "variable" },
	[GHC_TVAR] = { "TVAR", "variable" },
	[GHC_ARR_WORDS] = { "ARR_WORDS", "array" },
	[GHC_MUT_ARR_PTRS_CLEAN... GHC_MUT_ARR_PTRS_DIRTY] = { "MUT_ARR_PTRS", "array" },
	[GHC_MUT_ARR_PTRS_FROZEN_DIRTY...
		GHC_MUT_ARR_PTRS_FROZEN_CLEAN] = { "MUT_ARR_PTRS_FROZEN", "array" },
	[GHC_MUT_VAR_CLEAN... GHC_MUT_VAR_DIRTY] = { "MUT_VAR", "variable" },
	[GHC_WEAK] = { "WEAK", "runtime" },
	[GHC_PRIM] = { "PRIM", "runtime" },
	[GHC_MUT_PRIM] = { "MUT_PRIM", "runtime" },
	[GHC_TSO] = { "TSO", "thread" },
	[GHC_STACK] = { "STACK", "stack" },
	[GHC_TREC_CHUNK] = { "TREC_CHUNK", "runtime" },
	[GHC_SMALL_MUT_ARR_PTRS_CLEAN...
		GHC_SMALL_MUT_ARR_PTRS_DIRTY] = { "SMALL_MUT_ARR_PTRS", "array" },
	[GHC_SMALL_MUT_ARR_PTRS_FROZEN_DIRTY...
		GHC_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN] = { "SMALL_MUT_ARR_PTRS_FROZEN", "array" },
	[GHC_CONTINUATION] = { "CONTINUATION", "stack" },
	[GHC_SLOP] = { "slop", "runtime" },
	[GHC_PINNED_BLOCK] = { "pinned block", "pinned" },
	[GHC_PINNED_DEAD] = { "dead pinned ARR_WORDS", CENSUS_DEAD_KIND },
	[GHC_SHRUNK_PART] = { "dead end of a shrunk array", CENSUS_DEAD_KIND },
	[GHC_PINNED_ARRAY] = { "pinned ARR_WORDS", "pinned" },
	[GHC_COMPACT_REGION] = { "compact region", "compact" },
	[GHC_COMPACT_EXTENSION] = { "compact region, added blocks", "compact" },
};

static bool name_constructor(struct elf_file *file, uint64_t info, struct ghc_name *name)
{
	char description[MAX_GHC_NAME];
	int32_t offset;

	if (elf_file__read(file, info + GHC_INFO_DESCRIPTION, &offset, sizeof(offset)) !=
		    sizeof(offset) ||
	    !read_string(file, info + (uint64_t)offset, description, sizeof(description)))
		return false;
	ghc_parse_constructor(description, name);
	return name->text[0];
}

static bool name_by_symbol(struct elf_file *file, uint64_t info, struct ghc_name *name)
{
	char symbol[MAX_GHC_NAME], *suffix;

	if (!elf_file__function_name(file, info, symbol, sizeof(symbol)))
		return false;
	if (ghc_parse_symbol(symbol, name))
		return true;
	/* The runtime has thunks of its own, such as stg_ap_2_upd. */
	suffix = strstr(symbol, "_info");
	if (!suffix || !text_starts_with(symbol, "stg_"))
		return false;
	snprintf(name->text, sizeof(name->text), "%.*s", (int)(suffix - symbol), symbol);
	name->module_length = 0;
	return true;
}

/* Code that has free variables is local, so as a rule only its line tells it from the rest. */
static void add_line(struct elf_file *file, uint64_t info, struct type_name *name)
{
	size_t used = strlen(name->name);
	struct code_places found;

	if (!elf_file__has_dwarf(file))
		return;
	code_places__find(&found, file, info);
	if (found.places->file && found.places->line)
		snprintf(name->name + used, sizeof(name->name) - used, " at %s:%u",
			 lbasename(found.places->file), found.places->line);
	code_places__clear(&found);
}

static void take_name(struct type_name *name, const struct ghc_name *own)
{
	size_t used = strlen(name->name);

	snprintf(name->name + used, sizeof(name->name) - used, "%s%s", used ? " " : "", own->text);
	snprintf(name->module, sizeof(name->module), "%.*s", (int)own->module_length, own->text);
}

static void name_by_info(const struct address_space *space, unsigned int type, uint64_t info,
			 struct type_name *name)
{
	const struct mapping *mapping = address_space__find(space, info, UINT64_MAX);
	struct ghc_name own;
	uint64_t bias;

	if (!mapping || !mapping->file || !mapping__bias(mapping, &bias))
		return;
	info -= bias;
	if (type > GHC_CONSTR_NOCAF) {
		if (name_by_symbol(mapping->file, info, &own) ||
		    ghc_name_by_neighbours(mapping->file, info, &own))
			take_name(name, &own);
		add_line(mapping->file, info, name);
	} else if (name_constructor(mapping->file, info, &own)) {
		name->name[0] = '\0';
		take_name(name, &own);
	}
}

bool ghc_name_key(const struct address_space *space, uint64_t key, struct type_name *name)
{
	unsigned int type = ghc_key_type(key);
	uint64_t detail = ghc_key_detail(key);

	if (type >= GHC_TYPE_COUNT || !types[type].name)
		return false;
	name->kind = types[type].kind;
	snprintf(name->name, sizeof(name->name), "%s", types[type].name);
	if (type <= GHC_THUNK_0_2)
		name_by_info(space, type, detail, name);
	else if (detail)
		name_size_class(types[type].name, detail, name->name, sizeof(name->name));
	return true;
}
