/*
 * Each runtime's own stacks and types, from damaged memory and files: Go's function table, OCaml's
 * frame tables, GHC's stacks, Julia's compiled code, HotSpot's metadata, V8's objects.
 */
#include "scene.h"

#define PARTS 16

static uint32_t resolve(struct stack_resolver *resolver, struct profile *profile,
			struct scene *scene, void *names, const struct scene_sample *sound)
{
	struct scene_sample *sample = xmemdup(sound, sizeof(*sound), sizeof(*sound));
	struct snapshot *snapshot = &sample->snapshot;
	const uint8_t *bytes = (const uint8_t *)(sound + 1);
	struct named_stack *named;
	uint32_t stack;

	damage__apply(SAMPLE_SPACE, 0, sample->registers, sizeof(sample->registers));
	damage__apply(SAMPLE_SPACE, SCENE_PAGE, &sample->details, sizeof(sample->details));
	damage__apply(SAMPLE_SPACE, 2 * SCENE_PAGE, sample->notes.bytes, sample->notes.size);
	snapshot->registers = sample->registers;
	snapshot->details = &sample->details;
	snapshot->notes = snapshot->notes ? &sample->notes : NULL;
	snapshot->jit.process = NULL;
	snapshot->language = &scene->runtime->language;
	snapshot->context = names;
	for (size_t i = 0; i < ARRAY_SIZE(snapshot->memory); i++) {
		snapshot->memory[i].bytes = bytes;
		bytes += snapshot->memory[i].size;
	}
	named = stack_resolver__resolve(resolver, &scene->space, snapshot);
	stack = named_stack__add(named, profile);
	named_stack__free(named);
	free(sample);
	return stack;
}

/* The runtime's state is made from sound files: the target `plan` damages those reads. */
static bool play(struct scene *scene, unsigned int part)
{
	const struct runtime *runtime = scene->runtime;
	struct runtime_process instance = scene->instance;
	struct language_target target = { instance.process, instance.space, instance.file,
					  instance.bias, instance.own_facts };
	struct profile *profile = profile__new();
	struct stack_resolver *resolver = stack_resolver__new(profile);
	uint64_t allocated;
	bool has_frames;
	void *names;

	damage__spare_files(true);
	runtime_process__open(&instance, runtime);
	names = language__open(&runtime->language, &target);
	damage__spare_files(false);
	if (runtime->read_allocated)
		runtime->read_allocated(&instance, &allocated);
	for (size_t i = part % scene->samples.count; i < scene->samples.count; i += PARTS)
		assert(resolve(resolver, profile, scene, names, scene->samples.items[i]));
	language__close(&runtime->language, names);
	runtime_process__close(&instance);
	has_frames = profile->frames.count > 1;
	stack_resolver__free(resolver);
	profile__free(profile);
	return has_frames;
}

FUZZ(input)
{
	scenes__fuzz("seeds/scenes/*.stacks", PARTS, input, play);
}
