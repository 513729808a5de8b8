/* The recording: a whole profile as JSON, gzipped or not. docs/format.md describes it. */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"
#include "util/error.h"

#define RECORDING_FORMAT "gctrace"
#define RECORDING_VERSION 1

/* Streams, so that it needs little memory. Returns 0 or a negative errno, and leaves `fd` open. */
int recording__write(const struct profile *profile, int fd, bool compress);

/* Trusts nothing in the file. `name` is for messages. NULL on failure; `fd` is left open. */
struct profile *recording__read(int fd, const char *name, struct error *error);
