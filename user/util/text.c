#include "util/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define ELLIPSIS "…"
#define ESCAPE_LENGTH 4

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static bool is_harmless(uint32_t code)
{
	static const struct {
		uint32_t first, last;
	} harmful[] = {
		{ 0x0000, 0x001f }, /* C0 controls */
		{ 0x007f, 0x009f }, /* DEL, C1 controls */
		{ 0x061c, 0x061c }, /* Arabic letter mark */
		{ 0x200e, 0x200f }, /* direction marks */
		{ 0x2028, 0x202e }, /* line separators, direction overrides */
		{ 0x2066, 0x2069 }, /* direction isolates */
		{ 0xd800, 0xdfff }, /* surrogates */
		{ 0xfffe, 0xffff }, /* not allowed in XML */
	};

	for (size_t i = 0; i < sizeof(harmful) / sizeof(*harmful) && code >= harmful[i].first;
	     i++) {
		if (code <= harmful[i].last)
			return false;
	}
	return code <= 0x10ffff;
}

/* The length of the character at `at`, or 0 if its first byte must be escaped. */
static size_t harmless_length(const char *at)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint32_t code = (unsigned char)*at;
	size_t length;

	if (code < 0x80)
		return is_harmless(code);
	if (code < 0xc0 || code >= 0xf8)
		return 0;
	length = code < 0xe0 ? 2 : code < 0xf0 ? 3 : 4;
	code &= 0x7fu >> length;
	for (size_t i = 1; i < length; i++) {
		if (!is_continuation(at[i]))
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code >= smallest[length] && is_harmless(code) ? length : 0;
}

char *text_clean(char *out, size_t size, const char *bytes)
{
	size_t used = 0;
	size_t cut = 0; /* the last boundary that leaves room for the ellipsis */

	if (!size)
		return out;
	/* Nearly every name is of these alone. */
	while (bytes[used] >= ' ' && bytes[used] <= '~')
		used++;
	if (!bytes[used] && used < size)
		return memcpy(out, bytes, used + 1);
	for (used = 0; *bytes;) {
		size_t length = harmless_length(bytes);

		if (used + (length ? length : ESCAPE_LENGTH) >= size) {
			snprintf(out + cut, size - cut, "%s",
				 size >= sizeof(ELLIPSIS) ? ELLIPSIS : "");
			return out;
		}
		if (length) {
			memcpy(out + used, bytes, length);
			used += length;
			bytes += length;
		} else {
			used += (size_t)sprintf(out + used, "\\x%02x", (unsigned char)*bytes++);
		}
		if (used + sizeof(ELLIPSIS) <= size)
			cut = used;
	}
	out[used] = '\0';
	return out;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += !is_continuation(*text);
	return width;
}

size_t text_prefix(const char *text, size_t width)
{
	size_t length = 0;

	for (; text[length]; length++) {
		if (!is_continuation(text[length]) && !width--)
			break;
	}
	return length;
}

bool text_starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

bool text_ends_with(const char *text, const char *ending)
{
	size_t length = strlen(text), wanted = strlen(ending);

	return length >= wanted && !strcmp(text + length - wanted, ending);
}

uint32_t text_checksum(uint32_t so_far, const char *text)
{
	return (uint32_t)crc32(so_far, (const Bytef *)text, (uInt)strlen(text));
}
