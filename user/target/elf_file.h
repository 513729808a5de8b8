/*
 * An executable or library that a target maps. It is analysed once, however many processes map it,
 * and we keep a handle on it, since its name may be gone by the time that it is needed.
 *
 * Its owner may be hostile, so it is read by a parser in a sandbox. That sends an index of its
 * headers and symbols, which never changes and which any thread reads in place. All else is asked
 * for, and takes a wait unless the answer is remembered. Within the parser, the same functions work
 * on the file directly.
 *
 * An "address" is a virtual address as the file itself numbers it, before any load bias.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "sandbox/sandbox.h"

struct debug_origin;
struct elf_file;
struct elf_cache;
struct elf_image;

struct elf_symbol {
	uint64_t address;
	uint64_t size;
	bool is_function;
	bool is_thread_local; /* then the address is an offset into the TLS segment */
};

struct address_range {
	uint64_t start;
	uint64_t end;
};

/* A cache belongs to one thread. Its files belong to all, and may outlive it. */
struct elf_cache *elf_cache__new(void);
/* For tests and fuzzers: it parses files in this process. */
struct elf_cache *elf_cache__new_unconfined(void);
void elf_cache__free(struct elf_cache *cache);

/* Runs once a file is indexed and before it is settled, and so on another thread. */
typedef void elf_preparer(void *context, struct elf_file *file);
/*
 * From now on, a new file is returned before it is read. To the calling thread, the loop, it looks
 * empty until it is indexed; other threads wait for that. Returns an eventfd for files that settle.
 */
int elf_cache__read_in_background(struct elf_cache *cache, elf_preparer *prepare, void *context);
/* Until every file has settled or stalled. */
void elf_cache__await(struct elf_cache *cache);
/* Closes the files that nothing maps and that are gone or long unused. Returns how many. */
size_t elf_cache__sweep(struct elf_cache *cache, uint64_t now_ns);

/*
 * Takes over `fd`, best an O_PATH one, and returns a new reference to the file behind it, known by
 * device, inode and change time. `path` is the name that the target knows it by, and `root_fd`
 * (borrowed, or -1) is the target's root directory, in which its separate debug file is looked for.
 * A bounded number of files outlive their last reference, for the next process that maps them. One
 * that is known to have failed is NULL, with its error in errno.
 */
struct elf_file *elf_cache__open(struct elf_cache *cache, int fd, const char *path, int root_fd);
/* The same, where to find its handle may take a wait. The origin is borrowed. */
struct elf_file *elf_cache__open_by_path(struct elf_cache *cache, const struct origin *origin);
/* The same, if it is known already and has not changed since. If not, errno is 0. */
struct elf_file *elf_cache__find(struct elf_cache *cache, dev_t device, ino_t inode);
/* A new reference to the kernel's vDSO, which is the same in every 64-bit process; or NULL. */
struct elf_file *elf_cache__vdso(struct elf_cache *cache);

struct elf_file *elf_file__get(struct elf_file *file);
void elf_file__put(struct elf_file *file);

bool elf_file__is_settled(const struct elf_file *file);
/* Whether its file system has not answered for a second, so that it is not worth waiting for. */
bool elf_file__has_stalled(const struct elf_file *file);
/*
 * Once it is settled, why it could not be read: -ENOEXEC unless it is a 64-bit ELF file for this
 * machine, -EDQUOT if its owner's files have used up their budget, or an error of sandbox__call().
 */
int elf_file__error(const struct elf_file *file);
/* Keeps the first error. */
void elf_file__fail(struct elf_file *file, int err);

/* Runs a function in its parser, with the file for its context, as sandbox__call() does. */
int elf_file__ask(struct elf_file *file, sandbox_function *function, const struct message *request,
		  struct message *answer, size_t limit);
/* The same, unless the answer is remembered. On an error, it is empty. */
void elf_file__recall(struct elf_file *file, sandbox_function *function,
		      const struct message *request, struct message *answer, size_t limit);
/* The same for plain values. False, with zeroes, if the function put none. */
bool elf_file__recall_value(struct elf_file *file, sandbox_function *function, const void *request,
			    size_t request_size, void *value, size_t size);

