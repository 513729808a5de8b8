/* What the files that make up an elf_file share, and nothing else needs. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "target/eh_frame.h"
#include "target/elf_budget.h"
#include "target/elf_file.h"
#include "target/symbol_index.h"
#include "util/hashmap.h"

enum elf_state {
	ELF_WAITING,
	ELF_INDEXED, /* or it has failed: `parts`, `summary` and `symbols` no longer change */
	ELF_SETTLED,
};

/* What its parser found. */
struct elf_summary {
	uint64_t cost;
	int symbols_error;
	bool has_part[ELF_PART_COUNT];
	bool has_dwarf;
	bool needs_root; /* to find its other files again */
};

struct elf_file {
	atomic_size_t references;
	uint64_t id;
	_Atomic enum elf_state state;
	atomic_int error;
	uint64_t settled_ns;
	struct origin origin;
	struct elf_budget *budget;
	uint64_t charged;

	/* The index. Outside the parser, there is only the main part, and only its headers. */
	struct elf_image *parts[ELF_PART_COUNT];
	struct elf_summary summary;
	struct symbol_index symbols;

	/* NULL where it is parsed in this process. */
	struct sandbox *sandbox;
	/* If it is read in the background: the thread that must not wait, and its own parser. */
	pthread_t loop;
	struct sandbox *loop_sandbox;

	pthread_mutex_t lock;	/* recursive; never held during a call to a sandbox */
	struct hashmap answers; /* to remembered questions */
	size_t recent_size;

	/* In the process that parses it. */
	struct symbol_table *tables[2]; /* .dynsym and then .symtab, of those that it has */
	size_t table_count;
	bool has_functions;
	address_ranges functions;

	struct {
		void *_Atomic data;
		void (*destroy)(void *data);
	} annexes[ELF_ANNEX_COUNT];
};

/* In elf_file.c. It takes over all that the origin holds, and is waiting. */
struct elf_file *elf_file__new(struct origin origin, struct elf_budget *budget);
void elf_file__move_to(struct elf_file *file, enum elf_state state);
/* Waits for that, unless this is the loop's thread. */
bool elf_file__is_indexed(const struct elf_file *file);
bool elf_file__is_on_loop(const struct elf_file *file);

/* In elf_parse.c. Reads the headers, and finds the other parts. */
int elf_file__parse(struct elf_file *file);
void elf_file__index_symbols(struct elf_file *file);

/* In elf_remote.c. */
void elf_file__use_sandbox(struct elf_file *file, bool has_loop);
/* Parses it or has it parsed, and makes it ELF_INDEXED. */
void elf_file__index(struct elf_file *file);
/* Takes over the second message. Nothing in either is trusted. */
int elf_file__take_index(struct elf_file *file, struct message *headers, struct message *symbols);
void elf_file__forget_answers(struct elf_file *file, bool all);
