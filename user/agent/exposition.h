/* The agent's metrics, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "agent/counters.h"
#include "trace/omission.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends KEY="VALUE", if there is a value, to a list that it takes over and that may be NULL. */
char *add_label(char *labels, const char *key, const char *value);

void exposition__write(const struct counters *counters, const uint64_t omissions[OMISSION_COUNT],
		       FILE *out);