/* A number that no other file has had. Never 0. */
uint64_t elf_file__id(const struct elf_file *file);
/* Whether both are one inode, perhaps as it was at different times. */
bool elf_file__same_inode(const struct elf_file *a, const struct elf_file *b);
/* For naming it to the kernel. It cannot be read from. */
int elf_file__fd(const struct elf_file *file);
const char *elf_file__path(const struct elf_file *file);
/* In hex, or NULL. */
const char *elf_file__build_id(const struct elf_file *file);

/* What other modules have worked out about a file, kept with it and freed with it. */
enum elf_annex {
	ELF_ANNEX_RUNTIMES,
	ELF_ANNEX_UNWIND, /* these two in its parser */
	ELF_ANNEX_SOURCES,
	ELF_ANNEX_COUNT,
};

void *elf_file__annex(const struct elf_file *file, enum elf_annex annex);
void elf_file__set_annex(struct elf_file *file, enum elf_annex annex, void *data,
			 void (*destroy)(void *data));

/* The files that hold what is known of it. All but the first may be NULL. */
enum elf_part {
	ELF_PART_MAIN,
	ELF_PART_DEBUG,	       /* its separate debug file */
	ELF_PART_MINI_DEBUG,   /* its .gnu_debugdata, if nothing else has a .symtab */
	ELF_PART_SHARED_DEBUG, /* DWARF that dwz moved out of either */
	ELF_PART_COUNT,
};

bool elf_file__has_part(const struct elf_file *file, enum elf_part part);
bool elf_file__has_dwarf(const struct elf_file *file);
/* Outside its parser, there is only the first, with only its headers. */
const struct elf_image *elf_file__part(const struct elf_file *file, enum elf_part part);
/* In its parser: the part that has its .debug_info, or NULL. */
const struct elf_image *elf_file__dwarf(const struct elf_file *file);
/* In its parser, for finding its split DWARF. It is valid as long as the file. */
struct debug_origin elf_file__origin(const struct elf_file *file);

/*
 * A defined symbol, from .dynsym or from the .symtab of one of its parts. `name` has no
 * version suffix; a global definition of the default version is preferred. An IFUNC is never found,
 * since its address is that of its resolver.
 */
bool elf_file__symbol(struct elf_file *file, const char *name, struct elf_symbol *symbol);
/* The same, or 0. */
uint64_t elf_file__symbol_address(struct elf_file *file, const char *name);
/* The function that holds the address, by .eh_frame or else by a symbol's size. */
bool elf_file__function_range(struct elf_file *file, uint64_t address, struct address_range *range);
/* Whether one of the texts, which end with NULL, is in the first MiB of a section that is loaded.
 */
bool elf_file__section_mentions(struct elf_file *file, const char *section,
				const char *const *texts);
/* The most public name of the function that holds the address, cut to `size`. */
bool elf_file__function_name(struct elf_file *file, uint64_t address, char *name, size_t size);
/* The last function that starts at or before the address, and the next. Both names get `size`. */
bool elf_file__functions_around(struct elf_file *file, uint64_t address, char *before, char *after,
				size_t size);
/* Why a symbol table was left out: -E2BIG, -ENOTSUP or -EINVAL. 0 if none was. */
int elf_file__symbols_error(const struct elf_file *file);
bool elf_file__has_section(struct elf_file *file, const char *name);
/* The section that holds the address, or NULL. */
const char *elf_file__section_at(struct elf_file *file, uint64_t address);
bool elf_file__section_range(struct elf_file *file, const char *name, struct address_range *range);

/* Through the loadable segments. False if no bytes of the file lie there. */
bool elf_file__offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file__address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* Whether a segment of code has bytes both before the offset and at it. */
bool elf_file__splits_segment(const struct elf_file *file, uint64_t offset);
/* The offset of the first executable segment that starts in that part of the file. */
bool elf_file__code_within(const struct elf_file *file, uint64_t offset, uint64_t size,
			   uint64_t *start);
/* All or nothing. */
bool elf_file__read_at(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);
/* Returns how many bytes it read: fewer at the end of a segment. */
size_t elf_file__read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);
/* Where an executable's thread-local symbol lies from the thread pointer. False for a library. */
bool elf_file__tls_offset(const struct elf_file *file, const struct elf_symbol *symbol,
			  int64_t *offset);
