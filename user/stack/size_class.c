#include <stdio.h>

#include "stack/language.h"

#define MAX_EXACT_SIZE 128

void name_size_class(const char *place, uint64_t bytes, char *name, size_t size)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	int log;

	if (bytes <= MAX_EXACT_SIZE) {
		snprintf(name, size, "%s, %d B", place, (int)bytes);
		return;
	}
	log = 63 - __builtin_clzll(bytes);
	snprintf(name, size, "%s, %d-%d %s", place, 1 << log % 10, 2 << log % 10, units[log / 10]);
}
