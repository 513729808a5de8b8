/* The censuses of a whole profile, and how they stand to its traces and to each other. */
#pragma once

#include "profile/census.h"

/* It has a census, and nothing was traced. */
bool process_profile__is_census(const struct process_profile *process);
/* It has processes, and that holds for each. */
bool profile__is_census(const struct profile *profile);
size_t profile__count_censuses(const struct profile *profile);
/* The census that counts towards the profile's live bytes; or NULL. */
const struct census *process_profile__current_census(const struct process_profile *process);

/*
 * Two censuses of one process are one heap at two times, and their sum means nothing. This marks
 * all but the latest of each process, and adds a note if there are any.
 */
void profile__supersede_censuses(struct profile *profile);
