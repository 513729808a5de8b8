/* OCaml's language hooks. The process's state is its frame table, or NULL if that is unknown. */
#pragma once

#include "stack/language.h"

void ocaml_name_code(void *context, struct elf_file *file, uint64_t address,
		     const struct named_frame *usual, struct frame_sink *sink);
bool ocaml_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
bool ocaml_is_internal(const char *name);
void ocaml_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size);
