#include "workload.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t told_to_stop;

void fail(const char *reason)
{
	fprintf(stderr, "workload: %s\n", reason);
	_exit(1);
}

/* Not printf, whose buffer comes from malloc. */
void print(const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (length < 0 || length >= (int)sizeof(text) ||
	    write(STDOUT_FILENO, text, length) != length)
		fail("cannot print");
}

void *counted(struct site *site, void *block, size_t size)
{
	if (!block)
		fail("out of memory");
	site->bytes += size;
	site->objects++;
	return block;
}

void print_sites(const struct site *sites, size_t count)
{
	print("{\"sites\": {");
	for (size_t i = 0; i < count; i++)
		print("%s\"%s\": {\"bytes\": %" PRIu64 ", \"objects\": %" PRIu64 "}", i ? ", " : "",
		      sites[i].function, sites[i].bytes, sites[i].objects);
	print("}}\n");
}

uint64_t number_argument(int argc, char **argv, int index, uint64_t fallback)
{
	if (index >= argc)
		return fallback;

	char *end;
	uint64_t number = strtoull(argv[index], &end, 10);

	if (end == argv[index] || *end)
		fail("an argument is not a number");
	return number;
}

static void note_stop(int signal_number)
{
	(void)signal_number;
	told_to_stop = 1;
}

void wait_for_go(void)
{
	struct sigaction action = { .sa_handler = note_stop, .sa_flags = SA_RESTART };
	char byte;

	sigaction(SIGTERM, &action, NULL);
	print("{\"ready\": %d}\n", getpid());
	/* Byte by byte: the next line may be meant for a child. */
	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		continue;
}

bool more_rounds(uint64_t done, uint64_t rounds)
{
	return rounds ? done < rounds : !told_to_stop;
}

uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return *state >> 32;
}
