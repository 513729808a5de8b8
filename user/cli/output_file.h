/*
 * Writing to a path, as root, in a directory that others may write to as well.
 *
 * The path is walked one name at a time, and a symbolic link or a FIFO counts only if it belongs to
 * root, to us or to the user who ran sudo. A file is made beside its place and renamed into it, so
 * it is whole or absent, and a hard link leads nowhere. Devices and pipes are written in place.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/error.h"

struct output_file {
	const char *path;
	int directory;
	char name[NAME_MAX + 1];
	bool exists;
	struct stat status; /* of what exists */
	bool is_stream;
	FILE *stream;
	char temporary[48]; /* its name until it is whole; empty while it has none */
};

/* Finds where the path leads, and changes nothing. Close the file even if this fails. */
int output_file__locate(struct output_file *file, const char *path, struct error *error);
/* Fails as writing would, without waiting for a FIFO's reader. */
int output_file__check(struct output_file *file, struct error *error);
/* Sets `stream`. */
int output_file__open(struct output_file *file, struct error *error);
/* Puts the file in its place. With `durable`, it is on the disk before it replaces another. */
int output_file__commit(struct output_file *file, bool durable, struct error *error);
/* Discards what was not committed. */
void output_file__close(struct output_file *file);

/* Fills in the message and the cure for a negative errno, and returns it. */
int output_failure(const char *path, int err, struct error *error);
