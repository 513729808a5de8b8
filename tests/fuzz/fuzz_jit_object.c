/* An object file from Julia's compiler: its symbols, its relocations and then its DWARF. */
#include "fuzz.h"
#include "runtime/julia/jit_object.h"

#define TEXT_SECTION 1
#define START 0x10000
#define LIMIT (8 << 20)

FUZZ(input)
{
	uint8_t *bytes = xmemdup(input.bytes, input.size, input.size);
	struct jit_object *object = jit_object__new(bytes, input.size, TEXT_SECTION, START);
	struct source_place places[MAX_INLINE_DEPTH];

	free(bytes);
	for (uint64_t ip = START; object && ip < START + 256; ip += 7) {
		for (size_t i = jit_object__find(object, ip, places); i--;)
			assert(strlen(places[i].function ?: "") <= LIMIT);
	}
	jit_object__free(object);
}
