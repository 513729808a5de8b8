#include "util/units.h"

#include <stdbool.h>
#include <time.h>

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/clock.h"

struct unit {
	const char *names; /* each between bars, in lower case */
	double factor;
};

struct quantity {
	const char *noun;
	const char *examples;
	long double limit;
	struct unit units[8];
};

static const struct quantity durations = {
	.noun = "time",
	.examples = "30, 30s, 500ms, 100us, 1.5m or 2h",
	.limit = 0x1p62L,
	.units = { { "||s|sec|", 1e9 },
		   { "|ns|", 1 },
		   { "|us|\u00b5s|\u03bcs|", 1e3 },
		   { "|ms|", 1e6 },
		   { "|m|min|", 60e9 },
		   { "|h|", 3600e9 },
		   { "|d|", 86400e9 } },
};

static const struct quantity sizes = {
	.noun = "size",
	.examples = "4096, 512K or 1MiB",
	.limit = 0x1p62L,
	.units = { { "||b|", 1 },
		   { "|k|kb|kib|", 0x1p10 },
		   { "|m|mb|mib|", 0x1p20 },
		   { "|g|gb|gib|", 0x1p30 },
		   { "|t|tb|tib|", 0x1p40 } },
};

static const struct quantity percentages = {
	.noun = "percentage",
	.examples = "2, 2% or 0.5%",
	.limit = 1e6L,
	.units = { { "||%|", 1 } },
};

/* What the rest of the text multiplies by, or 0 if it is no unit. */
static double unit_factor(const struct quantity *quantity, const char *rest)
{
	char key[12] = "|";
	size_t length;

	rest += strspn(rest, " \t\r\n");
	length = strcspn(rest, "| \t\r\n");
	if (length > sizeof(key) - 3 || rest[length + strspn(rest + length, " \t\r\n")])
		return 0;
	for (size_t i = 0; i < length; i++)
		key[i + 1] = (char)tolower((unsigned char)rest[i]);
	key[length + 1] = '|';
	for (const struct unit *unit = quantity->units; unit->names; unit++) {
		if (strstr(unit->names, key))
			return unit->factor;
	}
	return 0;
}

static int refuse(const struct quantity *quantity, const char *option, const char *text,
		  const char *problem, struct error *error)
{
	error__set(error, -EINVAL, "%s: '%.64s' is %s %s", option, text, problem, quantity->noun);
	return error__cure(error, -EINVAL, "give a %s such as %s", quantity->noun,
			   quantity->examples);
}

static int parse(const struct quantity *quantity, const char *option, const char *text,
		 long double *value, struct error *error)
{
	const char *number = text + strspn(text, " \t\r\n");
	/* strtold() alone would take signs, hex, exponents, "nan" and "inf". */
	size_t length = strspn(number, "0123456789.");
	double factor = unit_factor(quantity, number + length);
	char *end;

	*value = strtold(number, &end) * factor;
	if (*number == '-' && end != number)
		return refuse(quantity, option, text, "a negative", error);
	if (!length || end != number + length || !factor)
		return refuse(quantity, option, text, "not a", error);
	if (*value > quantity->limit)
		return refuse(quantity, option, text, "too large a", error);
	return 0;
}

static int parse_whole(const struct quantity *quantity, const char *option, const char *text,
		       uint64_t *whole, struct error *error)
{
	long double value;
	int err = parse(quantity, option, text, &value, error);

	if (err)
		return err;
	if (value > 0 && value < 0.5L)
		return refuse(quantity, option, text, "too small a", error);
	*whole = (uint64_t)roundl(value);
	return 0;
}

int parse_duration(const char *option, const char *text, uint64_t *ns, struct error *error)
{
	return parse_whole(&durations, option, text, ns, error);
}

int parse_size(const char *option, const char *text, uint64_t *bytes, struct error *error)
{
	return parse_whole(&sizes, option, text, bytes, error);
}

int parse_percent(const char *option, const char *text, double *share, struct error *error)
{
	long double value;
	int err = parse(&percentages, option, text, &value, error);

	if (!err)
		*share = (double)(value / 100);
	return err;
}

