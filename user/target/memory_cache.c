#include "target/memory_cache.h"

#include "util/clock.h"

/* A line never crosses a page, so it can be read if any of it can. */
#define LINE_SIZE 1024
#define LINE_COUNT 127

struct memory_line {
	uint64_t address;
	uint64_t read_ns;
	uint8_t bytes[LINE_SIZE];
};

static const struct memory_line *find_line(struct memory_cache *memory, uint64_t address)
{
	struct memory_line *line;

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

bool memory_cache__read(struct memory_cache *memory, uint64_t address, void *buffer, size_t size)
{
	if (!memory->since_ns || size > LINE_SIZE)
		return process__read(memory->process, address, buffer, size);
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % LINE_SIZE;
		size_t part = MIN(size - done, LINE_SIZE - offset);
		const struct memory_line *line = find_line(memory, address + done - offset);

		if (!line)
			return false;
		memcpy((uint8_t *)buffer + done, line->bytes + offset, part);
		done += part;
	}
	return true;
}

void memory_cache__clear(struct memory_cache *memory)
{
	free(memory->lines);
	memory->lines = NULL;
}
