/* Makes the frames for an address in a file. */
#pragma once

#include "stack/source_map.h"
#include "stack/stack.h"

/* Innermost first. Returns how many: at least one. The profile is told what is missing, and
 * `is_provisional` is set if a later try may find more. */
size_t namer__frames(struct profile *profile, struct frame_pool *pool,
		     const struct snapshot *snapshot, struct elf_file *file, uint64_t address,
		     const struct stack_frame *frames[MAX_INLINE_DEPTH], bool *is_provisional);
/* The same for code outside any file; none if the language has no name for it. */
size_t namer__generated_frames(struct frame_pool *pool, const struct snapshot *snapshot,
			       uint64_t ip, const struct stack_frame *frames[MAX_INLINE_DEPTH]);
struct stack_frame stack_frame__from(const struct named_frame *named);
