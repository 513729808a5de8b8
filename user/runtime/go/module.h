/* The tables that Go's linker leaves in every program for its tracebacks. They survive strip. */
#pragma once

#include "target/elf_file.h"

struct go_table {
	uint64_t address;
	uint64_t size; /* in bytes */
};

/* From runtime.moduledata. Addresses are as the file numbers them. */
struct go_module {
	uint64_t address;
	struct go_table names;
	struct go_table units; /* for each compilation unit, its files */
	struct go_table files;
	struct go_table values;	   /* that depend on the place in a function */
	struct go_table functions; /* an index by address, and then their records */
	uint64_t function_count;
	uint64_t buckets; /* a coarse index into that index */
	uint64_t text;
	struct address_range code;
	uint64_t function_data; /* its place differs between versions; 0 if it is not known */
	bool is_before_1_20;
};

#define GO_FIRST_KNOWN_MINOR 18
#define GO_LAST_KNOWN_MINOR 26

/* "1.26.3". Returns the 26, or 0 with an empty text. */
int go_read_version(struct elf_file *file, char *version, size_t size);
bool go_module__find(struct go_module *module, struct elf_file *file);

static inline bool go_is_known(int minor)
{
	return minor >= GO_FIRST_KNOWN_MINOR && minor <= GO_LAST_KNOWN_MINOR;
}
