/* The output formats. Each is one file in this folder and one row of the table in report.c. */
#pragma once

#include <stdio.h>

#include "digest/metric.h"

struct comparison;

struct report_options {
	enum metric metric;
	size_t top; /* how many sites to list and stacks to draw; 0 leaves it to the format */
	const char *annotate; /* a function to show in place of the summary, or NULL */
	const struct comparison *comparison; /* if the profile is two, to be told apart */
	bool color;
};

struct format {
	const char *name;
	const char *extension;
	bool is_recording; /* nothing of the profile is left out */
	bool is_binary;
	bool can_compare;
	bool is_bare; /* it has no room for caveats, so whoever writes it must say them */
	/* Returns 0 or a negative errno. The caller checks the stream for errors too. */
	int (*write)(const struct profile *profile, const struct report_options *options,
		     FILE *out);
};

/* These return NULL, and fill in the error, for what they do not know. */
const struct format *format__by_name(const char *name, struct error *error);
/* `fallback`, which may be NULL, serves any extension that gctrace has no meaning for. */
const struct format *format__by_path(const char *path, const struct format *fallback,
				     struct error *error);

const struct format *format__summary(void);

/* Writes and flushes. Returns 0 or a negative errno. */
int format__write(const struct format *format, const struct profile *profile,
		  const struct report_options *options, FILE *out);

int summary__write(const struct profile *profile, const struct report_options *options, FILE *out);
/* One process, with its stacks first, for a screen that may be too short for the rest. */
void summary__write_brief(const struct profile *profile, const struct process_profile *process,
			  size_t sites, FILE *out);
int diff_table__write(const struct profile *profile, const struct report_options *options,
		      FILE *out);
int census_table__write(const struct profile *profile, const struct report_options *options,
			FILE *out);
int annotate__write(const struct profile *profile, const struct report_options *options, FILE *out);
int trace_events__write(const struct profile *profile, const struct report_options *options,
			FILE *out);
int pprof__write(const struct profile *profile, const struct report_options *options, FILE *out);
int folded__write(const struct profile *profile, const struct report_options *options, FILE *out);
int flame_graph__write(const struct profile *profile, const struct report_options *options,
		       FILE *out);
int html__write(const struct profile *profile, const struct report_options *options, FILE *out);
