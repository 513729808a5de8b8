/* What the fuzz targets share: taking an input apart, and presenting it as a file. */
#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/alloc.h"
#include "wrap.h"

struct input {
	const uint8_t *bytes;
	size_t size;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define FUZZ(input)                                                                                \
	static void try_input(struct input(input));                                                \
	int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)                              \
	{                                                                                          \
		try_input((struct input){ bytes, size });                                          \
		return 0;                                                                          \
	}                                                                                          \
	static void try_input(struct input(input))

/* Zeroes make up for what the input lacks. */
static inline void input__take(struct input *input, void *to, size_t size)
{
	size_t taken = MIN(size, input->size);

	memset(to, 0, size);
	memcpy(to, input->bytes, taken);
	input->bytes += taken;
	input->size -= taken;
}

static inline uint64_t input__number(struct input *input, size_t size)
{
	uint64_t number = 0;

	input__take(input, &number, size);
	return number;
}

/* Up to a NUL, in a block of just that size, so that a read past it shows. The caller frees it. */
static inline char *input__text(struct input *input)
{
	size_t length = strnlen((const char *)input->bytes, input->size);
	char *text = xmemdup(input->bytes, length, length + 1);

	input->bytes += length;
	input->size -= length;
	input__number(input, 1);
	return text;
}

static inline int input__as_file(struct input input)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	if (pwrite(fd, input.bytes, input.size, 0) != (ssize_t)input.size)
		abort();
	return fd;
}
