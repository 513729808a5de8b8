#include "runtime/jvm/encodings.h"

#include <stdio.h>

#include "runtime/jvm/generated_names.h"

/* UNSIGNED5, in utilities/unsigned5.hpp: a byte below 192 ends a number, as does its fifth. */
#define FIRST_HIGH_BYTE 192
#define BITS_PER_BYTE 6
#define MAX_NUMBER_BYTES 5

/* CompressedLineNumberReadStream, in oops/method.cpp: small steps are packed in one byte. */
#define END_OF_LINES 0
#define LONG_STEP 0xff
#define LINE_STEP_BITS 3

static uint8_t next_byte(struct jvm_stream *stream)
{
	if (stream->at < stream->end)
		return *stream->at++;
	stream->has_failed = true;
	return 0;
}

uint32_t jvm_stream__unsigned(struct jvm_stream *stream)
{
	uint32_t sum = 0;

	for (int i = 0; i < MAX_NUMBER_BYTES; i++) {
		uint32_t byte = next_byte(stream);

		stream->has_failed |= stream->avoids_zero && !byte;
		sum += (byte - stream->avoids_zero) << (i * BITS_PER_BYTE);
		if (byte < FIRST_HIGH_BYTE)
			break;
	}
	return sum;
}

/* In two's complement. */
static uint32_t next_signed(struct jvm_stream *stream)
{
	uint32_t zigzag = jvm_stream__unsigned(stream);

	return (zigzag >> 1) ^ -(zigzag & 1);
}

void jvm_stream__lines(struct jvm_stream *stream, jvm_lines *lines)
{
	uint32_t bci = 0, number = 0;
	uint8_t step;

	while (!stream->has_failed && (step = next_byte(stream)) != END_OF_LINES) {
		bci += step == LONG_STEP ? next_signed(stream) : (uint32_t)step >> LINE_STEP_BITS;
		number += step == LONG_STEP ? next_signed(stream)
					    : step & ((1U << LINE_STEP_BITS) - 1);
		stream->has_failed |= bci > UINT16_MAX || number > UINT16_MAX;
		vec_push(lines, (struct jvm_line){ (uint16_t)bci, (uint16_t)number });
	}
	if (stream->has_failed)
		vec_free(lines);
}

/* The table is in no order. Ties are settled as Method::line_number_from_bci() does. */
uint32_t jvm_lines__find(const jvm_lines *lines, uint32_t bci)
{
	struct jvm_line best = { 0 };

	vec_for_each(line, lines) {
		if (line->bci == bci)
			return line->number;
		if (line->bci < bci && line->bci >= best.bci)
			best = *line;
	}
	return best.number;
}

static const char *primitive_name(char letter)
{
	static const char *const names[] = {
		['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
		['I'] = "int",	['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
	};

	return (uint8_t)letter < ARRAY_SIZE(names) ? names[(uint8_t)letter] : NULL;
}

void jvm_spell_class(const char *internal, char *name, size_t size)
{
	size_t dimensions = strspn(internal, "[");
	const char *element = internal + dimensions;
	const char *address;
	size_t length;

	if (dimensions && element[0] == 'L')
		element++;
	else if (dimensions && primitive_name(element[0]))
		element = primitive_name(element[0]);
	/* A hidden class, such as a lambda's, ends in an address that differs from run to run. */
	address = strstr(element, "+0x");
	length = address ? (size_t)(address - element) : strcspn(element, ";");
	length = MIN(length, size - 1);
	for (size_t i = 0; i < length; i++)
		name[i] = (char)(element[i] == '/' ? '.' : element[i]);
	name[length] = '\0';
	jvm_stabilize_name(name);
	length = strlen(name);
	for (; dimensions && length + 2 < size; dimensions--) {
		name[length++] = '[';
		name[length++] = ']';
	}
	name[length] = '\0';
}
