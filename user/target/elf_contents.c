#include "target/elf_contents.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "util/alloc.h"
#include "util/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define HUGE_SIZE (UINT64_C(1) << 40)

/* How a .zdebug section begins. */
struct __attribute__((packed)) gnu_header {
	char magic[4];
	uint64_t size; /* big-endian */
};

static bool read_header(struct elf_contents *contents, void *header, uint32_t size)
{
	contents->header_size = size;
	return contents->section->sh_size > size &&
	       elf_image__read(contents->image, contents->section->sh_offset, header, size);
}

bool elf_contents__of(struct elf_contents *contents, const struct elf_image *image,
		      const Elf64_Shdr *section)
{
	struct gnu_header gnu;
	Elf64_Chdr header;

	if (!elf_image__holds(image, section))
		return false;
	*contents = (struct elf_contents){ image, section, .size = section->sh_size };
	if (section->sh_flags & SHF_COMPRESSED) {
		if (!read_header(contents, &header, sizeof(header)) || !header.ch_type)
			return false;
		contents->size = header.ch_size;
		contents->compression = header.ch_type;
	} else if (text_starts_with(elf_image__section_name(image, section), ".zdebug_") &&
		   read_header(contents, &gnu, sizeof(gnu)) &&
		   !memcmp(gnu.magic, "ZLIB", sizeof(gnu.magic))) {
		contents->size = be64toh(gnu.size);
		contents->compression = ELFCOMPRESS_ZLIB;
	}
	contents->size = MIN(contents->size, HUGE_SIZE);
	return contents->size;
}

static bool is_called(const char *stored, const char *name)
{
	return text_starts_with(stored, ".zdebug_") ? !strcmp(stored + 2, name + 1)
						    : !strcmp(stored, name);
}

bool elf_contents__find(struct elf_contents *contents, const struct elf_image *image,
			const char *name)
{
	/* A .dwo file may have a .debug_info.dwo for each type, before the one for its code. */
	for (size_t i = image ? image->section_count : 0; i--;) {
		if (is_called(elf_image__section_name(image, &image->sections[i]), name))
			return elf_contents__of(contents, image, &image->sections[i]);
	}
	return false;
}

bool elf_image__has_contents(const struct elf_image *image, const char *name)
{
	struct elf_contents contents;

	return elf_contents__find(&contents, image, name);
}

static bool decompress(const struct elf_contents *contents, const uint8_t *stored, void *to)
{
	size_t packed_size = contents->section->sh_size - contents->header_size;
	const uint8_t *packed = stored + contents->header_size;
	uLongf size = contents->size;

	if (contents->compression == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, size, packed, packed_size) == size;
	return uncompress(to, &size, packed, packed_size) == Z_OK && size == contents->size;
}

int elf_contents__copy(const struct elf_contents *contents, void *to)
{
	const Elf64_Shdr *section = contents->section;
	uint8_t *stored;
	bool is_whole;

	if (!contents->compression)
		return elf_image__read(contents->image, section->sh_offset, to, contents->size)
			       ? 0
			       : -EINVAL;
	if (contents->compression != ELFCOMPRESS_ZLIB && contents->compression != ELFCOMPRESS_ZSTD)
		return -ENOTSUP;
	/* zstd's is the larger of the two bounds. */
	stored = elf_image__load(contents->image, section,
				 contents->header_size + ZSTD_compressBound(contents->size));
	is_whole = stored && decompress(contents, stored, to);
	free(stored);
	return is_whole ? 0 : -EINVAL;
}
