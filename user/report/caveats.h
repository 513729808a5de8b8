/* What the reader of a report must know to trust it, as sentences that every format can show. */
#pragma once

#include "profile/profile.h"

#define EXACT_FIGURES_ADVICE "For exact figures, trace with --budget none, which slows the process."

struct comparison;

struct sentence {
	char text[256];
};

typedef VEC(struct sentence) sentences;

/* How the estimates were made and how good they are: of the live heap, or of all allocations. */
struct sentence caveats__estimates(const struct profile *profile, bool of_live);
/* Appends one for each loss that is not zero. */
void caveats__losses(const struct profile *profile, sentences *losses);
/* Appends what one census includes, or could not read or name. */
void caveats__census(const struct profile *profile, const struct census *census,
		     sentences *caveats);
/* The same for all that count in a graph. `comparison` may be NULL. */
void caveats__censuses(const struct profile *profile, const struct comparison *comparison,
		       sentences *caveats);
/* Empty if the cost is not known. */
struct sentence caveats__overhead(const struct profile *profile);
/* Why there is nothing to show of allocations, or of pauses. */
const char *caveats__why_no_allocations(const struct profile *profile);
const char *caveats__why_no_faults(const struct profile *profile);
const char *caveats__why_no_pauses(const struct profile *profile);
const char *caveats__why_nothing_live(const struct profile *profile);
