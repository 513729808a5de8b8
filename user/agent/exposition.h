/* The agent's metrics, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "agent/books.h"
#include "trace/scout.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends KEY="VALUE" to a list, which may be NULL and which it takes over; not if there is no
 * value. */
char *add_label(char *labels, const char *key, const char *value);

void exposition__write(const struct books *books, const uint64_t omissions[OMISSION_COUNT],
		       FILE *out);
