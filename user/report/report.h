/* The output formats. Each is one file in this folder and one row of the table in report.c. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "util/error.h"

/* What a flame graph or folded stacks measure. */
enum metric {
	METRIC_DEFAULT, /* alloc-bytes */
	METRIC_ALLOC_BYTES,
	METRIC_ALLOC_OBJECTS,
	METRIC_FAULT_BYTES,
	METRIC_PAUSE_TIME,
};

int parse_metric(const char *text, enum metric *metric, struct error *error);

struct report_options {
	enum metric metric;
	bool color;
};

struct format {
	const char *name;
	const char *extension;
	bool is_recording; /* nothing of the profile is left out */
	bool is_binary;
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
int folded__write(const struct profile *profile, const struct report_options *options, FILE *out);
int flame_graph__write(const struct profile *profile, const struct report_options *options,
		       FILE *out);
