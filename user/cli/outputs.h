/*
 * Where a command's reports go: the -o, --format and --metric options that all commands share.
 * Files are checked before the work starts, written whole or not at all, and belong to the user who
 * ran sudo.
 */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"
#include "report/report.h"
#include "util/error.h"
#include "util/vec.h"

struct output_options {
	VEC(const char *) paths;
	const char *format;	      /* or NULL */
	struct report_options report; /* but for the colour */
};

struct outputs;

/* gctrace-COMM-PID, fit for a file's name. The caller frees it. */
char *output_stem(const char *comm, int pid);

/* Checks names and formats alone: a failure is wrong usage. */
int output_options__check(const struct output_options *options, struct error *error);

/*
 * Fails if a file cannot be written. With no path and a `default_stem`, the files are STEM.svg and
 * STEM.json.gz. The summary goes to `summary`, unless that is stdout and another format takes it.
 */
struct outputs *outputs__open(const struct output_options *options, const char *default_stem,
			      FILE *summary, struct error *error);
/* Rewrites the files and leaves streams alone: for use while tracing. Warns of a failure. */
void outputs__checkpoint(struct outputs *outputs, const struct profile *profile);
/*
 * Writes everything, shows the summary, and names the files. It says what fails and returns a
 * negative errno; with `rescue`, the recording is then saved elsewhere, and named.
 */
int outputs__finish(struct outputs *outputs, const struct profile *profile, bool rescue);
void outputs__free(struct outputs *outputs);

/* Whether a format other than the summary goes to standard output. */
bool outputs__take_stdout(const struct outputs *outputs);
/* Fails if the open file `fd` is a recording that an output would replace with less than one. */
int outputs__spare(const struct outputs *outputs, int fd, struct error *error);
