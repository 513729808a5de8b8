/*
 * What failed, why, and what to do about it. A function that can fail in a way that the user must
 * hear of takes a struct error, fills it in, and returns a negative errno.
 */
#pragma once

#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

struct error {
	char cause[768];
	char cure[384];
};

/* Both return `code`, so that they can end a function. Setting the cause clears the cure. */
PRINTF_LIKE(3, 4) int error__set(struct error *error, int code, const char *format, ...);
PRINTF_LIKE(3, 4) int error__cure(struct error *error, int code, const char *format, ...);
/* For a bad value of an option. Returns -EINVAL. */
int error__refuse(struct error *error, const char *option, const char *text, const char *cure);

void error__print(const struct error *error);

/* One line on standard error, after "gctrace: ". Control characters do not reach the terminal. */
PRINTF_LIKE(1, 2) void say(const char *format, ...);
