#include "runtime/jvm/generated_names.h"

#include <stdbool.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
/* Byte Buddy's random parts have 8 characters, and its hashes 7. */
#define MIN_RANDOM_LENGTH 7

/* A marker is followed by the part that varies, which ends at a "$", a "." or the name's end. */
static const struct pattern {
	const char *marker;
	const char *varying; /* its characters */
	bool starts_word;    /* the marker counts only at the start, or after a "." */
} patterns[] = {
	/* The JDK's own. */
	{ "$$Lambda$", DIGITS, false },
	{ "$Proxy", DIGITS, true },
	{ "jdk.proxy", DIGITS, true },
	{ "jdk.MHProxy", DIGITS, true },
	{ "reflect.GeneratedMethodAccessor", DIGITS, true },
	{ "reflect.GeneratedConstructorAccessor", DIGITS, true },
	{ "reflect.GeneratedSerializationConstructorAccessor", DIGITS, true },
	{ "jfr.internal.handlers.EventHandler", DIGITS "_-", true },

	/* CGLIB, also as Spring and Guice have it, and Javassist. */
	{ "CGLIB$$", HEX "_", false },
	{ "ByGuice$$", HEX "_", false },
	{ "_$$_jvst", HEX "_", false },
	{ "_$$_javassist", DIGITS "_", false },

	/* Byte Buddy, and the libraries that use it. */
	{ "$ByteBuddy$", ALPHANUMERIC, false },
	{ "$auxiliary$", ALPHANUMERIC, false },
	{ "$accessor$", ALPHANUMERIC, false },
	{ "$original$", ALPHANUMERIC, false },
	{ "$MockitoMock$", ALPHANUMERIC, false },
	{ "$HibernateProxy$", ALPHANUMERIC, false },
	{ "$HibernateBasicProxy$", ALPHANUMERIC, false },
	{ "$HibernateInstantiator$", ALPHANUMERIC, false },
	{ "$HibernateAccessOptimizer$", ALPHANUMERIC, false },
};

/* 0 if the text is more likely a word that a programmer chose. */
static size_t varying_length(const struct pattern *pattern, const char *text)
{
	size_t length = strspn(text, pattern->varying);
	bool may_be_word = !strcmp(pattern->varying, ALPHANUMERIC) && strspn(text, DIGITS) < length;

	if (!strchr("$.", text[length]) || (may_be_word && length < MIN_RANDOM_LENGTH))
		return 0;
	return length;
}

static void strip(char *name, const struct pattern *pattern)
{
	for (char *at = name; (at = strstr(at, pattern->marker)); at++) {
		char *end = at + strlen(pattern->marker);
		const char *rest = end + varying_length(pattern, end);

		if (rest == end || (pattern->starts_word && at > name && at[-1] != '.'))
			continue;
		while (end[-1] == '$')
			end--;
		memmove(end, rest, strlen(rest) + 1);
	}
}

/* CGLIB$save$3 calls the superclass's save(), and is numbered in the order of reflection. */
static void strip_method_number(char *name)
{
	char *last = strrchr(name, '$');

	if (text_starts_with(name, "CGLIB$") && last[1] && !last[1 + strspn(last + 1, DIGITS)])
		*last = '\0';
}

void jvm_stabilize_name(char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		strip(name, &patterns[i]);
	strip_method_number(name);
}
