/*
 * From a function on V8's heap to its name, for both the kernel side and user space: V8 10.2 to
 * 14.6, without pointer compression. Each object's type is checked before its fields are used.
 *
 * The includer defines `struct v8_memory`, which has the `layout`, and v8_peek(), which leaves
 * zeroes where it cannot read. V8_ROUTINE makes a function that BPF verifies only once.
 *
 * In the kernel a read takes some 80 ns of the target's time, and a stack has dozens of frames. So
 * objects are read in one piece, and known by their maps rather than by the types in those.
 */
#pragma once

#include "gctrace/runtime/v8.h"

#define V8_WORD 8
#define V8_MAP_TYPE 12 /* Map::instance_type */
#define V8_NO_TYPE 0xffff

/* src/objects/instance-type.h */
#define V8_FIRST_NONSTRING 128
#define V8_ONE_BYTE 8
#define V8_UNCACHED 16
#define V8_SHAPE_MASK 7
enum v8_string_shape {
	V8_SEQUENTIAL = 0,
	V8_CONS = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
};

#define V8_STRING_LENGTH 12
#define V8_STRING_BODY 16
#define V8_MAX_TEXT_STEPS 40

/* Script, in src/objects/script.tq */
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64
/* DebugInfo, in src/objects/debug-objects.tq up to 11.6, stands in for a function's script. */
#define V8_DEBUG_INFO_SCRIPT 24

/*
 * SharedFunctionInfo, in src/objects/shared-function-info.tq. Its script lies 2 words past its
 * name.
 */
#define V8_SHARED_NAME 16
#define V8_SHARED_LATE_NAME 24

/* ScopeInfo, in src/objects/scope-info.tq. Its function's name follows its variables. */
#define V8_SCOPE_LOCAL_COUNT 24
#define V8_SCOPE_START 32 /* unless the variables start there */
#define V8_MAX_INLINED_LOCAL_NAMES 75

/* String, in src/objects/string.tq */
struct v8_string {
	__u64 map;
	__u32 hash;
	__u32 length;
	__u64 first;  /* or the parent, the actual string, the resource, or the characters */
	__u64 second; /* or the offset in the parent, or the resource's characters */
};

/* A string is a tree, and this goes through its pieces. Start with the first two fields set. */
struct v8_text {
	__u64 string;
	__u64 node;
	__u32 done;  /* characters, the piece's included */
	__u32 index; /* of the next one in the node */
	__u32 total;

	/* The piece. */
	__u32 length;
	__u64 address;
	__u64 width; /* 1 for Latin-1, 2 for UTF-16 */
};

enum v8_step {
	V8_TEXT_ENDS, /* early, unless `done` is `total` */
	V8_TEXT_GOES_ON,
	V8_TEXT_HAS_PIECE,
};

/* Any of these may be something else than it should. */
struct v8_function {
	__u64 name;
	__u64 inferred_name; /* by the parser, for one that has none */
	__u64 script;
	__u64 start; /* in the script, or V8_NO_START */
};

/* All zeroes for a builtin's. */
struct v8_script {
	__u64 object;
	__u64 name;
	__u64 id;
};

static inline bool v8_is_object(__u64 word)
{
	return (word & 7) == 1;
}

static inline __s32 v8_smi(__u64 word)
{
	return (__s32)(word >> 32);
}

static inline __u64 v8_field(const struct v8_memory *memory, __u64 object, __u64 offset)
{
	__u64 word;

	v8_peek(memory, &word, sizeof(word), object - 1 + offset);
	return word;
}

static inline __u32 v8_type_in(const struct v8_memory *memory, __u64 map)
{
	__u16 type;

	if (!v8_is_object(map) || !v8_peek(memory, &type, sizeof(type), map - 1 + V8_MAP_TYPE))
		return V8_NO_TYPE;
	return type;
}

static inline bool v8_is_map_of(struct v8_memory *memory, __u64 map, const enum v8_class class)
{
	if (map && map == memory->layout.maps[class])
		return true;
	if (v8_type_in(memory, map) != memory->layout.types[class])
		return false;
	memory->layout.maps[class] = map;
	return true;
}

static inline bool v8_is(struct v8_memory *memory, __u64 object, const enum v8_class class)
{
	return v8_is_object(object) && v8_is_map_of(memory, v8_field(memory, object, 0), class);
}

