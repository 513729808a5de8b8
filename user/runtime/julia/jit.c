/*
 * For its own stack traces, Julia keeps each object file that it has compiled, deflated, in a map
 * by address. It does so with no flag, unlike the GDB and perf interfaces.
 */
#include "runtime/julia/jit.h"

#include <zlib.h>

#include "runtime/julia/jit_object.h"
#include "runtime/julia/names.h"
#include "stack/code_places.h"

#define CODEGEN_LIBRARY "libjulia-codegen"
#define MAX_TREE_DEPTH 64
#define MAX_OBJECT_SIZE (8 << 20)
/* Past these, all are dropped, and those in use come back. */
#define MAX_OBJECTS 64
#define MAX_FRAMES_SIZE (4 << 20)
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

/* To the parser. If that has no answer, it is asked again, with the object's bytes after this. */
struct question {
	uint64_t ip;
	struct section_node section;
	struct lazy_object lazy;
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

/* The parser's objects, by the address of their code. */
static void *new_objects(const struct origin *origin)
{
	(void)origin;
	return xcalloc(1, sizeof(struct hashmap));
}

static void add_object(struct hashmap *objects, const struct question *question, uint8_t *stored)
{
	const struct lazy_object *lazy = &question->lazy;
	uLongf size = lazy->inflated_size ?: lazy->size;
	uint8_t *bytes = lazy->inflated_size ? xmalloc(size) : stored;
	struct jit_object *object = NULL;

	if (objects->count == MAX_OBJECTS) {
		hashmap_for_each(entry, objects)
			jit_object__free(entry->pointer);
		hashmap__clear(objects);
	}
	if (bytes == stored || uncompress(bytes, &size, stored, lazy->size) == Z_OK)
		object = jit_object__new(bytes, size, question->section.index,
					 question->section.start);
	/* One that cannot be read is kept as NULL, or each of its samples would inflate it again.
	 */
	hashmap__insert(objects, question->section.start)->pointer = object;
	if (bytes != stored)
		free(bytes);
}

static void find_in_object(void *objects, struct message *request, struct message *answer)
{
	const struct hashmap_entry *known;
	struct code_places found = { 0 };
	struct question question;

	message__take(request, &question, sizeof(question));
	if (request->taken < request->size)
		add_object(objects, &question, (uint8_t *)request->bytes + request->taken);
	known = hashmap__find(objects, question.section.start);
	if (known && known->pointer)
		found.count = jit_object__find(known->pointer, question.ip, found.places);
	if (known)
		code_places__put(&found, answer);
}

static void ask_with_object(struct julia_jit *jit, struct question *question,
			    struct message *answer)
{
	const struct process *process = jit->target->process;
	struct lazy_object *lazy = &question->lazy;
	struct message request;

	if (!process__read(process, question->section.object, lazy, sizeof(*lazy)) ||
	    lazy->size > MAX_OBJECT_SIZE || lazy->inflated_size > MAX_OBJECT_SIZE)
		return;
	request = message__borrow(
		xmemdup(question, sizeof(*question), sizeof(*question) + lazy->size),
		sizeof(*question) + lazy->size);
	if (process__read(process, lazy->data, request.bytes + sizeof(*question), lazy->size))
		sandbox__call(jit->sandbox, find_in_object, &request, answer, MAX_CODE_PLACES_SIZE);
	free(request.bytes);
}

static void find_places(struct julia_jit *jit, uint64_t ip, struct code_places *found)
{
	struct question question = { .ip = ip };
	struct message request = message__borrow(&question, sizeof(question)), answer = { 0 };

	if (find_section(jit, ip, &question.section)) {
		jit->sandbox =
			jit->sandbox ?: process__new_sandbox(jit->target->process, new_objects);
		if (!sandbox__call(jit->sandbox, find_in_object, &request, &answer,
				   MAX_CODE_PLACES_SIZE) &&
		    !answer.size)
			ask_with_object(jit, &question, &answer);
	}
	code_places__take(found, answer);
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

static const char *keep_text(struct julia_jit *jit, const char *text)
{
	size_t length = text ? strnlen(text, MAX_TEXT) : 0;

	jit->frames_size += length + sizeof(struct named_frame);
	return text ? xmemdup(text, length, length + 1) : NULL;
}

static const frame_list *keep_frames(struct julia_jit *jit, uint64_t ip,
				     const struct source_place *places, size_t count)
{
	frame_list *frames;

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

static const frame_list *learn_frames(struct julia_jit *jit, uint64_t ip)
{
	const frame_list *frames = NULL;
	struct code_places found;

	find_places(jit, ip, &found);
	if (found.places[found.count - 1].function)
		frames = keep_frames(jit, ip, found.places, found.count);
	code_places__clear(&found);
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
	sandbox__free(jit->sandbox);
	drop_frames(jit);
}
