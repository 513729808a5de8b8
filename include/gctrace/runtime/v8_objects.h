/*
 * From a function on V8's heap to its name, for both the kernel side and user space: V8 10.2 to
 * 14.6, without pointer compression. Each object's type is checked before its fields are used.
 *
 * The includer defines `struct v8_memory`, which has the `layout`, and v8_peek(), which leaves
 * zeroes where it cannot read. V8_ROUTINE makes a function that BPF verifies only once.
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

/* ScopeInfo, in src/objects/scope-info.tq. Its function's name follows its variables. */
#define V8_SCOPE_LOCAL_COUNT 24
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

struct v8_function {
	__u64 identity;
	__u64 script; /* 0 for a builtin */
	__u64 name;   /* these two may be no strings */
	__u64 file;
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

V8_ROUTINE int v8_type_of(const struct v8_memory *memory, __u64 object)
{
	__u64 map = memory && v8_is_object(object) ? v8_field(memory, object, 0) : 0;
	__u16 type;

	if (!v8_is_object(map) || !v8_peek(memory, &type, sizeof(type), map - 1 + V8_MAP_TYPE))
		return V8_NO_TYPE;
	return type;
}

static inline __u32 v8_length_field(const struct v8_memory *memory, __u64 string)
{
	__u32 length;

	v8_peek(memory, &length, sizeof(length), string - 1 + V8_STRING_LENGTH);
	return length;
}

/* 0 if it is no string. */
static inline __u32 v8_length_of(const struct v8_memory *memory, __u64 string)
{
	if (v8_type_of(memory, string) >= V8_FIRST_NONSTRING)
		return 0;
	return v8_length_field(memory, string);
}

V8_ROUTINE int v8_text__step(const struct v8_memory *memory, struct v8_text *text)
{
	struct v8_string node;
	__u32 type, shape, left;

	if (!memory || !text || (text->done && text->done == text->total))
		return V8_TEXT_ENDS;
	type = v8_type_of(memory, text->node);
	shape = type & V8_SHAPE_MASK;
	if (type >= V8_FIRST_NONSTRING ||
	    !v8_peek(memory, &node, shape ? sizeof(node) : V8_STRING_BODY, text->node - 1) ||
	    text->index >= node.length)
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
	left = v8_length_field(memory, node.first);
	if (text->index >= left) {
		text->index -= left;
		text->node = node.second;
	}
	return V8_TEXT_GOES_ON;
}

/* A function with no name of its own may have the one that the parser inferred for it. */
V8_ROUTINE int v8_read_scope(const struct v8_memory *memory, __u64 scope,
			     struct v8_function *function)
{
	struct {
		__u64 name, slot, inferred_name, start;
	} tail;
	__u64 locals, start;

	if (!memory || !function)
		return 0;
	locals = (__u32)v8_smi(v8_field(memory, scope, V8_SCOPE_LOCAL_COUNT));
	locals += locals < V8_MAX_INLINED_LOCAL_NAMES ? locals : 1;
	v8_peek(memory, &tail, sizeof(tail),
		scope - 1 + memory->layout.scope_locals + locals * V8_WORD);
	function->name = v8_length_of(memory, tail.name) ? tail.name : tail.inferred_name;
	/* A script's own scope has no inferred name. */
	start = v8_is_object(tail.inferred_name) ? tail.start : tail.inferred_name;
	if (memory->layout.scope_start)
		start = v8_field(memory, scope, memory->layout.scope_start);
	function->identity = (__u32)start ? V8_NO_START : (__u32)v8_smi(start);
	return 0;
}

/* False unless that is a SharedFunctionInfo. */
V8_ROUTINE int v8_describe(const struct v8_memory *memory, __u64 shared,
			   struct v8_function *function)
{
	__u64 name, script;
	int type;

	if (!memory || !function || v8_type_of(memory, shared) != memory->layout.shared_type)
		return false;
	name = v8_field(memory, shared, memory->layout.shared_name);
	*function = (struct v8_function){ .identity = V8_NO_START, .name = name };
	if (v8_type_of(memory, name) == memory->layout.scope_type)
		v8_read_scope(memory, name, function);

	script = v8_field(memory, shared, memory->layout.shared_script);
	type = v8_type_of(memory, script);
	if (type == memory->layout.debug_info_type) {
		script = v8_field(memory, script, V8_DEBUG_INFO_SCRIPT);
		type = v8_type_of(memory, script);
	}
	if (type != memory->layout.script_type)
		return true;
	function->script = script;
	function->identity = V8_IDENTITY((__u32)v8_smi(v8_field(memory, script, V8_SCRIPT_ID)),
					 function->identity);
	function->file = v8_field(memory, script, V8_SCRIPT_NAME);
	return true;
}
