/*
 * An executable or library that a target maps. It is analysed once, however many processes map it,
 * and stays open, since its name may be gone by the time that it is needed. Its owner may be
 * hostile: it is read and never mapped, and nothing in it is trusted.
 *
 * An "address" is a virtual address as the file itself numbers it, before any load bias.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct debug_origin;
struct elf_file;
struct elf_cache;
struct elf_image;

struct elf_symbol {
	const char *name; /* as long as the file lives */
	uint64_t address;
	uint64_t size;
	bool is_function;
	bool is_thread_local; /* then the address is an offset into the TLS segment */
};

struct address_range {
	uint64_t start;
	uint64_t end;
};

struct elf_cache *elf_cache__new(void);
void elf_cache__free(struct elf_cache *cache);
/* Closes the files that nothing maps and that are gone or long unused. Returns how many. */
size_t elf_cache__sweep(struct elf_cache *cache, uint64_t now_ns);

/*
 * Takes over `fd`, and returns a new reference to the file behind it, known by device, inode and
 * change time; NULL unless it is a regular, 64-bit ELF file for this machine. `path` is the name
 * that the target knows it by, and `root_fd` (borrowed, or -1) is the target's root directory, in
 * which its separate debug file is looked for. A bounded number of files outlive their last
 * reference, for the next process that maps them. If the files of its owner have used up their
 * budget, it is NULL too, and errno is EDQUOT.
 */
struct elf_file *elf_cache__open(struct elf_cache *cache, int fd, const char *path, int root_fd);
/* A new reference to a file that is open already and has not changed since; or NULL. */
struct elf_file *elf_cache__find(struct elf_cache *cache, dev_t device, ino_t inode);
/* A new reference to the kernel's vDSO, which is the same in every 64-bit process; or NULL. */
struct elf_file *elf_cache__vdso(struct elf_cache *cache);

struct elf_file *elf_file__get(struct elf_file *file);
void elf_file__put(struct elf_file *file);

/* Whether both are one inode, perhaps as it was at different times. */
bool elf_file__same_inode(const struct elf_file *a, const struct elf_file *b);
int elf_file__fd(const struct elf_file *file);
const char *elf_file__path(const struct elf_file *file);
/* In hex, or NULL. */
const char *elf_file__build_id(const struct elf_file *file);

/* What other modules have worked out about a file, kept with it and freed with it. */
enum elf_annex {
	ELF_ANNEX_RUNTIMES,
	ELF_ANNEX_UNWIND,
	ELF_ANNEX_NAMES,
	ELF_ANNEX_COUNT,
};

void *elf_file__annex(const struct elf_file *file, enum elf_annex annex);
void elf_file__set_annex(struct elf_file *file, enum elf_annex annex, void *data,
			 void (*destroy)(void *data));

/* Counts memory against the budget of its owner, until it is freed. False if none is left. */
bool elf_file__afford(struct elf_file *file, uint64_t bytes);

/* The files that hold what is known of it. All but the first may be NULL. */
enum elf_part {
	ELF_PART_MAIN,
	ELF_PART_DEBUG,	       /* its separate debug file */
	ELF_PART_MINI_DEBUG,   /* its .gnu_debugdata, if nothing else has a .symtab */
	ELF_PART_SHARED_DEBUG, /* DWARF that dwz moved out of either */
	ELF_PART_COUNT,
};

const struct elf_image *elf_file__part(const struct elf_file *file, enum elf_part part);
/* The part that has its .debug_info, or NULL. */
const struct elf_image *elf_file__dwarf(const struct elf_file *file);
/* For finding its split DWARF. It is valid as long as the file. */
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
/* Whether the text is in the first MiB of a section that is loaded. */
bool elf_file__section_mentions(struct elf_file *file, const char *section, const char *text);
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
/* Returns how many bytes it read: fewer at the end of a segment. */
size_t elf_file__read(const struct elf_file *file, uint64_t address, void *buffer, size_t size);
/* Where an executable's thread-local symbol lies from the thread pointer. False for a library. */
bool elf_file__tls_offset(const struct elf_file *file, const struct elf_symbol *symbol,
			  int64_t *offset);
