/*
 * A stack by its content, which means the same in any profile. One thread can name it, and another
 * add it to a profile.
 */
#pragma once

#include "profile/profile.h"

/* Its texts are as the target gave them. Equal texts of one pool are one pointer. */
struct stack_frame {
	const char *name;
	const char *file;     /* or NULL */
	const char *module;   /* the path of its ELF file, or NULL */
	const char *build_id; /* or NULL */
	uint64_t address;
	uint32_t line;
	uint16_t inlined;
	uint16_t is_type;
};

/* Holds one copy of each frame, which never moves or changes. One thread at a time adds to it. */
struct frame_pool;

struct frame_pool *frame_pool__new(void);
/* It goes with the last stack that was made of its frames. */
void frame_pool__put(struct frame_pool *pool);
/* The texts are copied. */
const struct stack_frame *frame_pool__add(struct frame_pool *pool, struct stack_frame frame);
size_t frame_pool__memory(const struct frame_pool *pool);

struct named_stack {
	struct frame_pool *pool;
	bool is_truncated; /* and so has TRUNCATED_FRAME_NAME for its root */
	size_t depth;
	const struct stack_frame *frames[]; /* leaf first */
};

struct named_stack *named_stack__new(struct frame_pool *pool,
				     const struct stack_frame *const *frames, size_t depth);
void named_stack__free(struct named_stack *stack);
/* Returns its number there. The stacks of one pool must all be added by one thread. */
uint32_t named_stack__add(const struct named_stack *stack, struct profile *profile);
