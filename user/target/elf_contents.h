/* The bytes of a section, whether it is stored plainly or compressed. */
#pragma once

#include "target/elf_image.h"

struct elf_contents {
	const struct elf_image *image;
	const Elf64_Shdr *section;
	uint64_t size;	      /* once inflated; small enough for sums not to overflow */
	uint32_t compression; /* ELFCOMPRESS_*, or 0 */
	uint32_t header_size; /* before the compressed bytes */
};

/* `section` may be NULL. False if it has no bytes in this file. */
bool elf_contents__of(struct elf_contents *contents, const struct elf_image *image,
		      const Elf64_Shdr *section);
/* The same by name, and `image` may be NULL. .debug_x is also found as .zdebug_x. */
bool elf_contents__find(struct elf_contents *contents, const struct elf_image *image,
			const char *name);
bool elf_image__has_contents(const struct elf_image *image, const char *name);
/* Writes `size` bytes. Returns 0, -ENOTSUP for an unknown compression, or -EINVAL. */
int elf_contents__copy(const struct elf_contents *contents, void *to);

/*
 * For contents that may be large. Those that are stored plainly are mapped, so that only the pages
 * that are used cost anything; a file that is cut short then kills the parser, and nothing more.
 */

/* Zeroed address space for `size` bytes, which munmap() gives back; or NULL. */
char *elf_contents_reserve(uint64_t size);
/* How much of that it needs: whole pages, of which the last ends any string. */
uint64_t elf_contents__room(const struct elf_contents *contents);
/* `room` starts a page. `bytes` gets where in it they are. Fails as the copy does, or with -E2BIG.
 */
int elf_contents__place(const struct elf_contents *contents, char *room, bool is_written,
			char **bytes);
