/* An object file that Julia's compiler made and loaded, as a source of names. For a parser. */
#pragma once

#include "stack/source_map.h"

struct jit_object;

/*
 * `bytes` is a relocatable ELF file, which is changed but not kept. Its section `code` was loaded
 * at `start`. NULL if it is damaged.
 */
struct jit_object *jit_object__new(uint8_t *bytes, size_t size, uint64_t code, uint64_t start);
void jit_object__free(struct jit_object *object);
/* As source_map__find(), with the symbol for the outermost function. 0 if there is no name. */
size_t jit_object__find(struct jit_object *object, uint64_t ip,
			struct source_place places[MAX_INLINE_DEPTH]);
