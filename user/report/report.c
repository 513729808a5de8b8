#include "report/report.h"

#include <errno.h>
#include <strings.h>

#include "profile/censuses.h"
#include "profile/recording.h"

static int write_json(const struct profile *profile, const struct report_options *options,
		      FILE *out)
{
	(void)options;
	return recording__write(profile, fileno(out), false);
}

static int write_json_gz(const struct profile *profile, const struct report_options *options,
			 FILE *out)
{
	(void)options;
	return recording__write(profile, fileno(out), true);
}

static int write_text(const struct profile *profile, const struct report_options *options,
		      FILE *out)
{
	if (options->comparison && profile__is_census(profile))
		return census_table__write(profile, options, out);
	if (options->comparison)
		return diff_table__write(profile, options, out);
	return (options->annotate ? annotate__write : summary__write)(profile, options, out);
}

/* The first extension that fits wins. A row with no name is kept for a format that is to come. */
static const struct format formats[] = {
	{ "summary", ".txt", .can_compare = true, .write = write_text },
	{ "folded", ".folded", .can_compare = true, .is_bare = true, .write = folded__write },
	{ "svg", ".svg", .can_compare = true, .write = flame_graph__write },
	{ "trace", ".trace.json", .write = trace_events__write },
	{ .extension = ".trace.json.gz" },
	{ "json", ".json", .is_recording = true, .write = write_json },
	{ "json.gz", ".json.gz", .is_recording = true, .is_binary = true, .write = write_json_gz },
	{ "html", ".html", .write = html__write },
	{ "pprof", ".pb.gz", .is_binary = true, .write = pprof__write },
	{ "pb", ".pprof", .is_binary = true, .write = pprof__write },
};

const struct format *format__summary(void)
{
	return &formats[0];
}

static const char *list_formats(char *list, size_t size, bool extensions)
{
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats) && used < size; i++) {
		if (formats[i].name)
			used += (size_t)snprintf(list + used, size - used, "%s%s", used ? ", " : "",
						 extensions ? formats[i].extension
							    : formats[i].name);
	}
	return list;
}

const struct format *format__by_name(const char *name, struct error *error)
{
	const char *bare = name + (*name == '.');
	char list[128];

	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		if (format->name &&
		    (!strcasecmp(name, format->name) || !strcasecmp(bare, format->extension + 1)))
			return format;
	}
	error__set(error, -EINVAL, "--format: unknown format '%.64s'", name);
	error__cure(error, -EINVAL, "choose one of %s", list_formats(list, sizeof(list), false));
	return NULL;
}

static bool ends_with(const char *path, const char *extension)
{
	size_t length = strlen(path), wanted = strlen(extension);

	return length >= wanted && !strcasecmp(path + length - wanted, extension);
}

const struct format *format__by_path(const char *path, const struct format *fallback,
				     struct error *error)
{
	const struct format *format = NULL;
	char list[128];

	for (size_t i = 0; i < ARRAY_SIZE(formats) && !format; i++) {
		if (ends_with(path, formats[i].extension))
			format = &formats[i];
	}
	if (format ? format->name != NULL : fallback != NULL)
		return format ? format : fallback;
	error__set(error, -EINVAL, "cannot write %s: unknown format%s%s", path, format ? " " : "",
		   format ? format->extension : "");
	error__cure(error, -EINVAL, "end the name in one of %s%s",
		    list_formats(list, sizeof(list), true), format ? "" : ", or give --format");
	return NULL;
}

int format__write(const struct format *format, const struct profile *profile,
		  const struct report_options *options, FILE *out)
{
	struct report_options chosen = *options;
	int err;

	chosen.metric = metric__choose(options->metric, profile);
	/* What is buffered must not come after what a recording writes to the descriptor. */
	err = fflush(out) ? -errno : format->write(profile, &chosen, out);
	if (!err && (fflush(out) || ferror(out)))
		err = errno ? -errno : -EIO;
	return err;
}
