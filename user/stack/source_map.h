/* From an address to its source line and the functions inlined there, by DWARF. For a parser. */
#pragma once

#include "target/elf_file.h"

#define MAX_INLINE_DEPTH 64

struct source_map;

/* The strings last until the next lookup, and may be NULL. */
struct source_place {
	const char *function; /* mangled, where the language does that */
	const char *file;
	unsigned int line;
};

/* Returns 0, or an error of dwarf_view__open(). The file must outlive the map. */
int source_map__open(const struct elf_file *file, struct source_map **map);
/* The same for an image that holds all of its DWARF. The image may be closed afterwards. */
int source_map__open_image(const struct elf_image *image, struct source_map **map);
void source_map__free(struct source_map *map);
/* Why a split unit that it looked for could not be read, which left out inlined calls; or 0. */
int source_map__split_error(const struct source_map *map);

/*
 * Fills `places` from the innermost inlined function out to the one that was really called, and
 * returns how many; or -EINVAL for a damaged table of lines.
 */
int source_map__find(struct source_map *map, uint64_t address,
		     struct source_place places[MAX_INLINE_DEPTH]);