static bool parse_date_and_time(const char *text, uint64_t *unix_ns)
{
	struct tm date = { .tm_isdst = -1 }, zone = { 0 };
	char *rest = strptime(text, " %Y-%m-%d", &date);
	double fraction = 0;
	const char *after_zone;
	time_t seconds;

	rest = rest && (*rest == 'T' || *rest == ' ') ? strptime(rest + 1, "%H:%M", &date) : NULL;
	if (rest && *rest == ':')
		rest = strptime(rest + 1, "%S", &date);
	if (!rest)
		return false;
	if (*rest == '.')
		fraction = strtod(rest, &rest);
	after_zone = strptime(rest, "%z", &zone);
	seconds = after_zone ? timegm(&date) - zone.tm_gmtoff : mktime(&date);
	*unix_ns = (uint64_t)seconds * 1000000000 + (uint64_t)(fmin(fraction, 1) * 1e9);
	text = after_zone ?: rest;
	return seconds > 0 && seconds < INT64_C(1) << 32 && !text[strspn(text, " \t\r\n")];
}

int parse_moment(const char *option, const char *text, struct moment *moment, struct error *error)
{
	moment->kind = parse_date_and_time(text, &moment->ns) ? MOMENT_UNIX : MOMENT_OFFSET;
	if (moment->kind == MOMENT_UNIX || !parse_duration(option, text, &moment->ns, error))
		return 0;
	return error__cure(
		error, -EINVAL,
		"give a time into the trace, such as 30s or 5m, or a date and time, such as 2026-12-25T14:03:00Z");
}

struct figure format_figure(const char *format, ...)
{
	struct figure result;
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

double round_to_digits(double value, int digits)
{
	char text[32];

	snprintf(text, sizeof(text), "%.*e", digits - 1, value);
	return strtod(text, NULL);
}

struct figure format_duration(double ns)
{
	static const char *const units[] = { "ns", "µs", "ms", "s" };
	double seconds = round(ns / 1e9);
	double minutes = round(ns / 60e9);
	size_t unit = 0;

	if (!isfinite(ns))
		return format_figure("?");
	if (minutes >= 60)
		return format_figure(fmod(minutes, 60) ? "%.0f h %.0f min" : "%.0f h",
				     floor(minutes / 60), fmod(minutes, 60));
	if (seconds >= 120)
		return format_figure(fmod(seconds, 60) ? "%.0f min %.0f s" : "%.0f min",
				     floor(seconds / 60), fmod(seconds, 60));
	for (ns = round(ns); ns >= 999.5; unit++)
		ns /= 1000;
	return format_figure("%.3g %s", ns, units[unit]);
}

static struct figure size_to_digits(double bytes, int digits)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;

	if (!isfinite(bytes))
		return format_figure("?");
	for (bytes = round(bytes); bytes >= 1023.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	/* 1,017 bytes are not 1,020. */
	if (digits == 3 && bytes >= 1000)
		digits++;
	return format_figure("%g %s", round_to_digits(bytes, digits), units[unit]);
}

struct figure format_size(double bytes)
{
	return size_to_digits(bytes, 3);
}

struct figure format_rough_size(double bytes)
{
	return size_to_digits(bytes, 2);
}

struct figure format_count(uint64_t count)
{
	struct figure result = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *out = result.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return result;
}

struct figure format_plural(uint64_t count, const char *noun)
{
	return format_figure("%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

struct figure format_amount(double count)
{
	struct figure result;

	if (count >= 0 && count < 0x1p63)
		return format_count((uint64_t)round(count));
	snprintf(result.text, sizeof(result.text), "%.2g", count);
	return result;
}

struct figure format_percent(double share)
{
	double percent = share * 100;

	if (!isfinite(percent))
		return format_figure("?");
	if (percent > 0 && percent < 0.005)
		return format_figure("<0.01%%");
	if (percent < 0.095)
		return format_figure("%g%%", round(percent * 100) / 100);
	return format_figure("%g%%", percent < 100 ? round(percent * 10) / 10 : round(percent));
}

static double percent_rounded_by(double (*rounding)(double), double share)
{
	double percent = share * 100;
	double step = pow(10, fmin(fmax(floor(log10(percent)), -2), 0));

	/* 0.07 * 100 is a hair over 7, and must not round up to 8. */
	return rounding(round(percent / step * 1e9) / 1e9) * step;
}

struct figure format_percent_range(double low, double high)
{
	return format_figure("%g–%g%%", percent_rounded_by(floor, low),
			     percent_rounded_by(ceil, high));
}

struct figure format_timestamp(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_S);
	struct tm local;
	char date[24];
	long offset;

	tzset();
	if (!localtime_r(&seconds, &local) || !strftime(date, sizeof(date), "%FT%T", &local))
		return format_figure("?");
	offset = labs(local.tm_gmtoff) / 60;
	return format_figure("%s.%06" PRIu64 "%c%02ld:%02ld", date, unix_ns % NS_PER_S / NS_PER_US,
			     local.tm_gmtoff < 0 ? '-' : '+', offset / 60, offset % 60);
}
