/* UTF-8 from the fixed-width strings that interpreters keep. */
#pragma once

#include <iconv.h>
#include <stddef.h>

#define RECODER_MAX_WIDTH 4

/* All zeroes is a new one. */
struct recoder {
	iconv_t by_width[RECODER_MAX_WIDTH + 1];
};

struct encoded_text {
	const void *bytes;
	size_t size;
	unsigned int width; /* 1 for Latin-1, 2 for UTF-16, 4 for UTF-32; 0 for bytes as they are */
};

/*
 * Appends to the string in `out`. Returns how many bytes it took: it stops at a character that is
 * malformed or does not fit. A NUL becomes a question mark.
 */
size_t recoder__append(struct recoder *recoder, char *out, size_t size, struct encoded_text text);
void recoder__clear(struct recoder *recoder);
