#include "cli/outputs.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio_ext.h>
#include <unistd.h>

#include "cli/output_file.h"
#include "digest/caveats.h"
#include "profile/censuses.h"
#include "util/clock.h"
#include "util/hashmap.h"
#include "util/text.h"

struct output {
	char *path;
	const struct format *format;
	FILE *standard; /* stdout or stderr, if that is what the path means */
	bool is_stream;
	bool warned;
	bool saved;
};

struct outputs {
	VEC(struct output) list;
	struct report_options report;
	FILE *summary; /* NULL if an output has taken its place */
};

static FILE *standard_stream(const char *path)
{
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/fd/1") ||
	    !strcmp(path, "/proc/self/fd/1"))
		return stdout;
	return !strcmp(path, "/dev/stderr") ? stderr : NULL;
}

static const struct format *format_of(const char *path, const char *name, struct error *error)
{
	const struct format *fallback = name ? format__by_name(name, error) : NULL;

	if (name && !fallback)
		return NULL;
	if (!fallback && (standard_stream(path) || !strcmp(path, "/dev/null")))
		fallback = format__summary();
	return format__by_path(path, fallback, error);
}

/* NULL is a format that was not found, and the error says so already. */
static int check_format(const struct output_options *options, const struct format *format,
			struct error *error)
{
	if (!format)
		return -EINVAL;
	if (!options->report.comparison || format->can_compare)
		return 0;
	error__set(error, -EINVAL, "a difference cannot be written as %s", format->name);
	return error__cure(error, -EINVAL, "use .txt, .svg or .folded");
}

int output_options__check(const struct output_options *options, struct error *error)
{
	bool stdout_taken = false;

	if (options->format &&
	    check_format(options, format__by_name(options->format, error), error))
		return -EINVAL;
	for (size_t i = 0; i < options->paths.count; i++) {
		const char *path = options->paths.items[i];

		if (!*path) {
			error__set(error, -EINVAL, "-o: the file name is empty");
			return error__cure(error, -EINVAL,
					   "give a name such as out.svg, or - for standard output");
		}
		if (check_format(options, format_of(path, options->format, error), error))
			return -EINVAL;
		if (stdout_taken && standard_stream(path) == stdout) {
			error__set(error, -EINVAL, "-o: standard output is named twice");
			return error__cure(error, -EINVAL, "send one of the outputs to a file");
		}
		stdout_taken |= standard_stream(path) == stdout;
	}
	return 0;
}

static int check_output(struct output *output, struct error *error)
{
	struct output_file file;
	int err;

	if (output->standard) {
		output->is_stream = true;
		if (!output->format->is_binary || !isatty(fileno(output->standard)))
			return 0;
		error__set(error, -EINVAL, "%s is binary, and not for a terminal",
			   output->format->name);
		return error__cure(error, -EINVAL, "redirect it, or name a file with -o");
	}
	err = output_file__locate(&file, output->path, error);
	if (!err)
		err = output_file__check(&file, error);
	output->is_stream = file.is_stream;
	output_file__close(&file);
	return err;
}

static int add_output(struct outputs *outputs, const char *stem, const char *ending,
		      const char *format, struct error *error)
{
	struct output *output;

	vec_push(&outputs->list, (struct output){ .path = concat(stem, ending, NULL) });
	output = vec_last(&outputs->list);
	output->standard = standard_stream(output->path);
	output->format = format_of(output->path, format, error);
	if (!output->format)
		return -EINVAL;
	if (output->standard &&
	    (output->standard == outputs->summary || output->format == format__summary()))
		outputs->summary = NULL;
	return check_output(output, error);
}

char *output_stem(const char *comm, int pid)
{
	char *stem = xasprintf("gctrace-%s-%d", comm, pid);

	for (char *c = stem; *c; c++) {
		if (!isalnum((unsigned char)*c) && !strchr("._+-", *c))
			*c = '_';
	}
	return stem;
}

