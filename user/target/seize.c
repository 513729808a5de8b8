#include "target/seize.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <unistd.h>

static int explain_other_tracer(const struct process *process, int tracer, struct error *error)
{
	struct process other = { .pid = (int)thread_status_number(tracer, "Tgid:") };
	char comm[COMM_SIZE];

	process__read_comm(&other, comm);
	error__set(error, -EBUSY, "process %d is already being debugged, by %s (pid %d)",
		   process->pid, comm, other.pid);
	return error__cure(error, -EBUSY,
			   "a process has one tracer at a time: detach that one first");
}

int seize_thread(const struct process *process, int tid, long options, struct error *error)
{
	int err = ptrace(PTRACE_SEIZE, tid, 0, options) ? -errno : 0;
	long tracer;

	if (!err || err == -ESRCH)
		return err;
	tracer = thread_status_number(tid, "TracerPid:");
	if (tracer == gettid())
		return -EALREADY;
	if (tracer > 0)
		return explain_other_tracer(process, (int)tracer, error);
	if (strchr("ZX", thread_state(tid)))
		return -ESRCH;
	error__set(error, err, "not allowed to hold process %d with ptrace: %s", process->pid,
		   strerror(-err));
	return error__cure(
		error, err,
		"run gctrace with sudo, and in a container with CAP_SYS_PTRACE; kernel.yama.ptrace_scope must be below 3, and no debugger outside the container attached");
}

struct tracing_thread {
	void (*trace)(void *context);
	void *context;
	int tid;
};

static void *start_tracing(void *argument)
{
	struct tracing_thread *thread = argument;

	thread->tid = gettid();
	thread->trace(thread->context);
	return NULL;
}

int run_tracing_thread(void (*trace)(void *context), void (*meanwhile)(void *context),
		       void *context, struct error *error)
{
	struct tracing_thread thread = { trace, context, 0 };
	pthread_t handle;
	int err = -pthread_create(&handle, NULL, start_tracing, &thread);

	if (err)
		return error__set(error, -ENOMEM, "cannot start a thread: %s", strerror(-err));
	if (meanwhile)
		meanwhile(context);
	pthread_join(handle, NULL);
	/* It can be joined a moment before it has let go. */
	while (!tgkill(getpid(), thread.tid, 0))
		sched_yield();
	return 0;
}
