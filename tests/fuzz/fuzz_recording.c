/* A recording or a census: read, filtered, merged or compared, and written in every format. */
#include <ctype.h>

#include "digest/diff/comparison.h"
#include "fuzz.h"
#include "profile/censuses.h"
#include "profile/filter.h"
#include "profile/recording.h"
#include "report/annotate.h"
#include "report/report.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned int seed);

/* Nearly any change of bytes is a syntax error, so most mutations swap a number for an odd one. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned int seed)
{
	static const char *const values[] = { "0",     "1",	     "2",	   "-1",
					      "0.5",   "1e-300",     "4294967295", "9e18",
					      "-9e18", "2147483647", "1e30",	   "null" };
	const char *value = values[rand_r(&seed) % ARRAY_SIZE(values)];
	size_t start = rand_r(&seed) % (size + 1), length = strlen(value), end;

	while (start < size && !(start && isdigit(bytes[start]) && strchr(":,[", bytes[start - 1])))
		start++;
	for (end = start; end < size && !strchr(",]}", bytes[end]);)
		end++;
	if (start == size || size + length > room || rand_r(&seed) % 8 == 0)
		return LLVMFuzzerMutate(bytes, size, room);
	memmove(bytes + start + length, bytes + end, size - end);
	mempcpy(bytes + start, value, length);
	return size - (end - start) + length;
}

static struct profile *read_from(int fd)
{
	struct error error;

	lseek(fd, 0, SEEK_SET);
	return recording__read(fd, "input", &error);
}

static void write_all(const struct profile *profile, const struct report_options *options)
{
	static const char *const names[] = { "summary", "folded", "svg",  "trace",
					     "json",	"html",	  "pprof" };
	FILE *out = fopen("/dev/null", "w");
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct format *format = format__by_name(names[i], &error);

		if (format->can_compare || !options->comparison)
			format__write(format, profile, options, out);
	}
	fclose(out);
}

static void narrow(struct profile *profile, struct report_options *options)
{
	struct filter filter = { .since_ns = profile->start_ns + 1000000 };
	struct error error;

	stack_pattern__compile(&filter.focus, "--focus", "a", &error);
	stack_pattern__compile(&filter.ignore, "--ignore", "z", &error);
	profile__filter(profile, &filter, &error);
	filter__clear(&filter);
	options->annotate = "main";
	if (annotate__check(profile, options, &error))
		options->annotate = NULL;
}

/* What is done is chosen by the size, so that an input is a plain recording. */
FUZZ(input)
{
	struct report_options options = { .metric = input.size / 4 % (METRIC_PAUSE_TIME + 1) };
	struct comparison comparison = { .names = { "old", "new" } };
	int fd = input__as_file(input);
	struct profile *profile = read_from(fd), *twin = NULL;
	struct error error;

	if (profile && input.size % 4 == 1) {
		narrow(profile, &options);
	} else if (profile && input.size % 4 == 2) {
		twin = read_from(fd);
		profile__merge(profile, twin);
		profile__supersede_censuses(profile);
	} else if (profile && input.size % 4 == 3) {
		twin = read_from(fd);
		if (!comparison__init(&comparison, profile, twin, &error))
			options.comparison = &comparison;
		if (profile__is_census(profile))
			options.metric = METRIC_LIVE_BYTES;
	}
	if (profile)
		write_all(profile, &options);
	profile__free(twin);
	profile__free(profile);
	close(fd);
}
