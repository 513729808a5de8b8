/* The table of `gctrace top`: a row for each process, in the order of one column. */
#pragma once

#include <stdio.h>

#include "digest/process_stats.h"
#include "util/hashmap.h"

struct column_info {
	const char *name; /* for --sort; its first letter is its key */
	const char *title;
};

extern const struct column_info columns[COLUMN_COUNT];

struct row {
	const struct process_profile *process;
	struct process_stats stats;
};

struct rows {
	struct hashmap by_process;
	VEC(struct row *) shown; /* those that have ever paused or allocated, in order */
	enum column order;
	/* In bytes, or 0. A long trace's profile has it only for some time ago. */
	uint64_t (*read_rss)(int pid);
};

void rows__clear(struct rows *rows);
void rows__add(struct rows *rows, const struct interval *interval);
/* After a cut. */
void rows__refresh(struct rows *rows, const struct profile *profile);
void rows__sort(struct rows *rows);

/* Each is one line, without its end. */
void rows__print_heading(const struct rows *rows, FILE *out);
void row__print(const struct row *row, const struct profile *profile, FILE *out);
