#include "target/placement.h"

#include <stdio.h>
#include <string.h>

#include "target/cgroup.h"
#include "util/alloc.h"
#include "util/text.h"

#define HEX_DIGITS "0123456789abcdef"

/* The unified hierarchy, and then those of version 1 in which engines make their groups. */
static const char *const hierarchies[] = { "", "name=systemd", "memory" };

/* As in "docker-ID.scope", "cri-containerd-ID.scope" or a bare "ID". */
static void find_container(struct placement *placement, const char *name)
{
	const char *id = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;
	const char *rest = id + strspn(id, HEX_DIGITS);

	/* conmon watches a container from outside. */
	if (rest - id == CONTAINER_ID_LENGTH && (!*rest || !strcmp(rest, ".scope")) &&
	    !strstr(name, "conmon-"))
		memcpy(placement->container_id, id, CONTAINER_ID_LENGTH);
}

/* As in "podUID", or systemd's "kubepods-burstable-podUID.slice" with _ for each dash. */
static void find_pod(struct placement *placement, const char *name)
{
	for (const char *at = name; (at = strstr(at, "pod")); at++) {
		const char *uid = at + strlen("pod");
		size_t length = strspn(uid, HEX_DIGITS "-_");

		/* A static pod's is a bare hash. */
		if (length != POD_UID_LENGTH && length != POD_UID_LENGTH - 4)
			continue;
		snprintf(placement->pod_uid, sizeof(placement->pod_uid), "%.*s", (int)length, uid);
		for (char *c = placement->pod_uid; (c = strchr(c, '_'));)
			*c = '-';
	}
}

void placement__parse(struct placement *placement, const char *cgroup)
{
	char *copy = xstrdup(cgroup), *rest = copy;

	memset(placement, 0, sizeof(*placement));
	snprintf(placement->cgroup, sizeof(placement->cgroup), "%s", cgroup);
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (text_ends_with(name, ".service") || text_ends_with(name, ".scope"))
			snprintf(placement->unit, sizeof(placement->unit), "%s", name);
		find_container(placement, name);
		find_pod(placement, name);
	}
	free(copy);
}

void placement__read(struct placement *placement, int pid)
{
	char *path = cgroup__path(pid, hierarchies, ARRAY_SIZE(hierarchies));

	placement__parse(placement, path);
	if (placement->container_id[0])
		placement__name_container(placement);
	free(path);
}

const char *cgroup_path_of(const char *path_or_directory)
{
	static const char *const mounts[] = { CGROUP_ROOT "/unified", CGROUP_ROOT "/systemd",
					      CGROUP_ROOT "/memory", CGROUP_ROOT };

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		size_t length = strlen(mounts[i]);

		if (!strncmp(path_or_directory, mounts[i], length) &&
		    strchr("/", path_or_directory[length]))
			return path_or_directory + length;
	}
	return path_or_directory;
}
