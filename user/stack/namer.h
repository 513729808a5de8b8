/* Makes the frames for an address in a file, within a budget for DWARF. */
#pragma once

#include "stack/source_map.h"
#include "stack/stack.h"

struct namer;

struct namer *namer__new(struct profile *profile);
/* Files that it has seen may outlive it. */
void namer__free(struct namer *namer);
void namer__limit_dwarf(struct namer *namer, struct dwarf_cost limit);

/* A number that no other file has had, even one that is gone. Never 0. */
uint64_t namer__file_id(struct namer *namer, struct elf_file *file);
/* Innermost first. Returns how many: at least one. */
size_t namer__frames(struct namer *namer, struct frame_pool *pool, const struct snapshot *snapshot,
		     struct elf_file *file, uint64_t address,
		     const struct stack_frame *frames[MAX_INLINE_DEPTH]);
/* The same for code outside any file; none if the language has no name for it. */
size_t namer__generated_frames(struct frame_pool *pool, const struct snapshot *snapshot,
			       uint64_t ip, const struct stack_frame *frames[MAX_INLINE_DEPTH]);
struct stack_frame stack_frame__from(const struct named_frame *named);
