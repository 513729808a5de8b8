#include "target/debug_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "sandbox/parser.h"
#include "target/elf_contents.h"
#include "util/alloc.h"
#include "util/error.h"
#include "util/text.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_LINK_SIZE (PATH_MAX + BUILD_ID_MAX)
#define MAX_SKIPPED_DIRECTORIES 8
/* A checksum takes reading the whole file. */
#define MAX_CHECKSUMMED_SIZE (UINT64_C(4) << 30)

/* How to tell the right file. */
struct wanted {
	bool (*matches)(const struct elf_image *image, struct wanted *wanted);
	const struct debug_origin *origin;
	const char *id; /* in hex; if either file has none, the checksum decides */
	bool has_checksum;
	uint32_t checksum;
	struct message candidates;
};

static bool has_checksum(const struct elf_image *image, struct wanted *wanted)
{
	size_t size = image->size;
	uint8_t block[32 << 10];
	uLong sum = 0;

	if (size > MAX_CHECKSUMMED_SIZE)
		return false;
	for (size_t at = 0; at < size; at += sizeof(block)) {
		size_t length = MIN(sizeof(block), size - at);

		if (!elf_image__read(image, at, block, length))
			return false;
		sum = crc32(sum, block, (uInt)length);
	}
	return sum == wanted->checksum;
}

static bool is_debug_file(const struct elf_image *image, struct wanted *wanted)
{
	const struct elf_image *own = wanted->origin->image;

	/* A debug file may have the program's own name, which then matches by build ID. */
	if (image->device == own->device && image->inode == own->inode)
		return false;
	if (!elf_image__section_of_type(image, SHT_SYMTAB) &&
	    !elf_image__has_contents(image, ".debug_info"))
		return false;
	if (wanted->id[0] && image->build_id[0])
		return !strcmp(image->build_id, wanted->id);
	return wanted->has_checksum && has_checksum(image, wanted);
}

struct shared_link {
	char path[MAX_LINK_SIZE + 1];
	char id[2 * BUILD_ID_MAX + 1];
};

/*
 * .gnu_debugaltlink holds a path and a build ID. DWARF 5's .debug_sup has a version and a flag
 * before the path, and the ID's size after it; the shared file has one too, with the same ID.
 */
static bool read_shared_link(const struct elf_image *image, struct shared_link *link)
{
	bool is_standard = elf_image__has_contents(image, ".debug_sup");
	size_t path_at = is_standard ? 3 : 0, id_at;
	char bytes[sizeof(link->path)] = "";
	struct elf_contents contents;

	if (!elf_contents__find(&contents, image,
				is_standard ? ".debug_sup" : ".gnu_debugaltlink") ||
	    contents.size > MAX_LINK_SIZE || elf_contents__copy(&contents, bytes))
		return false;
	id_at = path_at + (size_t)(stpcpy(link->path, bytes + path_at) - link->path) + 1 +
		is_standard;
	return id_at < contents.size &&
	       build_id_format(link->id, bytes + id_at, contents.size - id_at);
}

static bool is_shared_file(const struct elf_image *image, struct wanted *wanted)
{
	struct shared_link own;

	return !strcmp(image->build_id, wanted->id) ||
	       (read_shared_link(image, &own) && !own.path[0] && !strcmp(own.id, wanted->id));
}

static bool has_split_units(const struct elf_image *image, struct wanted *wanted)
{
	(void)wanted;
	return elf_image__has_contents(image, ".debug_info.dwo");
}

/* The first of the candidates that is the right one, or NULL. */
static struct elf_image *find(struct wanted *wanted)
{
	struct elf_image *found = NULL;
	char *path;
	int fd;

	while (!found &&
	       (fd = parser_open(wanted->origin->place, &wanted->candidates, &path)) >= 0) {
		found = elf_image__open(fd);
		if (found && wanted->matches(found, wanted)) {
			found->path = path;
		} else {
			elf_image__close(found);
			found = NULL;
			free(path);
		}
	}
	message__clear(&wanted->candidates);
	return found;
}

PRINTF_LIKE(2, 3) static void add_path(struct wanted *wanted, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (length >= 0 && (size_t)length < sizeof(path))
		candidates__add(&wanted->candidates, OPEN_IN_ROOT, path);
}

