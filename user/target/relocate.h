/*
 * Copies the first instructions of a function, so that they do the same at any other address. Only
 * an architecture that can inject defines these.
 */
#pragma once

#include "target/listing.h"

struct code_buffer {
	uint8_t *bytes;
	size_t capacity;
	size_t size;
	uint64_t address; /* at which it will run */
	bool has_overflowed;
};

void code_buffer__jump(struct code_buffer *code, uint64_t target);
/* Tests 16 bits within 2 GiB of the code. It changes the flags. */
void code_buffer__jump_if_zero(struct code_buffer *code, uint64_t variable, uint64_t target);
/*
 * Appends the file's instructions from `first` up to and with `last`, and says where they go on in
 * the file. False if one of them cannot be moved.
 */
bool code_buffer__relocate(struct code_buffer *code, struct elf_file *file, uint64_t bias,
			   uint64_t first, uint64_t last, uint64_t *next);
