/*
 * relay THREADS: its first thread and so many more do nothing, and each exits at a SIGUSR1. The
 * newest thread allocates for each line of input.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

/* pthread_exit() would load a library, and allocate. */
static void exit_thread(int signal)
{
	(void)signal;
	syscall(SYS_exit, 0); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static NAMED void *survivor(void *unused)
{
	struct site site = { .function = "survivor" };
	char letter;

	print("{\"ready\": %d}\n", getpid());
	while (read(STDIN_FILENO, &letter, 1) > 0) {
		if (letter != '\n')
			continue;
		for (int i = 0; i < 100; i++)
			free(counted(&site, malloc(500), 500));
		print_sites(&site, 1);
	}
	_Exit(0);
	return unused;
}

int main(int argc, char **argv)
{
	uint64_t idlers = number_argument(argc, argv, 1, 0);
	pthread_t thread;

	signal(SIGUSR1, exit_thread);
	for (uint64_t i = 0; i <= idlers; i++) {
		if (pthread_create(&thread, NULL, i < idlers ? idle : survivor, NULL))
			fail("cannot start a thread");
	}
	idle(NULL);
}
