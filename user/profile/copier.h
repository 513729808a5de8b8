/*
 * Brings strings and stacks from one profile into another by their content: only those asked for,
 * and each once.
 */
#pragma once

#include "profile/profile.h"

typedef VEC(uint32_t) renumbering;

/* The source may grow meanwhile. */
struct copier {
	const struct profile *from;
	/* Whose limits apply. With `from` itself, or NULL for no limits, numbers stay the same. */
	struct profile *into;
	uint64_t shift_ns; /* from the one's clock to the other's */
	/* 0 for what has not been copied. */
	renumbering strings;
	renumbering frames;
	renumbering stacks;
};

void copier__clear(struct copier *copier);

uint32_t copier__string(struct copier *copier, uint32_t string);
uint32_t copier__stack(struct copier *copier, uint32_t stack);
/* The copy of the longest part of the stack, from its root, that the other profile has already. */
uint32_t copier__known_part(struct copier *copier, uint32_t stack, bool *is_whole);
/* Renumbers an entry's strings in place, for when the profiles are to swap their tables. */
void copier__relabel(struct copier *copier, struct process_profile *process);
