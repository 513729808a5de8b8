/* What the reader of a report must know to trust it, as sentences that every format can show. */
#pragma once

#include "digest/metric.h"

#define RANGES_LEGEND "A range beside a share holds the true share 19 times in 20."

struct comparison;

struct sentence {
	char text[2 * PROFILE_TEXT_SIZE + 256];
};

typedef VEC(struct sentence) sentences;

PRINTF_LIKE(2, 3) void sentences__add(sentences *list, const char *format, ...);

/* Appends what the figures of one heap do not cover. New memory counts as a heap. */
void caveats__heap(const struct profile *profile, const struct process_profile *process,
		   const struct heap_profile *heap, sentences *list);
/* The same for all heaps, added up by runtime. */
void caveats__gaps(const struct profile *profile, sentences *list);
/* Appends what the live figures of a trace do not cover. */
void caveats__live(const struct profile *profile, sentences *list);
/* Appends one for each count of losses that is not zero. */
void caveats__counted_losses(const struct profile *profile, sentences *list);
/* Appends the gaps and the counted losses. */
void caveats__losses(const struct profile *profile, sentences *list);
/* Appends the diagnostics of some processes and the general ones; with `count` 0, all. */
void caveats__notes(const struct profile *profile, struct process_profile *const *processes,
		    size_t count, sentences *list);
/* Appends the notes, and then the losses: what every output must carry. */
void caveats__all(const struct profile *profile, sentences *list);
/* Whether a report may say that nothing was lost. */
bool caveats__nothing_lost(const struct profile *profile);
/* Appends how good a metric's totals and shares are, unless they are exact. */
void caveats__sampling(const struct profile *profile, enum metric metric, sentences *list);
/* How to get exact figures; empty unless the budget is what kept them from being so. */
const char *caveats__advice(const struct profile *profile);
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
