/* --inject for one process: the sampler library goes in, and stands in front of its allocator. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

struct injection;

/* Only looks. NULL, with an error, for a process that is refused. */
struct injection *injection__new(int pid, struct error *error);
void injection__free(struct injection *injection);

/* Loads the library unless it is there, and redirects the entries unless they are. */
int injection__begin(struct injection *injection, uint64_t interval, struct error *error);
/* Once the probes are closed: restores the entries, and notes in the profile what was done. */
void injection__end(struct injection *injection, bool is_live, struct profile *profile);
