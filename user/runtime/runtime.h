/*
 * An allocator or a collected runtime, as a description: how to know it in a file, and where its
 * pauses and allocations can be seen. Each is a file in this folder and a row of the table in
 * runtime.c. Nothing outside this folder knows one by name.
 */
#pragma once

#include "gctrace/probes.h"
#include "target/elf_file.h"

enum site_role {
	ALLOCATES,
	PAUSE_BEGIN,
	PAUSE_END,
	PAUSE_CALL, /* the pause is one call of this function */
};

/* An argument, counted from 0. Left out, it is "none". */
#define ARG(n) ((n) + 1)
#define MAX_ARGS 6

#define USDT_PREFIX "usdt/"

struct probe_site {
	const char *symbol; /* a function, or usdt/PROVIDER/NAME */
	enum site_role role;
	unsigned int flags; /* SITE_ROUNDS_UP, SITE_MAY_REPEAT */

	/* A request is `size` bytes, times `count`. It is a free if `resized` is set and that is 0.
	 */
	uint8_t size;
	uint8_t count;
	uint8_t resized;

	/* Passed so often that it is worth probing its callers or last branches, if that is
	 * cheaper. */
	bool is_frequent;
	uint8_t kind; /* of the pause: an index into the runtime's pause_kinds */
};

struct pause_kind {
	const char *name;
	bool on_every_thread; /* several threads pass its sites at once, and that is one pause */
};

/* Sites whose symbols start with `prefix`. The array ends with an empty site. */
struct site_group {
	const char *prefix;
	const struct probe_site *sites;
};

#define MAX_SITE_GROUPS 6
#define MAX_PAUSE_KINDS 8

/* What a runtime has found out about itself in one file. */
struct runtime_facts {
	/* Absent symbols are skipped. A kind of pause needs a beginning and an end. */
	struct site_group groups[MAX_SITE_GROUPS];
	char version[32]; /* empty if it is not known */
	struct side_stack side_stack;
};

struct runtime {
	const char *name;
	struct pause_kind pause_kinds[MAX_PAUSE_KINDS];
	/* False if the file does not hold this runtime. `facts` starts out zeroed. */
	bool (*recognise)(struct elf_file *file, struct runtime_facts *facts);

	/* In place of that, for one that the user describes: these, in any file or in the one
	 * named. */
	const struct probe_site *user_sites;
	const char *user_file;
};

/* Ends with NULL. Where two claim one function, the first has it. */
extern const struct runtime *const builtin_runtimes[];

void runtime_facts__add(struct runtime_facts *facts, const char *prefix,
			const struct probe_site *sites);
bool has_symbol(struct elf_file *file, const char *name);
/* Whether both are defined, as one function. */
bool is_alias(struct elf_file *file, const char *name, const char *other);
