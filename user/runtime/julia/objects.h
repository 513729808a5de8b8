/* How Julia lays out its objects. From src/julia.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KNOWN_RELEASE "1.12."
#define WORD sizeof(uint64_t)

/* A header is the word before an object: its tag, and four bits. */
#define HEADER_MARKED 1
#define HEADER_IN_IMAGE 4

static inline uint64_t header_tag(uint64_t header)
{
	return header & ~UINT64_C(15);
}

/* enum jl_small_typeof_tags. A tag is one of these times 16, or a type's address. */
enum small_tag {
	TAG_BOTTOM = 1,
	TAG_DATATYPE,
	TAG_UNIONALL,
	TAG_UNION,
	TAG_VARARG,
	TAG_TYPEVAR,
	TAG_SYMBOL,
	TAG_MODULE,
	TAG_SVEC,
	TAG_BOOL = 12,
	TAG_INT64 = 16,
	TAG_LIMIT = 64,
};

#define DATATYPE_IS_PRIMITIVE (1 << 7)

/* jl_datatype_t */
struct datatype {
	uint64_t name;
	uint64_t super;
	uint64_t parameters;
	uint64_t field_types;
	uint64_t instance;
	uint64_t layout;
	uint32_t hash;
	uint16_t flags;
};

struct datatype_slot {
	uint64_t header;
	struct datatype type;
};

#define LAYOUT_IS_UNION (1 << 4)

/* jl_datatype_layout_t. That of a Memory describes one element. */
struct datatype_layout {
	uint32_t size;
	uint32_t unused[3];
	uint16_t alignment;
	uint16_t flags;
};

/* jl_genericmemory_t, with its header. */
struct memory_slot {
	uint64_t header;
	uint64_t length;
	uint64_t elements;
};
