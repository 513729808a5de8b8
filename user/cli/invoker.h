/* The user who ran sudo: outputs are theirs, and a launched command runs as them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
	uid_t uid;
	gid_t gid;
};

/* False unless gctrace is root on behalf of someone else. */
bool invoker__find(struct invoker *invoker);
/* Gives up root for good, and takes that user's groups and home. Does nothing if there is none. */
int invoker__become(void);
