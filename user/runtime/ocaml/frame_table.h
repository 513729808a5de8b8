/* The descriptors that ocamlopt emits for each return address, and under -g their places. */
#pragma once

#include "stack/language.h"
#include "target/elf_file.h"
#include "util/hashmap.h"

#define MAX_OCAML_NAME 512
#define MAX_OCAML_INLINED 16

#define FILE_PAGE_SIZE 4096

struct file_page {
	uint64_t start;
	size_t size;
	uint8_t bytes[FILE_PAGE_SIZE];
};

/* Each module's table is indexed when it is first needed. */
struct frame_table {
	struct elf_file *file;
	bool has_packed_places; /* as from OCaml 5.2 */
	struct hashmap modules;
	struct hashmap descriptors;  /* by return address */
	struct file_page pages[128]; /* these save a system call for each field */
	bool failed;
};

struct frame_descriptor {
	uint64_t lengths; /* of the blocks allocated here; or 0 */
	uint64_t places;  /* one offset for each block, or for the call */
	unsigned int place_count;
};

struct source_place {
	char name[MAX_OCAML_NAME];
	char file[MAX_OCAML_NAME];
	uint32_t line;
};

bool frame_table__find(struct frame_table *table, uint64_t return_address,
		       struct frame_descriptor *descriptor);
/* A place and those that it was inlined into, innermost first. Returns how many. */
size_t frame_table__places(struct frame_table *table, const struct frame_descriptor *descriptor,
			   uint64_t index, struct source_place places[MAX_OCAML_INLINED]);
void frame_table__clear(struct frame_table *table);
