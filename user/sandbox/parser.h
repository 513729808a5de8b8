/* The inside of the sandbox. The last two also work outside, as tests and fuzzers need. */
#pragma once

#include "sandbox/job.h"

/* For all that a library builds of a file. A table that explodes gets no further. */
#define WORKING_MEMORY (UINT64_C(256) << 20)

/* In a new child of the broker, whose thread opens files for whoever asks on `broker_fd`. */
_Noreturn void parser_run(const struct job *job, int broker_fd);

/* As origin__open(). `path` gets where the file really is, or NULL; the caller frees it. */
int parser_open(const struct origin *origin, struct message *candidates, char **path);
/* For contents whose size is known: raises the limit on memory by so much. False if it cannot. */
bool parser_allow_memory(uint64_t bytes);
