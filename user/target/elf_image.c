#include "target/elf_image.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target/arch.h"
#include "target/derived_sections.h"
#include "util/alloc.h"

#define MAX_SEGMENTS 256
#define MAX_SECTIONS 4096
#define MAX_SECTION_NAMES_SIZE (256 << 10)
#define MAX_BUILD_ID_NOTE_SIZE 4096

/* libc's fstat() makes a call that takes a path too, which a parser may not. */
static bool stat_descriptor(int fd, struct stat *status)
{
	return !syscall(SYS_fstat, fd, status);
}

bool elf_image__is_intact(const struct elf_image *image)
{
	struct stat now;

	/* Not the change time, which deleting the file moves too. */
	return image->bytes || (stat_descriptor(image->fd, &now) &&
				!memcmp(&now.st_mtim, &image->modified, sizeof(now.st_mtim)));
}

bool elf_image__read(const struct elf_image *image, uint64_t offset, void *buffer, size_t size)
{
	if (offset > image->size || size > image->size - offset)
		return false;
	if (image->bytes)
		return memcpy(buffer, image->bytes + offset, size);
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(image->fd, (char *)buffer + done,
						       size - done, (off_t)(offset + done)));

		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return elf_image__is_intact(image);
}

bool elf_image__holds(const struct elf_image *image, const Elf64_Shdr *section)
{
	return section && section->sh_type != SHT_NOBITS && section->sh_size &&
	       section->sh_offset <= image->size &&
	       section->sh_size <= image->size - section->sh_offset;
}

void *elf_image__load(const struct elf_image *image, const Elf64_Shdr *section, size_t limit)
{
	char *bytes;

	if (!elf_image__holds(image, section) || section->sh_size > limit)
		return NULL;
	bytes = xmalloc(section->sh_size + 1);
	bytes[section->sh_size] = '\0';
	if (elf_image__read(image, section->sh_offset, bytes, section->sh_size))
		return bytes;
	free(bytes);
	return NULL;
}

const char *elf_image__section_name(const struct elf_image *image, const Elf64_Shdr *section)
{
	if (section->sh_name >= image->section_names_size)
		return "";
	return image->section_names + section->sh_name;
}

const Elf64_Shdr *elf_image__section(const struct elf_image *image, const char *name)
{
	for (size_t i = 0; i < image->section_count; i++) {
		if (!strcmp(elf_image__section_name(image, &image->sections[i]), name))
			return &image->sections[i];
	}
	return NULL;
}

const Elf64_Shdr *elf_image__section_of_type(const struct elf_image *image, uint32_t type)
{
	for (size_t i = 0; i < image->section_count; i++) {
		if (image->sections[i].sh_type == type)
			return &image->sections[i];
	}
	return NULL;
}

const Elf64_Phdr *elf_image__segment_of_type(const struct elf_image *image, uint32_t type)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		if (image->segments[i].p_type == type)
			return &image->segments[i];
	}
	return NULL;
}

bool elf_note__next(struct elf_note *note, const char *owner, const char *bytes, size_t size,
		    size_t *position)
{
	while (*position + sizeof(Elf64_Nhdr) <= size) {
		size_t name_at = *position + sizeof(Elf64_Nhdr);
		Elf64_Nhdr header;
		size_t data_at;

		memcpy(&header, bytes + *position, sizeof(header));
		data_at = name_at + roundup((size_t)header.n_namesz, 4);
		if (data_at + header.n_descsz > size)
			return false;
		*position = data_at + roundup((size_t)header.n_descsz, 4);
		if (header.n_namesz == strlen(owner) + 1 &&
		    !memcmp(bytes + name_at, owner, header.n_namesz)) {
			*note = (struct elf_note){ header.n_type, bytes + data_at,
						   header.n_descsz };
			return true;
		}
	}
	return false;
}

bool build_id_format(char hex[2 * BUILD_ID_MAX + 1], const void *id, size_t size)
{
	if (!size || size > BUILD_ID_MAX)
		return false;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
	return true;
}

static void read_build_id(struct elf_image *image)
{
	for (size_t i = 0; i < image->section_count && !image->build_id[0]; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		struct elf_note note;
		size_t position = 0;
		char *bytes;

		if (section->sh_type != SHT_NOTE)
			continue;
		bytes = elf_image__load(image, section, MAX_BUILD_ID_NOTE_SIZE);
		while (bytes && elf_note__next(&note, "GNU", bytes, section->sh_size, &position)) {
			if (note.type == NT_GNU_BUILD_ID)
				build_id_format(image->build_id, note.data, note.size);
		}
		free(bytes);
	}
}

