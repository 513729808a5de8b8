/*
 * A container's ID is new with each deployment, and its name is not. Engines keep the name in files
 * that are written before the container starts, so no socket has to be asked.
 */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "target/placement.h"
#include "util/alloc.h"

#define PODMAN_CONTAINERS "/var/lib/containers/storage/overlay-containers/containers.json"

/* The file is DIRECTORY/ID/FILE. */
static const struct engine {
	const char *directory;
	const char *file;
} engines[] = {
	{ "/run/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json" },
	{ "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json" },
	{ "/run/containers/storage/overlay-containers", "userdata/config.json" }, /* CRI-O */
	{ "/var/lib/docker/containers", "config.v2.json" },
};

/* Annotations or labels: containerd's, the kubelet's, and Compose's. */
static const struct {
	const char *container;
	const char *pod_namespace;
} keys[] = {
	{ "io.kubernetes.cri.container-name", "io.kubernetes.cri.sandbox-namespace" },
	{ "io.kubernetes.container.name", "io.kubernetes.pod.namespace" },
	{ "com.docker.compose.service", "com.docker.compose.project" },
};

static bool take(char name[PLACEMENT_NAME_SIZE], const json_t *value)
{
	const char *text = json_string_value(value) ?: "";

	/* Docker's own names start with a slash. */
	return snprintf(name, PLACEMENT_NAME_SIZE, "%s", text + (*text == '/')) > 0;
}

static bool ask_engine(struct placement *placement, const struct engine *engine)
{
	char *path =
		xasprintf("%s/%s/%s", engine->directory, placement->container_id, engine->file);
	json_t *root = json_load_file(path, JSON_DECODE_INT_AS_REAL, NULL);
	const json_t *labels =
		json_object_get(root, "annotations")
			?: json_object_get(json_object_get(root, "Config"), "Labels");
	bool found = false;

	for (size_t i = 0; !found && i < ARRAY_SIZE(keys); i++) {
		found = take(placement->container, json_object_get(labels, keys[i].container));
		if (found)
			take(placement->pod_namespace,
			     json_object_get(labels, keys[i].pod_namespace));
	}
	found = found || take(placement->container, json_object_get(root, "Name"));
	json_decref(root);
	free(path);
	return found;
}

static void ask_podman(struct placement *placement)
{
	json_t *all = json_load_file(PODMAN_CONTAINERS, JSON_DECODE_INT_AS_REAL, NULL);

	for (size_t i = 0; i < json_array_size(all); i++) {
		const json_t *one = json_array_get(all, i);

		if (!strcmp(json_string_value(json_object_get(one, "id")) ?: "",
			    placement->container_id))
			take(placement->container,
			     json_array_get(json_object_get(one, "names"), 0));
	}
	json_decref(all);
}

void placement__name_container(struct placement *placement)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		if (ask_engine(placement, &engines[i]))
			return;
	}
	ask_podman(placement);
}
