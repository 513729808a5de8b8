#include "target/launch.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/arch.h"

#define MAX_LINKER_STOPS 100000
#define MAX_LINKER_SIZE (1 << 20)
#define SYSCALL_STOP (SIGTRAP | 0x80)

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALED = 128,
};

static _Noreturn void run_child(int channel, char **argv, int (*prepare)(void *context),
				void *context)
{
	char go;
	int err;

	if (read(channel, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	err = -prepare(context);
	if (!err) {
		execvp(argv[0], argv);
		err = errno;
	}
	send(channel, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch__fork(struct launch *launch, char **argv, int (*prepare)(void *context), void *context,
		 struct error *error)
{
	int ends[2];

	*launch = (struct launch){ .command = argv[0], .channel = -1, .pid = -1 };
	if (!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		launch->pid = fork();
	if (launch->pid < 0)
		return error__set(error, -errno, "cannot start %s: %s", argv[0], strerror(errno));
	if (!launch->pid) {
		close(ends[0]);
		run_child(ends[1], argv, prepare, context);
	}
	close(ends[1]);
	launch->channel = ends[0];
	return 0;
}

static bool note_end(struct launch *launch, int status)
{
	if (WIFEXITED(status) || WIFSIGNALED(status)) {
		launch->ended = true;
		launch->held = false;
		launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		launch->status =
			WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALED + WTERMSIG(status);
	}
	return launch->ended;
}

/* Returns the stop's signal and event, or 0 if the command ended or got a signal of its own. */
static int wait_for_stop(struct launch *launch)
{
	int status = 0;

	if (waitpid(launch->pid, &status, 0) < 0 || note_end(launch, status))
		return 0;
	if (status >> 16 || WSTOPSIG(status) == SYSCALL_STOP)
		return status >> 8;
	launch->pending_signal = WSTOPSIG(status);
	return 0;
}

static bool has_dynamic_linker(int pid)
{
	Elf64_auxv_t entry = { 0 };
	char path[32];
	FILE *auxv;

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);
	auxv = fopen(path, "re");
	while (auxv && entry.a_type != AT_BASE && fread(&entry, sizeof(entry), 1, auxv))
		;
	if (auxv)
		fclose(auxv);
	return entry.a_type == AT_BASE && entry.a_un.a_val;
}

/* Linkers map every library first, and then relocate each and make its relocations read-only. */
static void run_through_linker(struct launch *launch)
{
	struct __ptrace_syscall_info call;
	uint64_t linker = 0;

	for (int stops = 0; stops < MAX_LINKER_STOPS; stops++) {
		if (ptrace(PTRACE_SYSCALL, launch->pid, NULL, NULL) ||
		    wait_for_stop(launch) != SYSCALL_STOP ||
		    ptrace(PTRACE_GET_SYSCALL_INFO, launch->pid, sizeof(call), &call) < 0 ||
		    call.arch != arch.audit_arch)
			return;
		if (call.op != PTRACE_SYSCALL_INFO_ENTRY)
			continue;
		linker = linker ?: call.instruction_pointer;
		if ((call.entry.nr == SYS_mprotect && call.entry.args[2] == PROT_READ) ||
		    llabs((long long)(call.instruction_pointer - linker)) > MAX_LINKER_SIZE)
			return;
	}
}

static void close_channel(struct launch *launch)
{
	if (launch->channel >= 0)
		close(launch->channel);
	launch->channel = -1;
}

int launch__start(struct launch *launch, struct error *error)
{
	int err = 0;

	launch->held = !ptrace(PTRACE_SEIZE, launch->pid, NULL,
			       (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD));
	launch->started = true;
	send(launch->channel, "", 1, MSG_NOSIGNAL);
	if (launch->held && wait_for_stop(launch) != (SIGTRAP | PTRACE_EVENT_EXEC << 8))
		launch__release(launch);
	if (read(launch->channel, &err, sizeof(err)) != sizeof(err))
		err = 0;
	close_channel(launch);
	if (err) {
		launch__reap(launch);
		error__set(error, -err, "cannot run %s: %s", launch->command, strerror(err));
		return error__cure(
			error, -err, "%s",
			err == ENOENT
				? "check its name; sudo has a PATH of its own, so give the full path"
				: "check that it is a program, and that you may run it");
	}
	if (launch->held && has_dynamic_linker(launch->pid))
		run_through_linker(launch);
	return 0;
}

void launch__release(struct launch *launch)
{
	if (launch->held)
		ptrace(PTRACE_DETACH, launch->pid, NULL, (long)launch->pending_signal);
	launch->held = false;
}

void launch__reap(struct launch *launch)
{
	int status;

	launch__release(launch);
	close_channel(launch);
	while (!launch->ended && waitpid(launch->pid, &status, 0) > 0)
		note_end(launch, status);
}
