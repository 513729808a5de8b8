#include "util/recoder.h"

#include <stdint.h>
#include <string.h>

#include "util/alloc.h"

static const char *const encodings[RECODER_MAX_WIDTH + 1] = {
	[1] = "ISO-8859-1",
	[2] = "UTF-16LE",
	[4] = "UCS-4LE",
};

static iconv_t converter_for(struct recoder *recoder, unsigned int width)
{
	iconv_t opened;

	if (width > RECODER_MAX_WIDTH || !encodings[width])
		return NULL;
	if (!recoder->by_width[width]) {
		opened = iconv_open("UTF-8", encodings[width]);
		recoder->by_width[width] = (intptr_t)opened == -1 ? NULL : opened;
	}
	return recoder->by_width[width];
}

size_t recoder__append(struct recoder *recoder, char *out, size_t size, struct encoded_text text)
{
	iconv_t converter = converter_for(recoder, text.width);
	char *start = out + strlen(out), *end = start, *in = (char *)text.bytes;
	size_t room = size - 1 - (size_t)(start - out), left = text.size;

	if (converter) {
		iconv(converter, &in, &left, &end, &room);
	} else if (!text.width) {
		end = mempcpy(start, in, MIN(left, room));
		left -= (size_t)(end - start);
	}
	*end = '\0';
	while ((start += strlen(start)) < end)
		*start = '?';
	return text.size - left;
}

void recoder__clear(struct recoder *recoder)
{
	for (size_t i = 0; i < ARRAY_SIZE(recoder->by_width); i++) {
		if (recoder->by_width[i])
			iconv_close(recoder->by_width[i]);
	}
	*recoder = (struct recoder){ 0 };
}
