/* OCaml's language hooks. The process's state is its frame table, or NULL if that is unknown. */
#pragma once

#include "runtime/ocaml/frame_table.h"
#include "stack/language.h"

/* From camlStdlib__Map__add_200, or in OCaml 5 camlStdlib__Map.add_436. */
bool ocaml_spell_symbol(const char *symbol, char name[MAX_OCAML_NAME]);

void *ocaml_open_names(const struct language_target *target);
void ocaml_close_names(void *context);
void ocaml_name_code(void *context, struct elf_file *file, uint64_t address,
		     const struct named_frame *usual, struct frame_sink *sink);
bool ocaml_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
bool ocaml_is_internal(const char *name);
void ocaml_name_type(void *context, const struct snapshot *snapshot, char *name, size_t size);
