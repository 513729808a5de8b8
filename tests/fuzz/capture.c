/* Linked with all of gctrace, this makes it write a scene to the file that $SCENE names. */
#include <stdio.h>

#include "census/hold.h"
#include "census/subject.h"
#include "scene_file.h"
#include "wrap.h"

#define MAX_SAMPLES 48

WRAP(process__read);
WRAP(stack_resolver__resolve);
WRAP(subject__open);
WRAP(hold_process);

static struct hashmap pages, stacks;
static bool was_held; /* what is read later must not replace the heap of that moment */

static void put(struct record record, const void *bytes)
{
	static FILE *file;

	file = file ?: fopen(getenv("SCENE") ?: "scene", "we");
	if (!file || !fwrite(&record, sizeof(record), 1, file) ||
	    (record.size && !fwrite(bytes, record.size, 1, file)))
		abort();
}

static void put_runtime(const struct runtime *runtime, const struct address_space *space)
{
	put((struct record){ RECORD_RUNTIME, .size = strlen(runtime->name) + 1 }, runtime->name);
	vec_for_each(mapping, &space->mappings) {
		const char *path = mapping->file ? elf_file__path(mapping->file) : "";

		put((struct record){ RECORD_MAPPING,
				     strlen(path) + 1,
				     { mapping->start, mapping->end, mapping->offset } },
		    path);
	}
}

/* A page is kept whole when it is first met, so that a damaged pointer has somewhere to lead. */
bool wrap_process__read(const struct process *process, uint64_t address, void *buffer, size_t size)
{
	if (!real_process__read(process, address, buffer, size))
		return false;
	for (uint64_t at = address; at < address + size && stacks.count < MAX_SAMPLES;) {
		uint64_t page = at - at % SCENE_PAGE, end = MIN(page + SCENE_PAGE, address + size);
		char bytes[SCENE_PAGE];

		if (!hashmap__insert(&pages, page)->value++ &&
		    real_process__read(process, page, bytes, sizeof(bytes)))
			put((struct record){ RECORD_MEMORY, sizeof(bytes), { page } }, bytes);
		if (!was_held)
			put((struct record){ RECORD_MEMORY, end - at, { at } },
			    (char *)buffer + (at - address));
		at = end;
	}
	return true;
}

static void put_sample(const struct snapshot *snapshot)
{
	struct scene_sample *sample;
	size_t size = sizeof(*sample);
	char *copy;

	for (size_t i = 0; i < ARRAY_SIZE(snapshot->memory); i++)
		size += snapshot->memory[i].size;
	sample = xcalloc(1, size);
	sample->snapshot = *snapshot;
	memcpy(sample->registers, snapshot->registers, sizeof(sample->registers));
	memcpy(&sample->details, snapshot->details, sizeof(sample->details));
	if (snapshot->notes)
		memcpy(&sample->notes, snapshot->notes,
		       offsetof(struct frame_notes, bytes) + snapshot->notes->size);
	copy = (char *)(sample + 1);
	for (size_t i = 0; i < ARRAY_SIZE(snapshot->memory); i++)
		copy = mempcpy(copy, snapshot->memory[i].bytes, snapshot->memory[i].size);
	put((struct record){ RECORD_SAMPLE, .size = size }, sample);
	free(sample);
}

/* One sample is kept of each stack. */
struct named_stack *wrap_stack_resolver__resolve(struct stack_resolver *resolver,
						 const struct address_space *space,
						 const struct snapshot *snapshot)
{
	struct named_stack *stack = real_stack_resolver__resolve(resolver, space, snapshot);
	uint64_t key = hash_bytes(stack->frames, stack->depth * sizeof(struct stack_frame *));

	if (!snapshot->language || stacks.count == MAX_SAMPLES ||
	    hashmap__insert(&stacks, key)->value++)
		return stack;
	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		if (&(*runtime)->language == snapshot->language)
			put_runtime(*runtime, space);
	}
	put_sample(snapshot);
	return stack;
}

int wrap_subject__open(struct subject *subject, const struct process *process,
		       struct elf_cache *files, bool now, struct error *error)
{
	int err = real_subject__open(subject, process, files, now, error);

	if (!err)
		put_runtime(subject->runtime, &subject->space);
	return err;
}

static void put_census(void *context, const struct hold_moment *moment)
{
	const struct hold_request *request = context;

	put((struct record){ RECORD_CENSUS,
			     .size = request->trigger ? sizeof(moment->arguments) : 0 },
	    moment->arguments);
	was_held = false;
	request->while_held(request->context, moment);
	was_held = true;
}

int wrap_hold_process(const struct hold_request *request, uint64_t *held_ns, struct error *error)
{
	struct hold_request ours = *request;

	ours.while_held = put_census;
	ours.context = (void *)request;
	return real_hold_process(&ours, held_ns, error);
}
