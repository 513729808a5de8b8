#include "stack/stack.h"

bool snapshot__load(const struct snapshot *snapshot, uint64_t address, uint64_t *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(snapshot->memory); i++) {
		const struct memory_copy *copy = &snapshot->memory[i];
		uint64_t at = address - copy->address;

		if (at < copy->size && copy->size - at >= sizeof(*value)) {
			memcpy(value, copy->bytes + at, sizeof(*value));
			return true;
		}
	}
	return false;
}
