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
