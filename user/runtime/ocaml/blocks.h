/* OCaml's blocks, and the keys that a census counts them by: a tag, with a size or an address. */
#pragma once

#include "runtime/ocaml/heap.h"

#define WORD sizeof(uint64_t)
/* A block's header, and as many fields as its key can need. */
#define BLOCK_HEAD_WORDS 4
#define MAX_EXACT_FIELDS 256
#define KEY_DETAIL_SHIFT 8

enum {
	TAG_FORCING = 244,
	TAG_CONTINUATION,
	TAG_LAZY,
	TAG_CLOSURE,
	TAG_OBJECT,
	TAG_INFIX,
	TAG_FORWARD,
	TAG_ABSTRACT,
	TAG_STRING,
	TAG_FLOAT,
	TAG_FLOAT_ARRAY,
	TAG_CUSTOM,
};

#define COLOUR_MASK 0x300

static inline uint64_t header_fields(uint64_t header)
{
	return header >> 10;
}

static inline uint64_t key_of(uint8_t tag, uint64_t detail)
{
	/* No address or size is larger, and this keeps a wild one from making WALK_OTHER_KEY. */
	return (detail >> 48 ? 0 : detail) << KEY_DETAIL_SHIFT | tag;
}

/* With more than one argument, a closure starts with the code that curries them. */
static inline uint64_t closure_code(const uint64_t *block, uint64_t fields)
{
	return fields > 2 && block[2] >> 56 > 1 ? block[3] : fields ? block[1] : 0;
}

static inline uint64_t custom_identifier(struct ocaml_heap *heap, struct heap_walk *walk,
					 uint64_t operations)
{
	size_t at = operations / WORD % OCAML_CUSTOM_CACHE;

	if (heap->customs[at].operations != operations) {
		heap->customs[at].operations = operations;
		heap->customs[at].identifier = heap_walk__word(walk, operations);
	}
	return heap->customs[at].identifier;
}

/* `block` starts at the header. */
static inline uint64_t block_key(struct ocaml_heap *heap, struct heap_walk *walk,
				 const uint64_t *block)
{
	uint64_t fields = header_fields(block[0]);
	uint8_t tag = (uint8_t)block[0];

	if (tag == TAG_CLOSURE)
		return key_of(tag, closure_code(block, fields));
	if (tag == TAG_CUSTOM)
		return key_of(tag, fields ? custom_identifier(heap, walk, block[1]) : 0);
	/* Larger ones go by their size's power of two, header included. */
	if (fields > MAX_EXACT_FIELDS)
		fields = MAX((UINT64_C(1) << (63 - __builtin_clzll(fields + 1))),
			     MAX_EXACT_FIELDS + 1);
	return key_of(tag, fields);
}
