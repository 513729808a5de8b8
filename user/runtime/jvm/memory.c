#include "runtime/jvm/memory.h"

#include "util/clock.h"

/* A line never crosses a page, so it can be read if any of it can. */
#define LINE_SIZE 2048
#define LINE_COUNT 127

struct jvm_memory_line {
	uint64_t address;
	uint64_t read_ns;
	uint8_t bytes[LINE_SIZE];
};

static const struct jvm_memory_line *find_line(struct jvm_memory *memory, uint64_t address)
{
	struct jvm_memory_line *line;

	memory->lines = memory->lines ?: xcalloc(LINE_COUNT, sizeof(*line));
	line = &memory->lines[address / LINE_SIZE % LINE_COUNT];
	if (line->address == address && line->read_ns > memory->since_ns)
		return line;
	line->address = address;
	line->read_ns = now_ns();
	if (process__read(memory->process, address, line->bytes, LINE_SIZE))
		return line;
	line->read_ns = 0;
	return NULL;
}

bool jvm_memory__read(struct jvm_memory *memory, uint64_t address, void *buffer, size_t size)
{
	if (!memory->since_ns)
		return process__read(memory->process, address, buffer, size);
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % LINE_SIZE;
		size_t part = MIN(size - done, LINE_SIZE - offset);
		const struct jvm_memory_line *line = find_line(memory, address + done - offset);

		if (!line)
			return false;
		memcpy((uint8_t *)buffer + done, line->bytes + offset, part);
		done += part;
	}
	return true;
}

void jvm_memory__clear(struct jvm_memory *memory)
{
	free(memory->lines);
	memory->lines = NULL;
}
