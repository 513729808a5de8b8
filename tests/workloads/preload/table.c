/* A full table, whose entries are replaced one by one. It leaks nothing. */
#include <stdlib.h>
#include <string.h>

#include "../workload.h"

enum {
	ENTRIES = 8000,
	ENTRY_SIZE = 4096
};

static void *entries[ENTRIES];
/* Or a sampled estimate of the table could by chance be larger than the whole RSS. */
static volatile char other_memory[ENTRIES][ENTRY_SIZE];

static NAMED void replace_all(void)
{
	for (size_t i = 0; i < ENTRIES; i++) {
		free(entries[i]);
		entries[i] = malloc(ENTRY_SIZE);
		if (!entries[i])
			fail("out of memory");
		memset(entries[i], 1, ENTRY_SIZE);
	}
}

int main(void)
{
	for (size_t i = 0; i < ENTRIES; i++)
		other_memory[i][0] = 1;
	replace_all();
	wait_for_go();
	replace_all();
	wait_for_go();
	return 0;
}
