/*
 * forker [COMMAND...]: forks at the first go. The child allocates at the second, and then becomes
 * COMMAND. The parent allocates once the child has ended.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static NAMED void allocate(int objects, size_t size)
{
	struct site site = { .function = "allocate" };

	for (int i = 0; i < objects; i++)
		free(counted(&site, malloc(size), size));
	print_sites(&site, 1);
}

static int run_child(char **command)
{
	wait_for_go();
	allocate(70, 300);
	if (!command[0])
		return 0;
	execv(command[0], command);
	fail("cannot run the command");
}

int main(int argc, char **argv)
{
	int status;

	(void)argc;
	wait_for_go();

	pid_t child = fork();

	if (child == 0)
		return run_child(argv + 1);
	if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
		fail("the child failed");
	allocate(50, 1000);
	return 0;
}
