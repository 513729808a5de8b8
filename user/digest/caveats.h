/* What the reader of a report must know to trust it, as sentences that every format can show. */
#pragma once

#include "digest/sentences.h"
#include "digest/view.h"

#define RANGES_LEGEND "A range beside a share holds the true share 19 times in 20."

struct comparison;

/* Appends what the figures of one heap do not cover. New memory counts as a heap. */
void caveats__heap(const struct profile *profile, const struct process_profile *process,
		   const struct heap_profile *heap, sentences *list);
/* The same for all heaps, added up by runtime. */
void caveats__gaps(const struct profile *profile, sentences *list);
/* Appends what the live figures of a trace do not cover. */
void caveats__live(const struct profile *profile, sentences *list);
/* Appends the diagnostics; and by the second, that so many were left out, if any were. */
void caveats__notes(const struct profile *profile, sentences *list);
void caveats__more_notes(size_t count, sentences *list);
/* Appends the notes, the gaps and the counted losses: what every output must carry. */
void caveats__all(const struct profile *profile, sentences *list);
/* Appends what follows the notes as a report ends: the cost, and the gaps and losses. */
void caveats__closing(const struct profile *profile, bool has_ranges, sentences *list);
/* Appends how good a view's total and shares are, unless they are exact. Each starts with `lead`.
 */
void caveats__view(const struct view *view, const char *lead, sentences *list);
/* The same for a graph of a whole profile. */
void caveats__sampling(const struct profile *profile, enum metric metric, sentences *list);
/* Appends all that the stacks of one metric must carry. `comparison` may be NULL. */
void caveats__of_stacks(const struct profile *profile, enum metric metric,
			const struct comparison *comparison, sentences *list);
/* Appends what one census includes, or could not read or name. */
void caveats__census(const struct profile *profile, const struct census *census,
		     sentences *caveats);
/* The same for all that count in a graph. `comparison` may be NULL. */
void caveats__censuses(const struct profile *profile, const struct comparison *comparison,
		       sentences *caveats);
/* Why there is nothing to show of allocations, or of pauses. */
const char *caveats__why_no_allocations(const struct profile *profile);
const char *caveats__why_no_faults(const struct profile *profile);
const char *caveats__why_no_pauses(const struct profile *profile);
const char *caveats__why_nothing_live(const struct profile *profile);
