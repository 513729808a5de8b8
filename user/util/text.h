/* Turns bytes that a target chose into text that is safe to store and to print. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Copies `bytes` to `out` as valid UTF-8 with no control characters: each offending byte is spelled
 * \xNN. Text that does not fit ends in an ellipsis. Clean text that fits is unchanged. Returns out.
 */
char *text_clean(char *out, size_t size, const char *bytes);

/*
 * For clean text: its number of characters, and the number of bytes in the first `width` of
 * them.
 */
size_t text_width(const char *text);
size_t text_prefix(const char *text, size_t width);

bool text_starts_with(const char *text, const char *start);
bool text_ends_with(const char *text, const char *ending);
/* A CRC-32 that goes on from `so_far`, which is 0 at first. */
uint32_t text_checksum(uint32_t so_far, const char *text);
