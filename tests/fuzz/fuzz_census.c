/* The heap walkers of OCaml, GHC and Julia, and the naming of their types, on damaged heaps. */
#include "scene.h"
#include "util/clock.h"
#include "walk/naming.h"

#define PARTS 32
/* A walk's own bound is its deadline, as in a real census. */
#define MAX_HOLD_NS (10 * NS_PER_S)

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
	return process__read(context, address, buffer, size);
}

static void assert_balanced(const struct census *census)
{
	uint64_t bytes = 0;

	vec_for_each(type, &census->types)
		bytes += type->bytes;
	assert(bytes == census->totals.bytes && bytes <= census->totals.heap_bytes);
}

static bool play(struct scene *scene, unsigned int part)
{
	const struct heap_walker *walker = scene->runtime->walker;
	struct heap_walk *walk =
		heap_walk__new((struct heap_memory){ .read = read_memory }, part % 2);
	struct profile *profile = profile__new();
	struct census *census = NULL;
	struct hold_point point = { 0 };
	struct error error;
	bool has_types;
	void *state;

	damage__spare_files(true);
	state = walker->prepare(&scene->instance, &point, &error);
	walk->arguments = scene->arguments;
	walk->deadline_ns = now_ns() + MAX_HOLD_NS;
	if (state)
		walker->walk(state, walk);
	if (state && walk->status == WALK_GOES_ON) {
		census = heap_walk__finish(walk, walker, state, profile);
		assert_balanced(census);
	}
	has_types = census && census->types.count;
	if (state)
		walker->release(state);
	vec_free(&point.locations);
	census__free(census);
	heap_walk__free(walk);
	profile__free(profile);
	return has_types;
}

FUZZ(input)
{
	scenes__fuzz("seeds/scenes/*.census", PARTS, input, play);
}
