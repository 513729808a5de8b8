/* Makes the profile's frames for an address in a file, within a budget for DWARF. */
#pragma once

#include "profile/profile.h"
#include "stack/source_map.h"

struct namer;

struct namer *namer__new(struct profile *profile);
/* Files that it has seen may outlive it. */
void namer__free(struct namer *namer);
void namer__limit_dwarf(struct namer *namer, struct dwarf_cost limit);

/* A number that no other file has had, even one that is gone. Never 0. */
uint64_t namer__file_id(struct namer *namer, struct elf_file *file);
/* Innermost first. Returns how many: at least one. */
size_t namer__frames(struct namer *namer, struct elf_file *file, uint64_t address,
		     uint32_t frames[MAX_INLINE_DEPTH]);
