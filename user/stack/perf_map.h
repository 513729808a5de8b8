/*
 * /tmp/perf-PID.map, in which a JIT compiler lists its code: "START SIZE NAME" a line, in hex.
 * Whoever owns the process owns the file, so nothing about it is trusted.
 */
#pragma once

#include <stdint.h>

#include "profile/profile.h"
#include "target/process.h"

#define PERF_MAP_MAX_NAME 512
/* The most that is read of one file at once, and how fast that allowance comes back. */
#define PERF_MAP_MAX_BACKLOG (16 << 20)
#define PERF_MAP_BYTES_PER_S (1 << 20)

/* The maps of all processes, within one budget for memory. */
struct perf_maps;

/* What is refused or left out is noted in the profile. */
struct perf_maps *perf_maps__new(struct profile *profile);
void perf_maps__free(struct perf_maps *maps);

/* A moment in one program run by a process. */
struct perf_map_user {
	const struct process *process;
	uint64_t since_ns; /* tells it from others with its PID */
	uint64_t born_ns;  /* when the program started, or 0 if that was not seen */
	uint64_t time_ns;  /* the file is read on, unless that was done since */
	struct process_identity earlier_identity; /* in case it is gone by now */
};

/* The name at the user's time; NULL unless that is certain. Valid until the next call. */
const char *perf_maps__find(struct perf_maps *maps, const struct perf_map_user *user,
			    uint64_t address);
