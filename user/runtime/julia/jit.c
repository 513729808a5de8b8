/*
 * For its own stack traces, Julia keeps each object file that it has compiled, deflated, in a map
 * by address. It does so with no flag, unlike the GDB and perf interfaces.
 */
#include "runtime/julia/jit.h"

#include <zlib.h>

#include "runtime/julia/jit_object.h"
#include "runtime/julia/names.h"

#define CODEGEN_LIBRARY "libjulia-codegen"
#define MAX_TREE_DEPTH 64
#define MAX_OBJECT_SIZE (8 << 20)
/* Past these, all are dropped, and those in use come back. */
#define MAX_OBJECTS_SIZE (4 << 20)
#define MAX_FRAMES_SIZE (4 << 20)
#define LIBDW_OVERHEAD (32 << 10)
#define MAX_TEXT 512

/* JITDebugInfoRegistry, in src/debug-registry.h of 1.12, starts with libstdc++'s std::map. */
#define OBJECT_MAP_ROOT 16

/* A node of that map, from the address of a section to its SectionInfo. Higher ones are left. */
struct section_node {
	uint64_t colour, parent, left, right;
	uint64_t start;
	uint64_t object;
	uint64_t size;
	uint64_t slide;
	uint64_t index;
};

/* LazyObjectInfo, in the same file. */
struct lazy_object {
	uint64_t data, size, capacity;
	uint64_t inflated_size; /* 0 once Julia has inflated it */
};

typedef VEC(struct named_frame) frame_list;

/* The library is loaded after the one that holds the collector, and may be left out. */
static uint64_t find_registry(const struct address_space *space)
{
	vec_for_each(mapping, &space->mappings) {
		struct elf_symbol symbol;
		uint64_t bias;

		if (mapping->file && strstr(elf_file__path(mapping->file), CODEGEN_LIBRARY) &&
		    elf_file__symbol(mapping->file, "_ZL13DebugRegistry", &symbol) &&
		    mapping__bias(mapping, &bias))
			return symbol.address + bias;
	}
	return 0;
}

/* The tree may be changing. A miss is then tried again with the next sample. */
static bool find_section(struct julia_jit *jit, uint64_t ip, struct section_node *node)
{
	const struct process *process = jit->target->process;
	uint64_t at;

	jit->registry = jit->registry ?: find_registry(jit->target->space);
	if (!jit->registry || !process__read(process, jit->registry, &at, sizeof(at)) ||
	    !process__read(process, at + OBJECT_MAP_ROOT, &at, sizeof(at)))
		return false;
	for (int depth = 0; at && depth < MAX_TREE_DEPTH; depth++) {
		if (!process__read(process, at, node, sizeof(*node)))
			break;
		if (ip - node->start < node->size)
			return true;
		at = ip > node->start ? node->left : node->right;
	}
	return false;
}

static struct jit_object *read_object(const struct process *process,
				      const struct section_node *section)
{
	struct jit_object *object = NULL;
	struct lazy_object lazy;
	uint8_t *stored, *bytes;
	uLongf size;

	if (!process__read(process, section->object, &lazy, sizeof(lazy)) ||
	    lazy.size > MAX_OBJECT_SIZE || lazy.inflated_size > MAX_OBJECT_SIZE)
		return NULL;
	size = lazy.inflated_size ?: lazy.size;
	stored = xmalloc(lazy.size + 1);
	bytes = lazy.inflated_size ? xmalloc(size) : stored;
	if (process__read(process, lazy.data, stored, lazy.size) &&
	    (bytes == stored || uncompress(bytes, &size, stored, lazy.size) == Z_OK))
		object = jit_object__new(bytes, size, section->index, section->start,
					 MAX_OBJECT_SIZE);
	if (bytes != stored)
		free(bytes);
	free(stored);
	return object;
}

static void drop_objects(struct julia_jit *jit)
{
	hashmap_for_each(entry, &jit->objects)
		jit_object__free(entry->pointer);
	hashmap__clear(&jit->objects);
	jit->objects_size = 0;
}

static void drop_frames(struct julia_jit *jit)
{
	hashmap_for_each(entry, &jit->frames) {
		frame_list *frames = entry->pointer;

		vec_for_each(frame, frames) {
			free((char *)frame->name);
			free((char *)frame->file);
		}
		vec_free(frames);
		free(frames);
	}
	hashmap__clear(&jit->frames);
	jit->frames_size = 0;
}

/* One that cannot be read is remembered as NULL, or each of its samples would inflate it again. */
static struct jit_object *object_of(struct julia_jit *jit, const struct section_node *section)
{
	const struct hashmap_entry *known = hashmap__find(&jit->objects, section->start);
	struct jit_object *object;

	if (known)
		return known->pointer;
	if (jit->objects_size > MAX_OBJECTS_SIZE)
		drop_objects(jit);
	object = read_object(jit->target->process, section);
	hashmap__insert(&jit->objects, section->start)->pointer = object;
	jit->objects_size += LIBDW_OVERHEAD + (object ? jit_object__size(object) : 0);
	return object;
}

/* The strings last until the next call. */
static size_t find_places(struct julia_jit *jit, uint64_t ip, struct source_place *places)
{
	struct section_node section;
	struct jit_object *object =
		find_section(jit, ip, &section) ? object_of(jit, &section) : NULL;
	size_t count;

	if (!object)
		return 0;
	jit->objects_size -= jit_object__size(object);
	count = jit_object__find(object, ip, MAX_OBJECT_SIZE, places);
	jit->objects_size += jit_object__size(object);
	return count;
}

static const char *keep_text(struct julia_jit *jit, const char *text)
{
	size_t length = text ? strnlen(text, MAX_TEXT) : 0;

	jit->frames_size += length + sizeof(struct named_frame);
	return text ? xmemdup(text, length, length + 1) : NULL;
}

static const frame_list *learn_frames(struct julia_jit *jit, uint64_t ip)
{
	struct source_place places[MAX_INLINE_DEPTH];
	size_t count = find_places(jit, ip, places);
	frame_list *frames;

	if (!count)
		return NULL;
	if (jit->frames_size > MAX_FRAMES_SIZE)
		drop_frames(jit);
	hashmap__insert(&jit->frames, ip)->pointer = frames = xcalloc(1, sizeof(*frames));
	for (size_t i = 0; i < count; i++) {
		const char *function = places[i].function ?: "[inlined]";
		char name[MAX_TEXT];

		if (julia_demangle(function, name, sizeof(name)))
			function = name;
		vec_push(frames, (struct named_frame){ keep_text(jit, function),
						       keep_text(jit, places[i].file),
						       places[i].line, i + 1 < count });
	}
	return frames;
}

void julia_jit__name(struct julia_jit *jit, uint64_t ip, struct frame_sink *sink)
{
	const frame_list *frames = hashmap__pointer(&jit->frames, ip) ?: learn_frames(jit, ip);

	for (size_t i = 0; frames && i < frames->count; i++)
		sink->add(sink, &frames->items[i]);
}

void julia_jit__clear(struct julia_jit *jit)
{
	drop_objects(jit);
	drop_frames(jit);
}
