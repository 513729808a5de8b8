/* The notes of a trace with no end: the latest of each kind, however many came before. */
#pragma once

#include "profile/profile.h"

#define NOTES_MAX 64

struct recent_note {
	char *text;
	bool was_shown; /* for whoever shows them */
};

struct recent_notes {
	VEC(struct recent_note) list; /* the oldest first */
	uint64_t forgotten_ns;	      /* when the profile last forgot what it had noted */
};

/* Moves the profile's notes here. Those that make way for them are counted in its losses. */
void recent_notes__take(struct recent_notes *notes, struct profile *profile, uint64_t now_ns);
void recent_notes__copy_to(const struct recent_notes *notes, struct profile *profile);
void recent_notes__clear(struct recent_notes *notes);
