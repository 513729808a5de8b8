/* Starting a command with the sampler library. */
#pragma once

/* Beside gctrace, or where `make install` puts it. NULL if it is not there; else the caller's. */
char *find_sampler_library(void);
/* NULL if the library can go into this command; else why not, as the end of a sentence. */
const char *obstacle_to_preload(const char *library, const char *command);
/* In the child, as the user that it will run as. `interval` may be 0. */
void preload_into_environment(const char *library, unsigned long long interval);