struct outputs *outputs__open(const struct output_options *options, const char *default_stem,
			      FILE *summary, struct error *error)
{
	struct outputs *outputs = xcalloc(1, sizeof(*outputs));
	bool unnamed = !options->paths.count;
	int err = 0;

	outputs->report = options->report;
	outputs->summary = summary;
	for (size_t i = 0; i < options->paths.count && !err; i++)
		err = add_output(outputs, options->paths.items[i], "", options->format, error);
	/* A format with no file for it can only be meant for standard output. */
	if (unnamed && options->format)
		err = add_output(outputs, "-", "", options->format, error);
	if (!err && unnamed && default_stem)
		err = add_output(outputs, default_stem, ".svg", NULL, error)
			      ?: add_output(outputs, default_stem, ".json.gz", "json.gz", error);
	if (!err)
		return outputs;
	outputs__free(outputs);
	return NULL;
}

void outputs__free(struct outputs *outputs)
{
	if (!outputs)
		return;
	vec_for_each(output, &outputs->list)
		free(output->path);
	vec_free(&outputs->list);
	free(outputs);
}

bool outputs__take_stdout(const struct outputs *outputs)
{
	vec_for_each(output, &outputs->list) {
		if (output->standard == stdout && output->format != format__summary())
			return true;
	}
	return false;
}

int outputs__spare(const struct outputs *outputs, int fd, struct error *error)
{
	struct stat input, status;

	if (fstat(fd, &input) || !S_ISREG(input.st_mode))
		return 0;
	vec_for_each(output, &outputs->list) {
		if (output->format->is_recording || output->standard ||
		    stat(output->path, &status) || status.st_dev != input.st_dev ||
		    status.st_ino != input.st_ino)
			continue;
		error__set(error, -EEXIST,
			   "cannot write %s: it is also an input, and would be lost", output->path);
		return error__cure(error, -EEXIST, "choose another file with -o");
	}
	return 0;
}

static bool wants_color(FILE *stream)
{
	const char *no_color = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	return isatty(fileno(stream)) && !(no_color && *no_color) &&
	       !(terminal && !strcmp(terminal, "dumb"));
}

static int write_stream(const struct outputs *outputs, const struct format *format,
			const struct profile *profile, FILE *stream)
{
	struct report_options options = outputs->report;
	int err;

	options.color = wants_color(stream);
	err = format__write(format, profile, &options, stream);

	/* Or else exit() would try again, with the signals back on. */
	if (err)
		__fpurge(stream);
	return err;
}

static int write_output(const struct outputs *outputs, struct output *output,
			const struct profile *profile, bool final, struct error *error)
{
	struct output_file file;
	int err;

	if (output->standard) {
		err = write_stream(outputs, output->format, profile, output->standard);
		return err ? output_failure(output->standard == stdout ? "to standard output"
								       : "to standard error",
					    err, error)
			   : 0;
	}
	err = output_file__locate(&file, output->path, error) ?: output_file__open(&file, error);
	if (err)
		goto out;
	err = write_stream(outputs, output->format, profile, file.stream);
	if (err)
		output_failure(output->path, err, error);
	else
		err = output_file__commit(&file, final, error);
out:
	output->saved = !err && !file.is_stream;
	output_file__close(&file);
	return err;
}

/* A closed pipe and a limit on file size must fail the write, and not end the program. */
static void ignore_write_signals(struct sigaction before[2])
{
	struct sigaction ignore = { .sa_handler = SIG_IGN };

	sigaction(SIGPIPE, &ignore, &before[0]);
	sigaction(SIGXFSZ, &ignore, &before[1]);
}

static void restore_write_signals(const struct sigaction before[2])
{
	sigaction(SIGPIPE, &before[0], NULL);
	sigaction(SIGXFSZ, &before[1], NULL);
}

