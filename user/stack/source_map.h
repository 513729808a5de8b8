/* From an address to its source line and the functions inlined there, by a file's DWARF. */
#pragma once

#include "stack/dwarf_view.h"
#include "target/elf_file.h"

#define MAX_INLINE_DEPTH 64

struct source_map;

/* The strings live as long as the map, and may be NULL. */
struct source_place {
	const char *function; /* mangled, where the language does that */
	const char *file;
	unsigned int line;
};

/* What opening it would take; nothing for a file without DWARF. */
struct dwarf_cost source_map__cost(const struct elf_file *file);
/* Returns 0, or an error of dwarf_view__open(). The file must outlive the map. */
int source_map__open(const struct elf_file *file, uint64_t limit, struct source_map **map);
/* The same for an image that holds all of its DWARF. The image may be closed afterwards. */
int source_map__open_image(const struct elf_image *image, uint64_t limit, struct source_map **map);
void source_map__free(struct source_map *map);
/* Roughly how much memory it holds. That grows with each compilation unit that it looks into. */
uint64_t source_map__size(const struct source_map *map);
/* Why a split unit that it looked for could not be read, which left out inlined calls; or 0. */
int source_map__split_error(const struct source_map *map);

/*
 * Fills `places` from the innermost inlined function out to the one that was really called, and
 * returns how many. Returns -E2BIG rather than grow by more than `room` or take too long, and
 * -EINVAL for a damaged table of lines.
 */
int source_map__find(struct source_map *map, uint64_t address, uint64_t room,
		     struct source_place places[MAX_INLINE_DEPTH]);
