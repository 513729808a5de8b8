/* The USDT probes that a file declares in its .note.stapsdt section. */
#pragma once

#include <stdint.h>

#include "target/elf_file.h"
#include "util/vec.h"

#define USDT_MAX_ARGS 6

struct usdt_arg {
	enum {
		USDT_ARG_UNSUPPORTED,
		USDT_ARG_CONSTANT, /* value */
		USDT_ARG_REGISTER, /* reg */
		USDT_ARG_MEMORY,   /* at reg + value */
	} kind;
	uint8_t reg;  /* DWARF's number for it */
	uint8_t size; /* 1, 2, 4 or 8 bytes */
	int64_t value;
};

/* One place in the code; a probe in an inlined function has several. */
struct usdt_location {
	uint64_t address;
	uint64_t semaphore; /* its address, or 0 */
	unsigned int arg_count;
	struct usdt_arg args[USDT_MAX_ARGS];
};

typedef VEC(struct usdt_location) usdt_locations;

/* In its parser: appends the probe points of a probe named "PROVIDER:NAME". */
void usdt_find(struct elf_file *file, const char *probe, usdt_locations *locations);

/* The architecture's. It leaves the kind alone unless it understands the operand. */
void usdt_parse_operand(const char *text, struct usdt_arg *arg);