V8_ROUTINE int v8_text__step(struct v8_memory *memory, struct v8_text *text)
{
	struct v8_string node;
	__u32 type, shape, left;

	if (!memory || !text || (text->done && text->done == text->total) ||
	    !v8_is_object(text->node))
		return V8_TEXT_ENDS;
	/* A short string may end with its page. */
	if (!v8_peek(memory, &node, sizeof(node), text->node - 1))
		v8_peek(memory, &node, V8_STRING_BODY, text->node - 1);
	type = v8_is_map_of(memory, node.map, V8_PLAIN_NAME) ? V8_ONE_BYTE
							     : v8_type_in(memory, node.map);
	shape = type & V8_SHAPE_MASK;
	if (type >= V8_FIRST_NONSTRING || text->index >= node.length)
		return V8_TEXT_ENDS;
	if (text->node == text->string)
		text->total = node.length;
	if (text->node == text->string || text->length > node.length - text->index)
		text->length = node.length - text->index;

	if (shape == V8_SEQUENTIAL || (shape == V8_EXTERNAL && !(type & V8_UNCACHED))) {
		text->width = type & V8_ONE_BYTE ? 1 : 2;
		text->address = shape ? node.second : text->node - 1 + V8_STRING_BODY;
		text->address += text->index * text->width;
		text->index = text->done += text->length;
		text->node = text->string;
		return V8_TEXT_HAS_PIECE;
	}
	text->node = node.first;
	if (shape == V8_SLICED)
		text->index += (__u32)v8_smi(node.second);
	if (shape != V8_CONS)
		return shape == V8_SLICED || shape == V8_THIN ? V8_TEXT_GOES_ON : V8_TEXT_ENDS;
	v8_peek(memory, &left, sizeof(left), node.first - 1 + V8_STRING_LENGTH);
	if (text->index >= left) {
		text->index -= left;
		text->node = node.second;
	}
	return V8_TEXT_GOES_ON;
}

/* False unless that is a SharedFunctionInfo. */
V8_ROUTINE int v8_describe(struct v8_memory *memory, __u64 shared, struct v8_function *function)
{
	__u64 words[6], scope, locals, start;
	bool is_late;

	if (!memory || !function || !v8_is_object(shared))
		return false;
	v8_peek(memory, words, sizeof(words), shared - 1);
	if (!v8_is_map_of(memory, words[0], V8_SHARED))
		return false;
	is_late = memory->layout.shared_name == V8_SHARED_LATE_NAME;
	scope = is_late ? words[3] : words[2];
	*function = (struct v8_function){ scope, 0, is_late ? words[5] : words[4], V8_NO_START };

	v8_peek(memory, words, V8_SCOPE_START + V8_WORD, scope - 1);
	if (!v8_is_object(scope) || !v8_is_map_of(memory, words[0], V8_SCOPE))
		return true;
	start = words[V8_SCOPE_START / V8_WORD];
	locals = (__u32)v8_smi(words[V8_SCOPE_LOCAL_COUNT / V8_WORD]);
	locals += locals < V8_MAX_INLINED_LOCAL_NAMES ? locals : 1;

	/*
	 * Its name, its slot, its inferred name unless it is a script, and in older versions its
	 * start.
	 */
	v8_peek(memory, words, 4 * sizeof(*words),
		scope - 1 + memory->layout.scope_locals + locals * V8_WORD);
	function->name = words[0];
	function->inferred_name = words[2];
	if (memory->layout.scope_locals == V8_SCOPE_START)
		start = v8_is_object(words[2]) ? words[3] : words[2];
	if (!(__u32)start)
		function->start = (__u32)v8_smi(start);
	return true;
}

V8_ROUTINE int v8_describe_script(struct v8_memory *memory, __u64 object, struct v8_script *script)
{
	if (!memory || !script)
		return 0;
	*script = (struct v8_script){ 0 };
	if (!v8_is(memory, object, V8_SCRIPT)) {
		if (!v8_is(memory, object, V8_DEBUG_INFO))
			return 0;
		object = v8_field(memory, object, V8_DEBUG_INFO_SCRIPT);
		if (!v8_is(memory, object, V8_SCRIPT))
			return 0;
	}
	*script = (struct v8_script){ object, v8_field(memory, object, V8_SCRIPT_NAME),
				      (__u32)v8_smi(v8_field(memory, object, V8_SCRIPT_ID)) };
	return 0;
}
