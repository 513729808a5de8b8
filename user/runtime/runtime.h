/*
 * An allocator, a collector or an interpreter, as a description: how to know it in a file, and
 * where its pauses and allocations can be seen. Each is a file or folder here, and a row of the
 * table in runtime.c. Nothing outside this folder knows one by name.
 *
 * What a runtime knows has one of three lifetimes, and a struct of the runtime's own for each:
 *
 *   a file     recognise() works out its facts once, for all processes. They are plain data
 *              with no pointers, since that hook runs in the sandbox.
 *   a process  open() makes the reader's state and the control loop's from those facts. The hooks
 *              of `language` run on another thread, so they open a state of their own.
 *   a sample   the reader notes its details in the kernel, for the hooks of `language`.
 */
#pragma once

#include "gctrace/probes.h"
#include "stack/language.h"
#include "target/address_space.h"
#include "target/process.h"
#include "util/error.h"
#include "util/vec.h"

struct heap_walker;

enum runtime_kind {
	/* Like malloc: each request passes a probe point. */
	RUNTIME_ALLOCATOR,
	/* It has pauses, and a heap whose slow paths are probed. A hit stands for many bytes. */
	RUNTIME_COLLECTOR,
	/* It has pauses but no heap to sample, and lends its frames to the allocator below it. */
	RUNTIME_INTERPRETER,
	/* Code in the target that takes the samples of an allocator. */
	RUNTIME_SAMPLER,
	/* The probe points of --pause and --alloc. */
	RUNTIME_USER_DEFINED,
	/* Not ported to this architecture: it is recognised only to be refused. */
	RUNTIME_UNPORTED,
};

enum probe_role {
	ALLOCATES,
	FREES, /* probed only for --live */
	PAUSE_BEGIN,
	PAUSE_END,
	PAUSE_CALL,    /* the pause is one call of this function */
	PAUSE_STOPPED, /* within a pause, once the other threads have stopped */
	OBSERVES,      /* for the reader alone; on whenever pauses are timed */
};

/* An argument, counted from 0. Left out, it is "none". */
#define ARG(n) ((n) + 1)
#define MAX_ARGS 6

#define USDT_PREFIX "usdt/"

struct probe_point {
	const char *symbol; /* a function, or usdt/PROVIDER/NAME */
	enum probe_role role;
	unsigned int flags; /* PROBE_ROUNDS_UP, PROBE_TENTATIVE */

	/* A request is `size` bytes, times `count`. With `old_block`, 0 bytes is a free. */
	uint8_t size;
	uint8_t count;
	uint8_t old_block;
	uint8_t result; /* where the block is stored, if it is not returned */
	uint8_t weight; /* of code that samples for itself; `result` is then the block */

	/* With an ID, the reader is called with these operands, and says what happened. */
	uint8_t id;
	uint8_t operands[MAX_OPERANDS];
	uint8_t end_id; /* for the end of a PAUSE_CALL */

	/* If it was found by reading code. `symbol` then only names it in messages. */
	uint64_t address;
	bool in_body;			     /* not a function's entry, so it has no arguments */
	struct operand places[MAX_OPERANDS]; /* where its operands are instead */
	struct address_range function; /* that it is in, if no symbol or unwind table says so */

	/* Passed so often that its callers or last branches are probed, if that is cheaper. */
	bool is_frequent;
	/*
	 * Of a collector that has read_allocated(): it is passed once for each large block. These
	 * are governed apart, since bursts would miss a rare block of any size.
	 */
	bool is_direct;
	uint8_t kind; /* of the pause: an index into the runtime's pause_kinds */

	const char *prefix; /* of the symbol; recognition__add() sets it */
};

struct pause_kind {
	const char *name;
	bool is_other_stop;   /* not for garbage collection */
	bool on_every_thread; /* several threads pass its probe points at once, and that is one
				 pause */
};

/* What the core needs to know of a runtime in one file. */
struct runtime_facts {
	char version[32];   /* empty if it is not known */
	char problem[1000]; /* all that is missing for this file, in sentences */
	bool counts_bytes;  /* it has a total to report, even if no allocation can be probed */
	bool is_wrapper;    /* it only passes requests on, and has no heap of its own */

	/* Of an allocator that is known only by its defining malloc. */
	bool exports_malloc;
	bool looks_up;	   /* it may pass requests on to a function that dlsym() has found */
	bool calls_itself; /* through the dynamic linker, and so through the sampler library */
};

/* What recognise() fills in. All of it starts out zeroed. */
struct recognition {
	struct runtime_facts facts;
	void *own_facts; /* of the runtime's `facts_size` */
	/* Absent symbols are skipped. A kind of pause needs a beginning and an end. */
	VEC(struct probe_point) points;
};

