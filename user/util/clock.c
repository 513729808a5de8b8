#include "util/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define OFFSET_LABEL "monotonic"

/* What our time namespace adds to CLOCK_MONOTONIC, modulo 2^64. */
static uint64_t namespace_offset_ns;

/* The kernel shows the offsets of our children. Older ones leave us outside after an unshare(). */
static bool shares_clock_with_children(void)
{
	struct stat own, theirs;

	return !stat("/proc/self/ns/time", &own) &&
	       !stat("/proc/self/ns/time_for_children", &theirs) && own.st_ino == theirs.st_ino;
}

__attribute__((constructor)) static void read_namespace_offset(void)
{
	FILE *file = shares_clock_with_children() ? fopen("/proc/self/timens_offsets", "re") : NULL;
	char line[128], *rest;

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		if (strncmp(line, OFFSET_LABEL, strlen(OFFSET_LABEL)) != 0)
			continue;
		namespace_offset_ns =
			(uint64_t)strtoll(line + strlen(OFFSET_LABEL), &rest, 10) * NS_PER_S;
		namespace_offset_ns += strtoull(rest, NULL, 10);
	}
	fclose(file);
}

uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - namespace_offset_ns;
}

struct timespec deadline_after(uint64_t ns)
{
	return to_timespec(clock_ns(CLOCK_MONOTONIC) + ns);
}