static void add_build_id(struct wanted *wanted)
{
	if (wanted->id[0])
		add_path(wanted, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", wanted->id,
			 wanted->id + 2);
}

/* Its directory within the root, with a final slash. /proc tells a chroot's paths from outside. */
static void find_directory(const char *root, const char *path, char directory[PATH_MAX])
{
	if (root && text_starts_with(path, root) && path[strlen(root)] == '/')
		path += strlen(root);
	snprintf(directory, PATH_MAX, "%.*s", (int)(lbasename(path) - path), path);
}

/* Beside the origin, and under the debug directory: /usr/lib/x may be packaged as /lib/x. */
static void add_name(struct wanted *wanted, const char *name, const char *suffix)
{
	const struct origin *place = wanted->origin->place;
	char directory[PATH_MAX];
	int skipped = 0;

	find_directory(place->root_path, place->path, directory);
	add_path(wanted, "%s%s%s", directory, name, suffix);
	add_path(wanted, "%s.debug/%s%s", directory, name, suffix);
	for (const char *rest = strchr(directory, '/');
	     rest && skipped++ <= MAX_SKIPPED_DIRECTORIES; rest = strchr(rest + 1, '/'))
		add_path(wanted, DEBUG_DIRECTORY "%s%s%s", rest, name, suffix);
}

/* The section holds a file name, padding to four bytes, and that file's CRC-32. */
static void add_debuglink(struct wanted *wanted)
{
	const Elf64_Shdr *section = elf_image__section(wanted->origin->image, ".gnu_debuglink");
	char *name = elf_image__load(wanted->origin->image, section, MAX_LINK_SIZE);
	size_t checksum_at;

	if (!name)
		return;
	checksum_at = roundup(strlen(name) + 1, 4);
	if (checksum_at + sizeof(wanted->checksum) <= section->sh_size && !strchr(name, '/')) {
		memcpy(&wanted->checksum, name + checksum_at, sizeof(wanted->checksum));
		wanted->has_checksum = true;
		add_name(wanted, name, "");
	}
	free(name);
}

struct elf_image *debug_file_find(const struct debug_origin *origin)
{
	struct wanted wanted = { is_debug_file, origin, .id = origin->image->build_id };

	add_build_id(&wanted);
	add_debuglink(&wanted);
	if (wanted.id[0]) {
		add_name(&wanted, lbasename(origin->place->path), ".debug");
		candidates__add(&wanted.candidates, OPEN_BY_ID, wanted.id);
	}
	return find(&wanted);
}

bool debug_file_shares(const struct elf_image *holder)
{
	return elf_image__has_contents(holder, ".gnu_debugaltlink") ||
	       elf_image__has_contents(holder, ".debug_sup");
}

struct elf_image *debug_file_find_shared(const struct debug_origin *origin,
					 const struct elf_image *holder)
{
	char directory[PATH_MAX] = "";
	struct shared_link link;
	struct wanted wanted = { is_shared_file, origin, .id = link.id };

	if (!read_shared_link(holder, &link))
		return NULL;
	/* A relative path starts where the holder really is, which a build ID's link hides. */
	if (link.path[0] != '/' && holder->path)
		find_directory(origin->place->root_path, holder->path, directory);
	add_path(&wanted, "%s%s", directory, link.path);
	add_build_id(&wanted);
	candidates__add(&wanted.candidates, OPEN_BY_ID, wanted.id);
	return find(&wanted);
}

struct elf_image *debug_file_find_package(const struct debug_origin *origin)
{
	struct wanted wanted = { has_split_units, .origin = origin };

	add_name(&wanted, lbasename(origin->place->path), ".dwp");
	add_name(&wanted, lbasename(origin->place->path), ".debug.dwp");
	return find(&wanted);
}

struct elf_image *debug_file_find_split(const struct debug_origin *origin, const char *directory,
					const char *name)
{
	struct wanted wanted = { has_split_units, .origin = origin };

	if (name[0] == '/')
		add_path(&wanted, "%s", name);
	else if (directory && directory[0] == '/')
		add_path(&wanted, "%s/%s", directory, name);
	else
		add_name(&wanted, name, "");
	add_name(&wanted, lbasename(name), "");
	return find(&wanted);
}
