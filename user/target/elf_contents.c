#include "target/elf_contents.h"

#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "sandbox/parser.h"
#include "util/alloc.h"
#include "util/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define HUGE_SIZE (UINT64_C(1) << 40)
/* Up to this, a copy costs less than a mapping. */
#define MAX_COPIED_SIZE (64 << 10)
/* Real sections shrink to between a third and a tenth. One that is far beyond that is a bomb. */
#define MAX_RATIO 32
#define MAX_SIZE_AT_ANY_RATIO (32 << 20)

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

/* zlib itself takes more than twice as long. */
static bool inflate_whole(const uint8_t *packed, size_t packed_size, void *to, size_t size)
{
	struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
	bool is_whole = state && libdeflate_zlib_decompress(state, packed, packed_size, to, size,
							    NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(state);
	return is_whole;
}

static bool decompress(const struct elf_contents *contents, const uint8_t *stored, void *to)
{
	size_t packed_size = contents->section->sh_size - contents->header_size;
	const uint8_t *packed = stored + contents->header_size;
	size_t size = contents->size;

	if (contents->compression == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, size, packed, packed_size) == size;
	return inflate_whole(packed, packed_size, to, size);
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

char *elf_contents_reserve(uint64_t size)
{
	char *room = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return room == MAP_FAILED ? NULL : room;
}

uint64_t elf_contents__room(const struct elf_contents *contents)
{
	uint64_t page = (uint64_t)getpagesize();

	return roundup(contents->size, page) + 2 * page;
}

/* On tmpfs, to read a hole through a mapping fills it, at the reader's expense. */
static bool is_worth_mapping(const struct elf_contents *contents)
{
	off_t start = (off_t)contents->section->sh_offset;

	return !contents->compression && contents->size > MAX_COPIED_SIZE &&
	       lseek(contents->image->fd, start, SEEK_HOLE) >= start + (off_t)contents->size;
}

int elf_contents__place(const struct elf_contents *contents, char *room, bool is_written,
			char **bytes)
{
	const Elf64_Shdr *section = contents->section;
	uint64_t slack = section->sh_offset % (uint64_t)getpagesize();
	bool is_mapped = is_worth_mapping(contents), takes_memory = is_written || !is_mapped;
	int protection = PROT_READ | (takes_memory ? PROT_WRITE : 0);

	if (contents->size > MAX(MAX_RATIO * section->sh_size, MAX_SIZE_AT_ANY_RATIO) ||
	    (takes_memory && !parser_allow_memory(contents->size)))
		return -E2BIG;
	if (is_mapped && mmap(room, slack + contents->size, protection, MAP_PRIVATE | MAP_FIXED,
			      contents->image->fd, (off_t)(section->sh_offset - slack)) == room) {
		*bytes = room + slack;
		return elf_image__is_intact(contents->image) ? 0 : -EINVAL;
	}
	if (mmap(room, contents->size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) != room)
		return -E2BIG;
	*bytes = room;
	return elf_contents__copy(contents, room);
}
