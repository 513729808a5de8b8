/* Loads a JSON file, gzipped or not, in bounded memory, and says in plain words why it cannot. */
#pragma once

#include <jansson.h>

#include "util/error.h"

#define NOT_A_RECORDING_CURE "give a .json or .json.gz file that gctrace saved"
#define DAMAGED_RECORDING_CURE "copy the file again from where it was saved, or trace again"

/* Every number comes as a real, since jq and JavaScript may have rewritten it as one. */
json_t *json_file__load(int fd, const char *name, struct error *error);
