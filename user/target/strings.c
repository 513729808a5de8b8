#include "target/strings.h"

#include <string.h>

#include "util/alloc.h"

#define MAX_RODATA (256 << 20)
#define SEARCH_STEP (256 << 10)
#define MAX_STRING 128

static uint64_t start_of_string(struct elf_file *file, uint64_t inside, uint64_t floor)
{
	size_t size = MIN(inside - floor, MAX_STRING);
	char before[MAX_STRING];
	const char *end;

	if (elf_file__read(file, inside - size, before, size) != size)
		return 0;
	end = memrchr(before, '\0', size);
	return inside - size + (end ? (size_t)(end + 1 - before) : 0);
}

/* From the end, since a runtime is linked after the program. */
uint64_t find_string_with(struct elf_file *file, const char *text)
{
	size_t length = strlen(text);
	struct address_range rodata;
	uint64_t found = 0;
	char *window;

	if (!elf_file__section_range(file, ".rodata", &rodata) ||
	    rodata.end - rodata.start > MAX_RODATA)
		return 0;
	window = xmalloc(SEARCH_STEP + length);
	for (uint64_t end = rodata.end, start; !found && end > rodata.start; end = start) {
		const char *match;
		size_t size;

		start = end - MIN(end - rodata.start, SEARCH_STEP);
		size = elf_file__read(file, start, window, end - start + length);
		match = memmem(window, size, text, length);
		if (match)
			found = start_of_string(file, start + (size_t)(match - window),
						rodata.start);
	}
	free(window);
	return found;
}

bool read_string(struct elf_file *file, uint64_t address, char *text, size_t size)
{
	return memchr(text, '\0', elf_file__read(file, address, text, size));
}
