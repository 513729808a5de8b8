#include "util/shelter.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"

#define STACK_SIZE (128 << 10)

struct shelter {
	void (*job)(void *argument);
	void *argument;
	pid_t owner;
	uint64_t thread_ns; /* of the thread that it stands in for */
	uint64_t counted_ns;
	bool has_run;
};

struct call {
	long number;
	long arguments[3];
	long result;
};

/* A shelter borrows all thread-local state, libc's too, while its thread only waits. */
static _Thread_local struct shelter *current;
static _Thread_local uint64_t thread_sheltered_ns;
static uint64_t process_sheltered_ns;

static void count_cpu(struct shelter *shelter, uint64_t so_far_ns)
{
	uint64_t new_ns = so_far_ns > shelter->counted_ns ? so_far_ns - shelter->counted_ns : 0;

	shelter->counted_ns += new_ns;
	thread_sheltered_ns += new_ns;
	__atomic_fetch_add(&process_sheltered_ns, new_ns, __ATOMIC_RELAXED);
}

/* By SIGKILL, which neither a stop nor a lock that a dead thread holds can put off. */
static void end_with_owner(const struct shelter *shelter)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != shelter->owner)
		_exit(0);
}

static int enter(void *argument)
{
	struct shelter *shelter = argument;

	setsid();
	prctl(PR_SET_NAME, SHELTER_NAME);
	end_with_owner(shelter);
	current = shelter;
	shelter->job(shelter->argument);
	current = NULL;
	shelter->has_run = true;
	return 0;
}

static uint64_t to_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void await(struct shelter *shelter, pid_t pid)
{
	struct rusage usage = { 0 };
	int status = 0;

	/* libc's wrapper would touch the state that is on loan. */
	syscall(SYS_wait4, pid, &status, __WCLONE, &usage);
	/* It may have held a lock, so its sudden end is ours, as a thread's would be. */
	if (status) {
		static const char why[] = "gctrace: cannot go on without its process " SHELTER_NAME
					  ", which was killed or failed\n";

		(void)!write(STDERR_FILENO, why, sizeof(why) - 1);
		_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	}
	count_cpu(shelter, to_ns(usage.ru_utime) + to_ns(usage.ru_stime));
}

/* Not inlined: a job that has to run unsheltered needs the room on the stack. */
static __attribute__((noinline)) void try_in_process(struct shelter *shelter)
{
	_Alignas(16) char stack[STACK_SIZE];
	sigset_t all, before;
	pid_t pid;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid = clone(enter, stack + sizeof(stack), CLONE_VM | CLONE_FILES, shelter);
	if (pid > 0)
		await(shelter, pid);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void shelter__run(void (*job)(void *argument), void *argument)
{
	struct shelter shelter = { .job = job,
				   .argument = argument,
				   .owner = getpid(),
				   .thread_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) };

	try_in_process(&shelter);
	if (!shelter.has_run)
		job(argument);
}

static void make_call(void *argument)
{
	struct call *call = argument;
	long result;

	/* This interrupts no call, but wakes a shelter that was stopped in one. */
	if (current)
		prctl(PR_SET_PDEATHSIG, SIGCONT);
	result = syscall(call->number, call->arguments[0], call->arguments[1], call->arguments[2]);
	call->result = result < 0 ? -errno : result;
	if (current)
		end_with_owner(current);
}

long shelter__syscall(long number, long first, long second, long third)
{
	struct call call = { number, { first, second, third }, 0 };

	if (current)
		make_call(&call);
	else
		shelter__run(make_call, &call);
	return call.result;
}

uint64_t shelter__thread_cpu_ns(void)
{
	uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!current)
		return own_ns + thread_sheltered_ns;
	count_cpu(current, own_ns);
	return current->thread_ns + thread_sheltered_ns;
}

uint64_t shelter__process_cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
	       __atomic_load_n(&process_sheltered_ns, __ATOMIC_RELAXED);
}
