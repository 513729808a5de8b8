#include "target/memory_limit.h"

#include <stdio.h>

#include "util/alloc.h"

/* Version 1 writes "no limit" as a number just under 2^63. */
#define UNLIMITED (1ULL << 62)

static const struct hierarchy {
	const char *controller; /* as it stands in /proc/PID/cgroup */
	const char *mount;
	const char *file;
} hierarchies[] = {
	{ "::", "/sys/fs/cgroup", "/memory.max" },
	{ ":memory:", "/sys/fs/cgroup/memory", "/memory.limit_in_bytes" },
};

static uint64_t read_limit(const struct hierarchy *hierarchy, const char *group)
{
	char *path = concat(hierarchy->mount, group, hierarchy->file, NULL);
	FILE *file = fopen(path, "re");
	uint64_t limit = 0;
	char text[32];

	if (file && fgets(text, sizeof(text), file))
		limit = strtoull(text, NULL, 10);
	if (file)
		fclose(file);
	free(path);
	return limit ?: UNLIMITED;
}

/* Cuts `group` down as it climbs. */
static uint64_t least_limit(const struct hierarchy *hierarchy, char *group)
{
	uint64_t least = UNLIMITED;

	/* It lies outside our cgroup namespace. */
	if (strstr(group, "/.."))
		return least;
	for (char *end = strchrnul(group, '\n'); end; end = strrchr(group, '/')) {
		uint64_t limit;

		*end = '\0';
		limit = read_limit(hierarchy, group);
		least = MIN(least, limit);
	}
	return least;
}

uint64_t process__memory_limit(const struct process *process)
{
	uint64_t least = UNLIMITED;
	char path[32], *line = NULL;
	size_t size = 0;
	FILE *groups;

	snprintf(path, sizeof(path), "/proc/%d/cgroup", process->tid);
	groups = fopen(path, "re");
	if (!groups)
		return 0;
	while (getline(&line, &size, groups) > 0) {
		char *rest = strchrnul(line, ':');

		for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
			size_t length = strlen(hierarchies[i].controller);
			uint64_t limit = strncmp(rest, hierarchies[i].controller, length)
						 ? UNLIMITED
						 : least_limit(&hierarchies[i], rest + length);

			least = MIN(least, limit);
		}
	}
	free(line);
	fclose(groups);
	return least < UNLIMITED ? least : 0;
}
