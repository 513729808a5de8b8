/*
 * The values of stacks that were pruned. Alloy remembers each sample, so one that comes back must
 * go on from where it was. A stack is known here by a fingerprint, which outlasts the tables.
 */
#pragma once

#include "profile/profile.h"
#include "util/hashmap.h"

struct attic {
	struct hashmap places; /* a fingerprint to its place, plus 1 */
	VEC(struct weight) weights;
};

/* One for each stack of the profile. The caller frees them. */
uint64_t *fingerprint_stacks(const struct profile *profile);

void attic__store(struct attic *attic, uint64_t fingerprint, struct weight weight);
/* NULL if that stack was never stored. */
const struct weight *attic__find(const struct attic *attic, uint64_t fingerprint);
void attic__clear(struct attic *attic);
