/* Times, sizes and counts, as people type them and as they like to read them. */
#pragma once

#include <stdint.h>

#include "util/error.h"

/* `option` names the flag in the message. They return 0 or -EINVAL. */
int parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error);
int parse_size(const char *option, const char *text, uint64_t *bytes, struct error *error);
int parse_percent(const char *option, const char *text, double *share, struct error *error);

struct moment {
	enum {
		MOMENT_NONE,
		MOMENT_OFFSET, /* from some start */
		MOMENT_UNIX,
	} kind;
	uint64_t ns;
};

/* A duration, or a date and time in RFC 3339; local time if it names no zone. */
int parse_moment(const char *option, const char *text, struct moment *moment, struct error *error);

/* Returned by value, for use in an argument list: printf("%s", format_size(n).text). */
struct figure {
	char text[48];
};

PRINTF_LIKE(1, 2) struct figure format_figure(const char *format, ...);
struct figure format_plural(uint64_t count, const char *noun); /* 1 sample, 2 samples */
struct figure format_duration(double ns);		       /* 310 µs, 1.31 s */
struct figure format_size(double bytes);		       /* 4.3 GiB */
struct figure format_count(uint64_t count);		       /* 2,210 */
struct figure format_amount(double count);  /* the same; or 2e+30, which only a file can claim */
struct figure format_percent(double share); /* 10.6% */
/* 22–84%, or 0.3–2%: rounded outwards, so that it holds all that it did. */
struct figure format_percent_range(double low, double high);
/* RFC 3339 in the local zone, to the microsecond. */
struct figure format_timestamp(uint64_t unix_ns);

/* For estimates, which deserve no more than two digits. */
struct figure format_rough_size(double bytes);
double round_to_digits(double value, int digits);
