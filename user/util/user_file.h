/* Opens a file that a user has pointed to, with no more rights than that user has. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

/*
 * `path` cannot lead out of `root_fd`. `flags` is 0 or O_NOFOLLOW. Returns a descriptor, or:
 * -EINVAL if that is not a regular file, -EPERM if it is neither the user's nor root's, -EACCES if
 * it is root's and closed to the user, and -ENOENT for the rest.
 */
int user_file_open(int root_fd, const char *path, int flags, uid_t user, struct stat *status);
/* Where an open file really is, whatever links led to it. */
bool path_of_descriptor(int fd, char path[PATH_MAX]);
/* A file's identity, mode, links, owner and change time. Its file system is not asked. */
bool stat_cached(int fd, const char *path, struct stat *status);
