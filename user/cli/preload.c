#include "cli/preload.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gctrace/sampler_library.h"
#include "target/elf_file.h"
#include "util/alloc.h"

char *find_sampler_library(void)
{
	static const char *const places[] = { "/", "/../lib/gctrace/", "/../lib/" };
	char *directory = realpath("/proc/self/exe", NULL);
	char *found = NULL;

	if (!directory)
		return NULL;
	*strrchr(directory, '/') = '\0';
	for (size_t i = 0; !found && i < ARRAY_SIZE(places); i++) {
		char *path = concat(directory, places[i], SAMPLER_LIBRARY, NULL);

		found = realpath(path, NULL);
		free(path);
	}
	free(directory);
	return found;
}

/* As execvp() would find it. */
static int open_command(const char *command)
{
	char *directories = xstrdup(strchr(command, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = directories;
	const char *directory;
	int fd = -1;

	while (fd < 0 && (directory = strsep(&rest, ":"))) {
		char *path = concat(directory, *directory ? "/" : "", command, NULL);
		struct stat status;

		if (!access(path, X_OK) && !stat(path, &status) && S_ISREG(status.st_mode))
			fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		free(path);
	}
	free(directories);
	return fd;
}

static const char *obstacle_in_program(struct elf_file *file)
{
	if (!file)
		return "it is not a 64-bit program";
	if (!elf_file__has_section(file, ".interp"))
		return "it is a static program";
	if (!elf_file__section_mentions(file, ".interp", (const char *[]){ "ld-linux", NULL }))
		return "it uses another C library";
	/* Sanitizers insist on being loaded first. */
	if (elf_file__section_mentions(file, ".dynstr",
				       (const char *[]){ "san.so", "san_init", NULL }))
		return "it is built with a sanitizer";
	return NULL;
}

const char *obstacle_to_preload(const char *library, const char *command)
{
	const char *obstacle = NULL;
	char magic[SELFMAG] = "";
	struct stat status;
	int fd;

	if (!library)
		return SAMPLER_LIBRARY " is not installed beside gctrace";
	if (strpbrk(library, " :"))
		return "LD_PRELOAD cannot hold the path of " SAMPLER_LIBRARY
		       ", which has a space or a colon";
	fd = open_command(command);
	if (fd < 0)
		return NULL;
	if (!fstat(fd, &status) && status.st_mode & (S_ISUID | S_ISGID)) {
		obstacle = "it is a set-uid or set-gid program";
	} else if (read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG)) {
		struct elf_cache *cache = elf_cache__new();
		struct elf_file *file = elf_cache__open(cache, dup(fd), command, -1);

		obstacle = obstacle_in_program(file);
		elf_file__put(file);
		elf_cache__free(cache);
	}
	close(fd);
	return obstacle;
}

void preload_into_environment(const char *library, unsigned long long interval)
{
	const char *others = getenv("LD_PRELOAD");
	char *list;

	/* The dynamic linker would complain, in the command's own output. */
	if (access(library, R_OK))
		return;
	list = concat(library, others && *others ? ":" : "", others, NULL);
	setenv("LD_PRELOAD", list, 1);
	free(list);
	if (interval) {
		char text[24];

		snprintf(text, sizeof(text), "%llu", interval);
		setenv(SAMPLER_INTERVAL_VARIABLE, text, 1);
	}
}
