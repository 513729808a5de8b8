/*
 * An allocator or a collected runtime, as a description: how to know it in a file, and where its
 * pauses and allocations can be seen. Each is a file in this folder and a row of the table in
 * runtime.c. Nothing outside this folder knows one by name.
 */
#pragma once

#include "gctrace/probes.h"
#include "stack/language.h"
#include "target/address_space.h"
#include "target/process.h"
#include "util/error.h"

struct heap_walker;

enum site_role {
	ALLOCATES,
	FREES, /* probed only for --live */
	PAUSE_BEGIN,
	PAUSE_END,
	PAUSE_CALL,    /* the pause is one call of this function */
	PAUSE_STOPPED, /* within a pause, once the other threads have stopped */
	OBSERVES,      /* for the reader alone; on whenever the pause sites are */
};

/* An argument, counted from 0. Left out, it is "none". */
#define ARG(n) ((n) + 1)
#define MAX_ARGS 6

#define USDT_PREFIX "usdt/"

struct probe_site {
	const char *symbol; /* a function, or usdt/PROVIDER/NAME */
	enum site_role role;
	unsigned int flags; /* SITE_ROUNDS_UP, SITE_MAY_REPEAT, SITE_TENTATIVE */

	/*
	 * A request is `size` bytes, times `count`. It is a free if `old_block` is set and that is
	 * 0.
	 */
	uint8_t size;
	uint8_t count;
	uint8_t old_block;
	uint8_t result; /* where the block is stored, if it is not returned */
	uint8_t weight; /* of code that samples for itself; `result` is then the block */

	/* With a point, the reader is called with these operands, and says what was allocated. */
	uint8_t point;
	uint8_t operands[MAX_OPERANDS];
	uint8_t end_point; /* for the end of a PAUSE_CALL */

	/* For a site that was found by reading code. `symbol` then only names it in messages. */
	uint64_t address;
	bool in_body;			     /* not a function's entry, so it has no arguments */
	struct operand places[MAX_OPERANDS]; /* where its operands are instead */
	struct address_range function; /* that it is in, if no symbol or unwind table says so */

	/*
	 * Passed so often that it is worth probing its callers or last branches, if that is
	 * cheaper.
	 */
	bool is_frequent;
	/*
	 * Of a runtime that refills and has read_allocated(): it is passed once for each large
	 * block. Such sites are governed apart, since bursts would miss a rare block of any size.
	 */
	bool is_direct;
	uint8_t kind; /* of the pause: an index into the runtime's pause_kinds */
};

struct pause_kind {
	const char *name;
	bool is_other_stop;   /* not for garbage collection */
	bool on_every_thread; /* several threads pass its sites at once, and that is one pause */
};

/* Sites whose symbols start with `prefix`. The array ends with an empty site. */
struct site_group {
	const char *prefix;
	const struct probe_site *sites;
};

#define MAX_SITE_GROUPS 8
#define MAX_FOUND_SITES 32
#define OWN_FACT_WORDS (2 * READER_STATE_WORDS)

/* What a runtime has found out about itself in one file. */
struct runtime_facts {
	/* Absent symbols are skipped. A kind of pause needs a beginning and an end. */
	struct site_group groups[MAX_SITE_GROUPS];
	char version[32]; /* empty if it is not known */
	struct probe_site found_sites[MAX_FOUND_SITES];
	char problem[1000]; /* all that is missing for this file, in sentences that fit one note */
	const char *const *own_names; /* parts of those of its entry points that are not standard */
	bool is_wrapper;	      /* a sampler with no heap of its own */
	bool counts_bytes;	      /* it has a total to report, even with no allocation site */
	uint64_t own[OWN_FACT_WORDS]; /* the runtime's, for its hooks */
};

/* A runtime in one process. */
struct runtime_process {
	const struct process *process;
	const struct address_space *space;
	struct elf_file *file;
	uint64_t bias; /* what the process adds to the file's addresses */
	const struct runtime_facts *facts;

	/* The runtime's own. */
	void *state;
	uint64_t reader_state[READER_STATE_WORDS];
};

struct runtime {
	const char *name;
	struct pause_kind pause_kinds[MAX_PAUSE_KINDS];
	/* False if the file does not hold this runtime. `facts` starts out zeroed. */
	bool (*recognise)(struct elf_file *file, struct runtime_facts *facts);

	/* The rest is optional. */
	bool is_unported; /* to this architecture: it is recognised only to be refused */
	bool refills; /* its allocation sites are slow paths, each hit standing for many bytes */
	enum reader reader;
	/* What it allocates with no call of malloc, and so goes unseen: "objects of up to ...". */
	const char *unseen_by_malloc;
	/* One that the process was given, by which it copies its file's code as it starts; or NULL.
	 */
	const char *(*option_that_moves_code)(const struct runtime_process *process);
	/* Its own count of its collections, to check the probes against. */
	bool (*read_collections)(struct runtime_process *process, uint64_t *count);
	/* Before the probes are set; the program may not have started yet. */
	void (*open)(struct runtime_process *process);
	void (*close)(struct runtime_process *process);
	/* Its own count of all bytes ever allocated, where the reader does not report that. */
	bool (*read_allocated)(struct runtime_process *process, uint64_t *bytes);
	/* By how many bytes that count may be behind just now. */
	uint64_t (*read_lag)(struct runtime_process *process);
	bool collects_at_exit; /* and its reader reports that count then */
	/* For code that samples for itself: whether its samples are those of that allocator. */
	bool (*samples_for)(const struct runtime_process *sampler,
			    const struct runtime_process *allocator);
	/*
	 * Whether the first is only another copy of the second's code, and works on the same heap.
	 * If so, it takes over what it needs, and its allocation sites count as the second's.
	 */
	bool (*join)(struct runtime_process *copy, const struct runtime_process *original);
	/* Its hooks get the struct runtime_process for their context. */
	struct language language;
	const struct heap_walker *walker; /* for a census */

	/*
	 * In place of recognise(), for one that the user describes: these, in any file or in the
	 * one named.
	 */
	const struct probe_site *user_sites;
	const char *user_file;
};

/* Ends with NULL. Where two claim one function, the first has it. */
extern const struct runtime *const builtin_runtimes[];

void runtime_facts__add(struct runtime_facts *facts, const char *prefix,
			const struct probe_site *sites);
void runtime_facts__add_found(struct runtime_facts *facts, struct probe_site site);
/* Adds a sentence to `problem`, unless it is there already. */
PRINTF_LIKE(2, 3) void runtime_facts__lack(struct runtime_facts *facts, const char *format, ...);
/* Of a symbol of its file; 0 if there is none. */
uint64_t runtime_process__address(const struct runtime_process *process, const char *name);
/* Whether the sampler library, if it were preloaded, could stand in front of this allocator. */
bool could_be_wrapped(const struct runtime_process *allocator);
/* Whether the process seems to call that allocator by a name that the sampler does not wrap. */
bool goes_round_wrapper(const struct runtime_process *sampler,
			const struct runtime_process *allocator);
bool has_symbol(struct elf_file *file, const char *name);
/* Whether both are defined, as one function. */
bool is_alias(struct elf_file *file, const char *name, const char *other);
