/* Where a file came from, which decides what its parser may have opened for it. */
#pragma once

#include <sys/stat.h>

#include "sandbox/message.h"

struct origin {
	/* As O_PATH: to close any other kind may wait for the file system. -1 until it is found. */
	int handle;
	int root_fd;	   /* the target's root directory; or -1 */
	bool is_forbidden; /* to get through /proc, so that only its path is left */
	uid_t owner;
	dev_t device;
	ino_t inode;
	struct timespec modified; /* as it was first read; or 0 */
	char *path;		  /* as the kernel names it */
	char *root_path;	  /* the same for the root; or NULL */
};

enum opening {
	OPEN_FILE,    /* the file itself */
	OPEN_IN_ROOT, /* `name` is a path in the target's root, which the owner must be able to read
		       */
	OPEN_BY_ID,   /* `name` is a build ID, of our own /usr/lib/debug or debuginfod's caches */
};

/* A list of places to try is one message, since most files are in none of a dozen. */
void candidates__add(struct message *candidates, enum opening how, const char *name);

/*
 * These two use our privileges, and return a descriptor or -errno. The first takes candidates until
 * one opens. The second finds the handle by the path; unless it may wait, it fails with -EAGAIN
 * rather than ask the file system.
 */
int origin__open(const struct origin *origin, struct message *candidates);
int origin__find_handle(const struct origin *origin, bool may_wait);
/* Takes over an O_PATH descriptor, and returns it if that is the mapped file; else -errno. */
int origin__check_handle(const struct origin *origin, int handle);
