/*
 * What the workloads share. Each prints {"ready": PID}, waits for a line or the end of its input,
 * works, and prints its own truth as a line of JSON. None of this allocates, so that a count taken
 * from "ready" to the exit is exact.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that tests look for in stacks or probe by name: never inlined, cloned or merged. */
#if __has_attribute(noipa)
#define NAMED __attribute__((noipa))
#else
#define NAMED __attribute__((noinline))
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What one function has asked of the allocator. */
struct site {
	const char *function;
	uint64_t bytes;
	uint64_t objects;
};

/* Counts the block and hands it back; ends the process if it is NULL. */
void *counted(struct site *site, void *block, size_t size);
/* Prints {"sites": {FUNCTION: {"bytes": B, "objects": N}, ...}}. */
void print_sites(const struct site *sites, size_t count);

void print(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fail(const char *reason) __attribute__((noreturn));
uint64_t number_argument(int argc, char **argv, int index, uint64_t fallback);

void wait_for_go(void);
/* Whether to run round number `done`. With 0 `rounds`, work goes on until SIGTERM. */
bool more_rounds(uint64_t done, uint64_t rounds);

uint64_t next_random(uint64_t *state);

#ifdef __cplusplus
}
#endif
