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
	METRIC_PAUSE_TIME,
};

int parse_metric(const char *text, enum metric *metric, struct error *error);

struct report_options {
	enum metric metric;
	bool color;
};
