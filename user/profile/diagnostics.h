/*
 * The diagnostics that a profile keeps; diagnose.h raises them. A sentence is kept once, with the
 * processes of which it was said. What passes a limit is counted in the profile's `lost.notes`.
 */
#pragma once

#include "util/hashmap.h"
#include "util/vec.h"

#define MAX_DIAGNOSTIC_KINDS 128

/* In place of a PID. */
enum {
	PID_FOLDED = -1, /* processes that no longer have an entry of their own */
	PID_GENERAL,	 /* the trace as a whole, or a file that any process may map */
};

enum severity {
	SEVERITY_INFO,
	SEVERITY_WARNING,
	SEVERITY_BLIND_SPOT, /* activity goes unseen, so no report says that nothing was lost */
};

/* As the recording and the agent name it. */
const char *severity_name(enum severity severity);

struct diagnostic_kind {
	const char *code;
	enum severity severity;
};

/* One for each row of diagnostic_codes.h, and then one with no code. */
extern const struct diagnostic_kind diagnostic_kinds[];

/* A code that is not in the table is taken for "other". */
const struct diagnostic_kind *diagnostic_kind__find(const char *code);

struct diagnostic {
	const struct diagnostic_kind *kind;
	char *text;
	char *runtime;	 /* or NULL */
	VEC(int) pids;	 /* in rising order; never empty */
	uint64_t serial; /* from 1, in the order in which they came */
};

struct diagnostics {
	VEC(struct diagnostic) list; /* the oldest first */
	uint64_t last_serial;
	uint64_t counts[MAX_DIAGNOSTIC_KINDS]; /* of those raised, whether or not they were kept */
	struct hashmap raised; /* so that one which made way does not come back at once */
};

typedef VEC(const struct diagnostic *) diagnostic_refs;

struct profile;
struct process_profile;

/* Counts it and keeps it, unless it is a repeat. Any bytes will do for the text. */
void diagnostics__raise(struct profile *profile, const struct diagnostic_kind *kind, int pid,
			const char *runtime, const char *text);
/* For one that was counted when it was raised, as in a recording. */
void diagnostics__keep(struct profile *profile, const struct diagnostic_kind *kind, int pid,
		       const char *runtime, const char *text);
/* Keeps all those of `from`. */
void diagnostics__merge(struct profile *into, const struct profile *from);
/* Raises all those of `from`, and takes them out of it. */
void diagnostics__move(struct profile *into, struct profile *from);
/* After a process's entry has gone: its PID may come round again. */
void diagnostics__fold(struct profile *profile, int pid);
/* Leaves the general ones, and those of the processes that the profile still lists. */
void diagnostics__narrow(struct profile *profile);
void diagnostics__clear(struct diagnostics *diagnostics);

typedef VEC(bool) diagnostic_marks;

/* For each diagnostic, whether it is about a process that has no entry of its own. */
void diagnostics__mark_unlisted(const struct profile *profile, diagnostic_marks *unlisted);
/*
 * What a report on some processes shows, or with `count` 0 on all: their own, and the general ones.
 * Only the first needs `unlisted`. Returns how many more there are than anyone would read.
 */
size_t diagnostics__select(const struct profile *profile, struct process_profile *const *processes,
			   size_t count, const diagnostic_marks *unlisted,
			   diagnostic_refs *selected);
