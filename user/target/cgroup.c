#include "target/cgroup.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "util/alloc.h"

static bool lists(char *controllers, const char *controller)
{
	for (const char *name; (name = strsep(&controllers, ","));) {
		if (!strcmp(name, controller))
			return true;
	}
	return false;
}

/* Each line is ID:CONTROLLERS:PATH, and that of the unified hierarchy has no controllers. */
char *cgroup__directory(int pid, const char *controller)
{
	char *line = NULL, *directory = NULL;
	size_t size = 0;
	char name[32];
	FILE *file;

	snprintf(name, sizeof(name), "/proc/%d/cgroup", pid);
	file = fopen(name, "re");
	while (file && !directory && getline(&line, &size, file) > 0) {
		char *path = line, *controllers;

		line[strcspn(line, "\n")] = '\0';
		strsep(&path, ":");
		controllers = strsep(&path, ":");
		if (!path || strstr(path, "/.."))
			continue;
		if (!*controllers)
			directory = xasprintf(CGROUP_ROOT "%s", path);
		else if (lists(controllers, controller))
			directory = xasprintf(CGROUP_ROOT "/%s%s", controller, path);
	}
	free(line);
	if (file)
		fclose(file);
	return directory;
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

		if (strncmp(line, label, strlen(label)) != 0)
			continue;
		number = strtod(start, &end);
		number = end > start ? number : NAN;
	}
	if (stream)
		fclose(stream);
	free(path);
	return number;
}