static bool is_acceptable(const Elf64_Ehdr *header)
{
	return !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
	       header->e_machine == arch.elf_machine && header->e_phnum <= MAX_SEGMENTS;
}

/* NULL unless all of it is in the file. */
static void *read_table(const struct elf_image *image, uint64_t offset, size_t size)
{
	return elf_image__load(image, &(Elf64_Shdr){ .sh_offset = offset, .sh_size = size }, size);
}

static void read_segments(struct elf_image *image)
{
	const Elf64_Ehdr *header = &image->header;

	image->segments = read_table(image, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
	image->segment_count = image->segments ? header->e_phnum : 0;
}

static bool read_sections(struct elf_image *image)
{
	const Elf64_Ehdr *header = &image->header;
	Elf64_Shdr *sections;

	if (!header->e_shoff || header->e_shnum > MAX_SECTIONS ||
	    header->e_shstrndx >= header->e_shnum)
		return false;
	sections = read_table(image, header->e_shoff, header->e_shnum * sizeof(*sections));
	if (sections)
		image->section_names = elf_image__load(image, &sections[header->e_shstrndx],
						       MAX_SECTION_NAMES_SIZE);
	if (!image->section_names) {
		free(sections);
		return false;
	}
	image->sections = sections;
	image->section_count = header->e_shnum;
	image->section_names_size = sections[header->e_shstrndx].sh_size;
	return true;
}

/* Takes over the image. */
static struct elf_image *read_headers(struct elf_image *image)
{
	if (!elf_image__read(image, 0, &image->header, sizeof(image->header)) ||
	    !is_acceptable(&image->header)) {
		elf_image__close(image);
		return NULL;
	}
	read_segments(image);
	if (!read_sections(image))
		elf_image__derive_sections(image);
	read_build_id(image);
	return image;
}

struct elf_image *elf_image__open(int fd)
{
	struct elf_image *image = xcalloc(1, sizeof(*image));
	struct stat status;

	image->fd = fd;
	if (stat_descriptor(fd, &status) && S_ISREG(status.st_mode)) {
		image->size = (uint64_t)status.st_size;
		image->modified = status.st_mtim;
		image->device = status.st_dev;
		image->inode = status.st_ino;
	}
	return read_headers(image);
}

struct elf_image *elf_image__of_bytes(void *bytes, size_t size)
{
	struct elf_image *image = xmalloc(sizeof(*image));

	*image = (struct elf_image){ .fd = -1, .bytes = bytes, .size = size };
	return read_headers(image);
}

void elf_image__put(const struct elf_image *image, struct message *message)
{
	message__put_number(message, image->size);
	message__put(message, &image->modified, sizeof(image->modified));
	message__put(message, &image->header, sizeof(image->header));
	message__put(message, image->build_id, sizeof(image->build_id) - 1);
	message__put_array(message, image->segments, image->segment_count, sizeof(Elf64_Phdr));
	message__put_array(message, image->sections, image->section_count, sizeof(Elf64_Shdr));
	message__put_array(message, image->section_names, image->section_names_size, 1);
}

struct elf_image *elf_image__take(struct message *message)
{
	struct elf_image *image = xcalloc(1, sizeof(*image));

	image->fd = -1;
	image->size = MIN(message__take_number(message), INT64_MAX);
	message__take(message, &image->modified, sizeof(image->modified));
	message__take(message, &image->header, sizeof(image->header));
	message__take(message, image->build_id, sizeof(image->build_id) - 1);
	image->build_id[strspn(image->build_id, "0123456789abcdef")] = '\0';
	image->segments = message__take_array(message, &image->segment_count, MAX_SEGMENTS,
					      sizeof(Elf64_Phdr));
	image->sections = message__take_array(message, &image->section_count, MAX_SECTIONS,
					      sizeof(Elf64_Shdr));
	image->section_names =
		message__take_array(message, &image->section_names_size, MAX_SECTION_NAMES_SIZE, 1);
	if (!message->has_failed)
		return image;
	elf_image__close(image);
	return NULL;
}

void elf_image__close(struct elf_image *image)
{
	if (!image)
		return;
	if (image->fd >= 0)
		close(image->fd);
	free(image->bytes);
	free(image->path);
	free(image->segments);
	free(image->sections);
	free(image->section_names);
	free(image);
}