/* A runtime in one process. */
struct runtime_process {
	const struct process *process;
	const struct address_space *space;
	struct elf_file *file;
	uint64_t bias; /* what the process adds to the file's addresses */
	const struct runtime_facts *facts;
	const void *own_facts;

	/* From runtime_process__open() on, and for the control loop alone. */
	void *reader_state; /* each channel starts with a copy of it */
	void *state;	    /* of the runtime's `state_size` */
};

struct runtime {
	const char *name;
	enum runtime_kind kind;
	struct pause_kind pause_kinds[MAX_PAUSE_KINDS];

	/* A file. recognise() returns false if it does not hold this runtime. */
	bool (*recognise)(struct elf_file *file, struct recognition *found);
	size_t facts_size;

	/* A process. These hooks are optional, as is all that follows, and must not block. */
	size_t state_size;
	/* Fills in both states, which are zeroed. The program may not have started yet. */
	void (*open)(struct runtime_process *process);
	/* Its own count of all bytes ever allocated, where the reader does not report that. */
	bool (*read_allocated)(struct runtime_process *process, uint64_t *bytes);
	/* By how many bytes that count may be behind just now. */
	uint64_t (*read_lag)(struct runtime_process *process);
	bool collects_at_exit; /* and its reader reports that count then */
	/* Its own count of its collections, to check the probes against. */
	bool (*read_collections)(struct runtime_process *process, uint64_t *count);
	/* An option of the process's by which it copies its file's code as it starts; or NULL. */
	const char *(*option_that_moves_code)(const struct runtime_process *process);
	/*
	 * Whether the first is only another copy of the second's code, which works on the same
	 * heap. Its probe points then count as the second's.
	 */
	bool (*is_copy_of)(const struct runtime_process *copy,
			   const struct runtime_process *original);
	const struct heap_walker *walker; /* for a census */

	/* A sample. */
	const struct reader_image *reader; /* of bpf/runtime/NAME.bpf.c */
	/* How its programs' names mostly begin. A hint, by which the reader is loaded sooner. */
	const char *program_name;
	struct language language;

	/* Of an allocator: parts of the names of those entry points that are not standard. */
	const char *const *own_names;
	/* Of an interpreter: what it allocates without malloc, as in "objects of up to ...". */
	const char *unseen_by_malloc;
	/* Of a sampler: whether its samples are those of that allocator. */
	bool (*samples_for)(const struct runtime_process *sampler,
			    const struct runtime_process *allocator);
	/* Of a user-defined one, in place of recognise(): these, in any file or the one named. */
	const struct probe_point *user_points;
	const char *user_file;
};

/* Ends with NULL. Where two claim one function, the first has it. */
extern const struct runtime *const builtin_runtimes[];

/* The array ends with an empty probe point, and `prefix` goes before each symbol. */
void recognition__add(struct recognition *found, const char *prefix,
		      const struct probe_point *points);
/* One that was found by reading code. Does nothing if its address is 0. */
void recognition__add_at(struct recognition *found, uint64_t address, struct probe_point point);
/* Adds a sentence to `problem`, unless it is there already. */
PRINTF_LIKE(2, 3) void runtime_facts__lack(struct runtime_facts *facts, const char *format, ...);

void runtime_process__open(struct runtime_process *process, const struct runtime *runtime);
void runtime_process__close(struct runtime_process *process);
/* Of a symbol of its file; 0 if there is none. */
uint64_t runtime_process__address(const struct runtime_process *process, const char *name);
/* Turns an address of its file into one of the process. 0 stays 0. */
void runtime_process__relocate(const struct runtime_process *process, __u64 *address);

/* Whether the sampler library, if it were preloaded, could stand in front of this allocator. */
bool could_be_wrapped(const struct runtime_process *allocator);
/* Whether the process seems to call that allocator by a name that the sampler does not wrap. */
bool goes_round_wrapper(const struct runtime_process *sampler,
			const struct runtime_process *allocator);

/* `prefixes` ends with NULL. */
bool starts_with_any(const char *text, const char *const *prefixes);
#define STARTS_WITH_ANY(text, ...) starts_with_any(text, (const char *const[]){ __VA_ARGS__, NULL })
/* 0 if it cannot be read. */
uint64_t word_at(const struct process *process, uint64_t address);

bool has_symbol(struct elf_file *file, const char *name);
/* PROVIDER:NAME */
bool has_usdt(struct elf_file *file, const char *probe);
/* 0 unless that symbol is a function. */
uint64_t function_named(struct elf_file *file, const char *name);
/* Its first value. False if there is no such symbol. What the file does not store reads as 0. */
bool read_variable(struct elf_file *file, const char *name, void *value, size_t size);
/* All 0 if there is no such symbol. */
struct memory_range symbol_range(struct elf_file *file, const char *name);
