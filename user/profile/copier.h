/* Brings strings and stacks from one profile into another: only those asked for, and each once. */
#pragma once

#include "profile/process.h"

typedef VEC(uint32_t) renumbering;

/* The source may grow meanwhile. Both profiles must be on one clock. */
struct copier {
	const struct profile *from;
	struct profile *into;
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

/* Adds all that is known of a process to an entry of the other profile's. */
void copier__absorb(struct copier *copier, struct process_profile *into,
		    const struct process_profile *from);
/* The same, to a new entry. */
struct process_profile *copier__process(struct copier *copier, const struct process_profile *from);
/* A pause, as one of an entry that has absorbed its process. */
struct pause_record copier__pause(struct copier *copier, const struct pause_record *record,
				  struct process_profile *into);
/* The start, the duration, the losses, the overhead and the notes. */
void copier__heading(struct copier *copier);
