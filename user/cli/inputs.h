/* Recordings named on the command line. */
#pragma once

#include "cli/outputs.h"

/* - is standard input. It fails if one of the outputs would overwrite the file with less. */
struct profile *read_input(const char *path, const struct outputs *outputs, struct error *error);
