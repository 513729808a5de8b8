/* HotSpot's compressed tables and its spelling of names. The bytes may be anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

/* CompressedReadStream, in code/compressedStream.hpp */
struct jvm_stream {
	const uint8_t *at;
	const uint8_t *end;
	bool avoids_zero;
	bool has_failed;
};

struct jvm_line {
	uint16_t bci; /* the index of its first bytecode */
	uint16_t number;
};

typedef VEC(struct jvm_line) jvm_lines;

uint32_t jvm_stream__unsigned(struct jvm_stream *stream);
/* A method's table of lines. It is left empty if the stream is damaged. */
void jvm_stream__lines(struct jvm_stream *stream, jvm_lines *lines);
/* 0 if it is not known. */
uint32_t jvm_lines__find(const jvm_lines *lines, uint32_t bci);

/* "[[Ljava/lang/String;" becomes "java.lang.String[][]". It is the same in every run. */
void jvm_spell_class(const char *internal, char *name, size_t size);
