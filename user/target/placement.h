/*
 * Where a process runs: its cgroup, and the unit, container and pod that the cgroup's path
 * names.
 */
#pragma once

#include <stdbool.h>

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36
#define PLACEMENT_NAME_SIZE 256

/* Empty where there is none. */
struct placement {
	char cgroup[1024];
	char unit[PLACEMENT_NAME_SIZE]; /* the innermost service or scope */
	char container_id[CONTAINER_ID_LENGTH + 1];
	char pod_uid[POD_UID_LENGTH + 1];

	/* These stay the same from one deployment to the next. */
	char container[PLACEMENT_NAME_SIZE];
	char pod_namespace[PLACEMENT_NAME_SIZE];
};

void placement__read(struct placement *placement, int pid);
/* From a cgroup's path alone, so without the container's names. */
void placement__parse(struct placement *placement, const char *cgroup);
/* In container_names.c: fills those in from the files of the container's engine, if it has any. */
void placement__name_container(struct placement *placement);

/* The path as /proc shows it, for one that may be given as a directory under /sys/fs/cgroup. */
const char *cgroup_path_of(const char *path_or_directory);
