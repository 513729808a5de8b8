#include "kernel/worker_process.h"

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

struct worker_process {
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

/* A worker process borrows all thread-local state, libc's too, while its thread only waits. */
static _Thread_local struct worker_process *current;
static _Thread_local uint64_t thread_workers_ns;
static uint64_t process_workers_ns;

static void count_cpu(struct worker_process *worker, uint64_t so_far_ns)
{
	uint64_t new_ns = so_far_ns > worker->counted_ns ? so_far_ns - worker->counted_ns : 0;

	worker->counted_ns += new_ns;
	thread_workers_ns += new_ns;
	__atomic_fetch_add(&process_workers_ns, new_ns, __ATOMIC_RELAXED);
}

/* By SIGKILL, which neither a stop nor a lock that a dead thread holds can put off. */
static void end_with_owner(const struct worker_process *worker)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != worker->owner)
		_exit(0);
}

static int enter(void *argument)
{
	struct worker_process *worker = argument;

	setsid();
	prctl(PR_SET_NAME, WORKER_PROCESS_NAME);
	end_with_owner(worker);
	current = worker;
	worker->job(worker->argument);
	current = NULL;
	worker->has_run = true;
	return 0;
}

static uint64_t to_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void await(struct worker_process *worker, pid_t pid)
{
	struct rusage usage = { 0 };
	int status = 0;

	/* libc's wrapper would touch the state that is on loan. */
	syscall(SYS_wait4, pid, &status, __WCLONE, &usage);
	/* It may have held a lock, so its sudden end is ours, as a thread's would be. */
	if (status) {
		static const char why[] =
			"gctrace: cannot go on without its process " WORKER_PROCESS_NAME
			", which was killed or failed\n";

		(void)!write(STDERR_FILENO, why, sizeof(why) - 1);
		_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	}
	count_cpu(worker, to_ns(usage.ru_utime) + to_ns(usage.ru_stime));
}

/* Not inlined: a job that has to run in its thread needs the room on the stack. */
static __attribute__((noinline)) void try_in_process(struct worker_process *worker)
{
	_Alignas(16) char stack[STACK_SIZE];
	sigset_t all, before;
	pid_t pid;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid = clone(enter, stack + sizeof(stack), CLONE_VM | CLONE_FILES, worker);
	if (pid > 0)
		await(worker, pid);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void worker_process__run(void (*job)(void *argument), void *argument)
{
	struct worker_process worker = { .job = job,
					 .argument = argument,
					 .owner = getpid(),
					 .thread_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) };

	try_in_process(&worker);
	if (!worker.has_run)
		job(argument);
}

static void make_call(void *argument)
{
	struct call *call = argument;
	long result;

	/* This interrupts no call, but wakes a worker that was stopped in one. */
	if (current)
		prctl(PR_SET_PDEATHSIG, SIGCONT);
	result = syscall(call->number, call->arguments[0], call->arguments[1], call->arguments[2]);
	call->result = result < 0 ? -errno : result;
	if (current)
		end_with_owner(current);
}

long worker_process__syscall(long number, long first, long second, long third)
{
	struct call call = { number, { first, second, third }, 0 };

	if (current)
		make_call(&call);
	else
		worker_process__run(make_call, &call);
	return call.result;
}

uint64_t worker_process__thread_cpu_ns(void)
{
	uint64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!current)
		return own_ns + thread_workers_ns;
	count_cpu(current, own_ns);
	return current->thread_ns + thread_workers_ns;
}

uint64_t worker_process__process_cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) +
	       __atomic_load_n(&process_workers_ns, __ATOMIC_RELAXED);
}
