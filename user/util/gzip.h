/* Writing a descriptor through zlib. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>
#include <zlib.h>

/* Leaves `fd` open. The fastest level: while tracing, this time counts against the budget. */
static inline gzFile gzip_open(int fd, bool compress)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	gzFile file = copy < 0 ? NULL : gzdopen(copy, compress ? "w1" : "wT");

	if (!file && copy >= 0)
		close(copy);
	return file;
}

/* Returns 0, or a negative errno if any write failed. */
static inline int gzip_close(gzFile file)
{
	int state;

	gzerror(file, &state);
	return gzclose(file) == Z_OK && state == Z_OK ? 0 : errno ? -errno : -EIO;
}
