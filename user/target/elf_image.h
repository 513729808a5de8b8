/*
 * One ELF file on disk: its headers, and bounded reads of the rest. Contents are read on demand and
 * belong to the caller, so that a file costs little memory for as long as it is merely open.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "sandbox/message.h"

#define BUILD_ID_MAX 64

struct elf_image {
	int fd;	     /* or -1 */
	char *bytes; /* of one that is in memory; with neither, it has only its headers */
	char *path;  /* where it really is; or NULL */
	uint64_t size;
	struct timespec modified;
	dev_t device;
	ino_t inode;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
	size_t segment_count;
	Elf64_Shdr *sections; /* derived from the segments, if the file has none that can be used */
	size_t section_count;
	char *section_names;
	size_t section_names_size;
	char build_id[2 * BUILD_ID_MAX + 1]; /* in hex; empty if it has none */
};

/* Takes over `fd`. NULL unless it is a regular, 64-bit ELF file for this machine. */
struct elf_image *elf_image__open(int fd);
/* The same, and it takes over the bytes. */
struct elf_image *elf_image__of_bytes(void *bytes, size_t size);
void elf_image__close(struct elf_image *image);
/* Its headers, for another process. */
void elf_image__put(const struct elf_image *image, struct message *message);
struct elf_image *elf_image__take(struct message *message);

/* False once the file has been written to, as the headers no longer hold. */
bool elf_image__is_intact(const struct elf_image *image);
/* All or nothing, and nothing unless it is intact. */
bool elf_image__read(const struct elf_image *image, uint64_t offset, void *buffer, size_t size);

const Elf64_Phdr *elf_image__segment_of_type(const struct elf_image *image, uint32_t type);
const Elf64_Shdr *elf_image__section(const struct elf_image *image, const char *name);
const Elf64_Shdr *elf_image__section_of_type(const struct elf_image *image, uint32_t type);
const char *elf_image__section_name(const struct elf_image *image, const Elf64_Shdr *section);
/* Whether the section, which may be NULL, has bytes and they lie within the file. */
bool elf_image__holds(const struct elf_image *image, const Elf64_Shdr *section);
/* A copy of the section as it is stored, followed by a NUL. NULL if it is larger than `limit`. */
void *elf_image__load(const struct elf_image *image, const Elf64_Shdr *section, size_t limit);

/* A Bloom filter, the buckets and the chains follow it. */
struct gnu_hash_header {
	uint32_t buckets, first_symbol, bloom_words, bloom_shift;
};

struct elf_note {
	uint32_t type;
	const char *data;
	size_t size;
};

/* The next note by `owner` in a loaded section. `*position` starts at 0. */
bool elf_note__next(struct elf_note *note, const char *owner, const char *bytes, size_t size,
		    size_t *position);

/* False if the ID is empty or too long. */
bool build_id_format(char hex[2 * BUILD_ID_MAX + 1], const void *id, size_t size);
