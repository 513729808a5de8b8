/* Allocates after its main thread has exited, when /proc/PID no longer describes it. */
#include <pthread.h>
#include <stdlib.h>

#include "workload.h"

static pthread_t main_thread;

static NAMED void *survivor(void *unused)
{
	struct site site = { .function = "survivor" };

	(void)unused;
	pthread_join(main_thread, NULL);
	wait_for_go();
	for (int i = 0; i < 100; i++)
		free(counted(&site, malloc(500), 500));
	print_sites(&site, 1);
	_Exit(0);
}

int main(void)
{
	pthread_t thread;

	main_thread = pthread_self();
	if (pthread_create(&thread, NULL, survivor, NULL))
		fail("cannot start a thread");
	pthread_exit(NULL);
}
