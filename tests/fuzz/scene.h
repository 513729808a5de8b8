/* A scene, played back: its memory answers every read of a process, with the input's damage. */
#pragma once

#include "damage.h"
#include "runtime/runtime.h"
#include "scene_file.h"
#include "util/hashmap.h"

struct scene {
	const struct runtime *runtime;
	struct runtime_process instance; /* not opened */
	struct address_space space;
	struct hashmap pages;
	VEC(struct scene_sample *) samples;
	const uint64_t *arguments; /* of a census; or NULL */
	uint64_t reads[256];	   /* of each part when it is sound; 0 until that has been played */
};

/*
 * The input's first byte picks one of the scenes that match the pattern, its second one of `parts`,
 * and the rest is damage. `play` returns whether it got a result, as it must when there is none.
 */
void scenes__fuzz(const char *pattern, unsigned int parts, struct input input,
		  bool (*play)(struct scene *scene, unsigned int part));
