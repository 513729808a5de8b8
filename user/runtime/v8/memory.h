/* V8's objects in a running process. They may move at any time, so that a read finds others. */
#pragma once

#include "gctrace/runtime/v8.h"
#include "target/memory_cache.h"

struct v8_memory {
	struct v8_layout layout;
	struct memory_cache *cache;
};

static inline bool v8_peek(const struct v8_memory *memory, void *to, size_t size, uint64_t address)
{
	if (memory_cache__read(memory->cache, address, to, size))
		return true;
	memset(to, 0, size);
	return false;
}

#define V8_ROUTINE static inline

#include "gctrace/runtime/v8_objects.h"

static inline uint32_t v8_type_of(const struct v8_memory *memory, uint64_t object)
{
	return v8_is_object(object) ? v8_type_in(memory, v8_field(memory, object, 0)) : V8_NO_TYPE;
}
