#include "target/seize.h"

#include <errno.h>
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
