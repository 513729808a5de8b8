/* What a file exports and imports, and what the dynamic linker puts in the slots of its GOT. */
#pragma once

#include <elf.h>

#include "target/elf_file.h"
#include "util/vec.h"

/* A table that is missing or too large reads as empty. */
struct linkage {
	VEC(Elf64_Sym) symbols;
	VEC(Elf64_Rela) relocations;
	char *names;
	size_t names_size;
};

struct slot {
	const char *name;  /* lives as long as the linkage; empty if it has none */
	uint64_t function; /* if the file defines it; else 0 */
	uint64_t resolver; /* if it is an IFUNC of the file's; else 0 */
};

void linkage__read(struct linkage *linkage, struct elf_file *file);
void linkage__clear(struct linkage *linkage);

const char *linkage__name(const struct linkage *linkage, const Elf64_Sym *symbol);
bool linkage__exports(const struct linkage *linkage, const char *name);
bool linkage__imports(const struct linkage *linkage, const char *name);
/* Whether the file's own uses of the name go to whichever file defines it first. */
bool linkage__relocates(const struct linkage *linkage, const char *name);
/* False if no relocation names what goes there. */
bool linkage__slot(const struct linkage *linkage, uint64_t address, struct slot *slot);

/* In its parser: whether an IFUNC that is resolved by that function has the text in its name. */
bool is_resolver_of(const struct elf_file *file, uint64_t resolver, const char *text);
