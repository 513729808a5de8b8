#include "target/debug_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "target/user_file.h"
#include "util/alloc.h"
#include "util/error.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_LINK_SIZE (PATH_MAX + BUILD_ID_MAX)
/* A checksum takes reading the whole file. */
#define MAX_CHECKSUMMED_SIZE (128 << 20)

/* How to tell the right file. */
struct wanted {
	const char *build_id; /* if it is empty, the checksum decides */
	uint32_t checksum;
	/*
	 * Anyone can forge a build ID, and the symbols say where probes go in every process that
	 * maps the file. So believe only those who could have changed the file itself.
	 */
	uid_t owner;
	uint64_t checksummed; /* bytes so far */
};

static bool has_checksum(const struct elf_image *image, struct wanted *wanted)
{
	size_t size = (size_t)image->status.st_size;
	uint8_t block[32 << 10];
	uLong sum = 0;

	if (size > MAX_CHECKSUMMED_SIZE)
		return false;
	wanted->checksummed += size;
	for (size_t at = 0; at < size; at += sizeof(block)) {
		size_t length = MIN(sizeof(block), size - at);

		if (!elf_image__read(image, at, block, length))
			return false;
		sum = crc32(sum, block, (uInt)length);
	}
	return sum == wanted->checksum;
}

static bool is_wanted(const struct elf_image *image, struct wanted *wanted)
{
	if (wanted->build_id[0])
		return !strcmp(image->build_id, wanted->build_id);
	return has_checksum(image, wanted);
}

PRINTF_LIKE(3, 4)
static struct elf_image *try_path(struct wanted *wanted, int root_fd, const char *format, ...)
{
	struct elf_image *image;
	char path[PATH_MAX];
	struct stat status;
	va_list args;
	int length, fd;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (root_fd == -1 || length < 0 || (size_t)length >= sizeof(path))
		return NULL;
	fd = user_file_open(root_fd, path, 0, wanted->owner, &status);
	image = fd < 0 ? NULL : elf_image__open(fd);
	if (image && is_wanted(image, wanted))
		return image;
	elf_image__close(image);
	return NULL;
}

static struct elf_image *try_build_id(struct wanted *wanted, int root_fd)
{
	if (!wanted->build_id[0])
		return NULL;
	return try_path(wanted, root_fd, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug",
			wanted->build_id, wanted->build_id + 2);
}

static struct elf_image *try_own_root(struct wanted *wanted)
{
	int root_fd = open("/", O_PATH | O_CLOEXEC);
	struct elf_image *found = try_build_id(wanted, root_fd);

	if (root_fd >= 0)
		close(root_fd);
	return found;
}

/* With its final slash. */
static int directory_length(const char *path)
{
	return (int)(lbasename(path) - path);
}

/* The section holds a file name, padding to four bytes, and that file's CRC-32. */
static struct elf_image *try_debuglink(const struct elf_image *image, struct wanted *wanted,
				       const char *path, int root_fd)
{
	static const struct {
		const char *prefix;
		const char *subdirectory;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_DIRECTORY, "" } };
	const Elf64_Shdr *section = elf_image__section(image, ".gnu_debuglink");
	char *name = elf_image__load(image, section, MAX_LINK_SIZE);
	struct elf_image *found = NULL;
	size_t checksum_at;

	if (!name)
		return NULL;
	checksum_at = roundup(strlen(name) + 1, 4);
	if (checksum_at + sizeof(wanted->checksum) > section->sh_size || strchr(name, '/'))
		goto out;
	memcpy(&wanted->checksum, name + checksum_at, sizeof(wanted->checksum));
	for (size_t i = 0; i < ARRAY_SIZE(places) && !found; i++) {
		found = try_path(wanted, root_fd, "%s%.*s%s%s", places[i].prefix,
				 directory_length(path), path, places[i].subdirectory, name);
		/* A debug file may have the program's own name, which then matches by build ID. */
		if (found && !elf_image__section_of_type(found, SHT_SYMTAB) &&
		    !elf_image__section(found, ".debug_info")) {
			elf_image__close(found);
			found = NULL;
		}
	}
out:
	free(name);
	return found;
}

struct elf_image *debug_file_find(const struct elf_image *image, const char *path, int root_fd,
				  uint64_t *checksummed)
{
	struct wanted wanted = { .build_id = image->build_id, .owner = image->status.st_uid };
	struct elf_image *found = try_build_id(&wanted, root_fd);

	found = found ?: try_debuglink(image, &wanted, path, root_fd);
	*checksummed = wanted.checksummed;
	return found ?: try_own_root(&wanted);
}

/* The section holds a path and that file's build ID. */
struct elf_image *debug_file_find_shared(const struct elf_image *image, const char *path,
					 int root_fd)
{
	const Elf64_Shdr *section = elf_image__section(image, ".gnu_debugaltlink");
	char *name = elf_image__load(image, section, MAX_LINK_SIZE);
	char build_id[2 * BUILD_ID_MAX + 1];
	struct wanted wanted = { .build_id = build_id, .owner = image->status.st_uid };
	struct elf_image *found = NULL;
	size_t id_at;

	if (!name)
		return NULL;
	id_at = strlen(name) + 1;
	if (id_at < section->sh_size &&
	    build_id_format(build_id, name + id_at, section->sh_size - id_at)) {
		int prefix = name[0] == '/' ? 0 : directory_length(path);

		found = try_path(&wanted, root_fd, "%.*s%s", prefix, path, name);
		found = found ?: try_build_id(&wanted, root_fd);
		found = found ?: try_own_root(&wanted);
	}
	free(name);
	return found;
}
