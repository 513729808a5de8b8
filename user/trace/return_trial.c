#include "trace/return_trial.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/calibrate.h"

/* The empty statement keeps the call from being optimized away. */
static __attribute__((noinline)) void just_return(void)
{
	__asm__ volatile("");
}

/* A trap that is caught leaves no core and no line in the kernel's log. */
static void give_up(int signal_number)
{
	_exit(signal_number);
}

static __attribute__((noreturn)) void return_under_seccomp(int go_fd)
{
	struct sock_filter only_exit[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	struct sock_fprog filter = { ARRAY_SIZE(only_exit), only_exit };
	void (*volatile probed)(void) = just_return;
	char nothing;

	signal(SIGSYS, give_up);
	if (read(go_fd, &nothing, 1) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
		_exit(EXIT_FAILURE);
	probed();
	_exit(EXIT_SUCCESS);
}

static int probe_return_in(pid_t child, struct kernel *kernel, links *attached)
{
	struct link_request request = {
		.kind = kernel->link_kind,
		.program = kernel__program(kernel, kernel->link_kind),
		.file_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC),
		.tid = child,
	};
	int err;

	vec_push(&request.points,
		 (struct link_point){ offset_in_executable(just_return), .on_return = true });
	err = links__attach(attached, &request);
	close(request.file_fd);
	vec_free(&request.points);
	return err;
}

static bool child_survives(struct kernel *kernel, struct workers *workers)
{
	links attached = { 0 };
	int go[2], status, err;
	bool has_survived;
	pid_t child;

	if (pipe2(go, O_CLOEXEC))
		return false;
	child = fork();
	if (!child) {
		close(go[1]);
		return_under_seccomp(go[0]);
	}
	err = probe_return_in(child, kernel, &attached);
	close(go[0]);
	close(go[1]);
	has_survived = child > 0 && waitpid(child, &status, 0) == child && !status && !err;
	links__close_later(&attached, workers);
	return has_survived;
}

bool return_probes_are_safe(struct kernel *kernel, struct workers *workers)
{
	if (!kernel->has_tried_return)
		kernel->return_is_safe = child_survives(kernel, workers);
	kernel->has_tried_return = true;
	return kernel->return_is_safe;
}