void outputs__checkpoint(struct outputs *outputs, const struct profile *profile)
{
	struct sigaction before[2];
	struct error error;

	ignore_write_signals(before);
	vec_for_each(output, &outputs->list) {
		bool failed =
			!output->is_stream && write_output(outputs, output, profile, false, &error);

		if (failed && !output->warned)
			say("%s; tracing goes on, and it will be tried again", error.cause);
		output->warned = failed;
	}
	restore_write_signals(before);
}

static void rescue_recording(const struct outputs *outputs, const struct profile *profile)
{
	const char *directories[] = { getenv("TMPDIR"), "/tmp", "/var/tmp", ".", "/dev/shm" };
	char path[PATH_MAX];
	struct error error;
	struct output output = { .path = path, .format = format__by_name("json.gz", &error) };

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		if (!directories[i] || !*directories[i])
			continue;
		snprintf(path, sizeof(path), "%.4000s/gctrace-rescued-%08" PRIx32 ".json.gz",
			 directories[i], (uint32_t)hash_u64(now_ns()));
		if (!write_output(outputs, &output, profile, true, &error)) {
			say("saved the recording as %s instead; `gctrace report` makes any output from it",
			    path);
			return;
		}
	}
	say("cannot save the recording anywhere else either: %s", error.cause);
}

static void name_saved(const struct outputs *outputs, FILE *stream)
{
	size_t count = 0, named = 0;
	char clean[PATH_MAX];

	vec_for_each(output, &outputs->list)
		count += output->saved;
	vec_for_each(output, &outputs->list) {
		if (!output->saved)
			continue;
		named++;
		fputs(named == 1 ? "Saved " : named == count ? " and " : ", ", stream);
		fputs(text_clean(clean, sizeof(clean), output->path), stream);
	}
	if (count)
		fputc('\n', stream);
	fflush(stream);
}

static int finish_output(const struct outputs *outputs, struct output *output,
			 const struct profile *profile, int err)
{
	struct error error;
	int failure = write_output(outputs, output, profile, true, &error);

	if (failure)
		error__print(&error);
	return err ? err : failure;
}

/* Unless the summary, which has them all, is on the same screen. */
static void say_caveats(const struct outputs *outputs, const struct profile *profile)
{
	sentences caveats = { 0 };
	bool is_needed = false;

	vec_for_each(output, &outputs->list)
		is_needed |= output->format->is_bare;
	if (!is_needed ||
	    (outputs->summary && (outputs->summary == stderr || isatty(fileno(outputs->summary)))))
		return;
	caveats__of_stacks(profile, metric__choose(outputs->report.metric, profile),
			   outputs->report.comparison, &caveats);
	if (outputs->report.comparison && !profile__is_census(profile))
		sentences__add(
			&caveats,
			"Folded stacks do not mark which changes are noise; the table and the SVG do.");
	vec_for_each(caveat, &caveats)
		say("%s", caveat->text);
	sentences__clear(&caveats);
}

int outputs__finish(struct outputs *outputs, const struct profile *profile, bool rescue)
{
	struct output summary = { .format = format__summary(), .standard = outputs->summary };
	struct sigaction before[2];
	bool recorded = false;
	int err = 0;

	ignore_write_signals(before);
	/* Files come first: a stream may block, and then the user will end us. */
	vec_for_each(output, &outputs->list) {
		if (!output->is_stream)
			err = finish_output(outputs, output, profile, err);
		recorded |= output->saved && output->format->is_recording;
	}
	vec_for_each(output, &outputs->list) {
		if (output->is_stream)
			err = finish_output(outputs, output, profile, err);
	}
	if (summary.standard)
		err = finish_output(outputs, &summary, profile, err);
	if (!err)
		say_caveats(outputs, profile);
	if (err && rescue && !recorded)
		rescue_recording(outputs, profile);
	name_saved(outputs,
		   summary.standard && !ferror(summary.standard) ? summary.standard : stderr);
	restore_write_signals(before);
	return err;
}
