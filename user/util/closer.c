#include "util/closer.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"

#define STACK_SIZE (16 << 10)

static uint64_t used_ns;

/* It shares our memory and may outlive a thread that holds a lock there, so it only makes calls. */
static int close_in_own_session(void *fd)
{
	syscall(SYS_setsid);
	syscall(SYS_close, (int)(intptr_t)fd);
	return 0;
}

static uint64_t to_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

void close_out_of_reach(int fd)
{
	_Alignas(16) char stack[STACK_SIZE];
	sigset_t all, before;
	struct rusage usage;
	pid_t closer;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	closer = clone(close_in_own_session, stack + sizeof(stack),
		       CLONE_VM | CLONE_FILES | CLONE_VFORK, (void *)(intptr_t)fd);
	if (closer < 0)
		close(fd);
	else if (wait4(closer, NULL, __WCLONE, &usage) == closer)
		__atomic_fetch_add(&used_ns, to_ns(usage.ru_utime) + to_ns(usage.ru_stime),
				   __ATOMIC_RELAXED);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

uint64_t closers_cpu_ns(void)
{
	return __atomic_load_n(&used_ns, __ATOMIC_RELAXED);
}
