/* The new anonymous memory of one process, and who touches it first. It needs no probe in there. */
#pragma once

#include "trace/probes.h"

struct faults {
	struct probes probes; /* a channel, with no plan and no links */
	struct fault_profile *profile;
	double first_rss; /* anonymous, in bytes; or NAN */
};

/* NULL, with a note, if it cannot be done. */
struct faults *faults__new(struct tracee *tracee);
/* Comes before another program is traced under the same PID. */
void faults__stop(struct faults *faults);
void faults__free(struct faults *faults);

void faults__on_sample(struct faults *faults, const struct sample_event *sample, uint32_t stack);
/* Brings the profile up to date. Comes before the process's CPU time is read. */
void faults__update(struct faults *faults, uint64_t wall_ns);
