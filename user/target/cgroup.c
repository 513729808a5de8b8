#include "target/cgroup.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"
#include "util/text.h"

static bool lists(char *controllers, const char *controller)
{
	for (const char *name; (name = strsep(&controllers, ","));) {
		if (!strcmp(name, controller))
			return true;
	}
	return false;
}

/* Each line is ID:CONTROLLERS:PATH, and that of the unified hierarchy has no controllers. */
static void for_each_group(int pid,
			   void (*visit)(void *context, char *controllers, const char *path),
			   void *context)
{
	char *line = NULL;
	size_t size = 0;
	char name[32];
	FILE *file;

	snprintf(name, sizeof(name), "/proc/%d/cgroup", pid);
	file = fopen(name, "re");
	while (file && getline(&line, &size, file) > 0) {
		char *path = line, *controllers;

		line[strcspn(line, "\n")] = '\0';
		strsep(&path, ":");
		controllers = strsep(&path, ":");
		if (path)
			visit(context, controllers, path);
	}
	free(line);
	if (file)
		fclose(file);
}

struct search {
	const char *const *wanted;
	size_t count;
	char *found;
};

static void find_directory(void *context, char *controllers, const char *path)
{
	struct search *search = context;

	if (search->found || strstr(path, "/.."))
		return;
	if (!*controllers)
		search->found = xasprintf(CGROUP_ROOT "%s", path);
	else if (lists(controllers, *search->wanted))
		search->found = xasprintf(CGROUP_ROOT "/%s%s", *search->wanted, path);
}

char *cgroup__directory(int pid, const char *controller)
{
	struct search search = { &controller, 1, NULL };

	for_each_group(pid, find_directory, &search);
	return search.found;
}

/* Only hierarchies that are wanted more than the one found so far stay in the search. */
static void find_path(void *context, char *controllers, const char *path)
{
	struct search *search = context;

	for (size_t i = 0; i < search->count; i++) {
		if (strcmp(controllers, search->wanted[i]) != 0 || !strcmp(path, "/"))
			continue;
		free(search->found);
		search->found = xstrdup(path);
		search->count = i;
	}
}

char *cgroup__path(int pid, const char *const *hierarchies, size_t count)
{
	struct search search = { hierarchies, count, NULL };

	for_each_group(pid, find_path, &search);
	return search.found ?: xstrdup("/");
}

bool cgroup__ascend(char *directory)
{
	if (strlen(directory) <= strlen(CGROUP_ROOT))
		return false;
	*strrchr(directory, '/') = '\0';
	return true;
}

double cgroup__number(const char *directory, const char *file, const char *label)
{
	char *path = xasprintf("%s/%s", directory, file);
	FILE *stream = fopen(path, "re");
	double number = NAN;
	char line[128];

	while (stream && isnan(number) && fgets(line, sizeof(line), stream)) {
		char *start = line + strlen(label), *end;

		if (!text_starts_with(line, label))
			continue;
		number = strtod(start, &end);
		number = end > start ? number : NAN;
	}
	if (stream)
		fclose(stream);
	free(path);
	return number;
}

double cgroup__memory_limit(int pid)
{
	/* Version 1 writes "no limit" as a number just under 2^63. */
	const double unlimited = 0x1p62;
	char *directory = cgroup__directory(pid, "memory");
	double least = unlimited;

	for (bool more = directory; more; more = cgroup__ascend(directory)) {
		least = fmin(least, cgroup__number(directory, "memory.max", ""));
		least = fmin(least, cgroup__number(directory, "memory.limit_in_bytes", ""));
	}
	free(directory);
	return least < unlimited ? least : 0;
}
