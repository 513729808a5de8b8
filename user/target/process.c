#include "target/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/clock.h"

#define STAT_CHILDREN_USER 16
#define STAT_CHILDREN_SYSTEM 17
#define STAT_START_TIME 22

static bool has_memory(int tid)
{
	char sizes[8];

	return read_proc(tid, "statm", sizes, sizeof(sizes))[0] > '0';
}

bool process__find_thread(struct process *process)
{
	pid_list threads = { 0 };
	bool found = has_memory(process->pid);

	process->tid = process->pid;
	if (!found)
		list_threads(process->pid, &threads);
	for (size_t i = 0; !found && i < threads.count; i++) {
		found = has_memory(threads.items[i]);
		if (found)
			process->tid = threads.items[i];
	}
	vec_free(&threads);
	return found;
}

int process__open(struct process *process, int pid)
{
	*process = (struct process){ .pid = pid, .tid = pid, .root_fd = -1 };
	process->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (process->pidfd < 0)
		return -errno;
	if (clock_getcpuclockid(pid, &process->cpu_clock) || !process__find_thread(process)) {
		process__close(process);
		return -ESRCH;
	}
	process->root_fd = open_proc(O_PATH, "%d/root", process->tid);
	return 0;
}

void process__close(struct process *process)
{
	if (process->pidfd >= 0)
		close(process->pidfd);
	if (process->root_fd >= 0)
		close(process->root_fd);
	process->pidfd = process->root_fd = -1;
}

static int explain_open_error(int pid, int err, struct error *error)
{
	long owner = thread_status_number(pid, "Tgid:");

	if (owner < 0) {
		error__set(error, -ESRCH, "there is no process with PID %d", pid);
		return error__cure(
			error, -ESRCH,
			"find the PID with `pgrep -a NAME`; for a container, use the PID that the host sees");
	}
	if (owner != pid) {
		error__set(error, -EINVAL, "%d is a thread of process %ld", pid, owner);
		return error__cure(error, -EINVAL, "use -p %ld, which covers all its threads",
				   owner);
	}
	if (err != -ESRCH)
		return error__set(error, err, "cannot open process %d: %s", pid, strerror(-err));
	error__set(error, err, "process %d has no memory: it has ended, or is a kernel thread",
		   pid);
	return error__cure(error, err, "name a running program, or launch one: gctrace -- COMMAND");
}

int process__check(const struct process *process, int open_error, struct error *error)
{
	char ident[EI_NIDENT] = "";

	if (process->pid == getpid())
		return error__set(error, -EINVAL, "PID %d is gctrace itself; name another process",
				  process->pid);
	if (open_error)
		return explain_open_error(process->pid, open_error, error);
	if (process->root_fd < 0) {
		error__set(error, -EPERM, "not allowed to look into process %d", process->pid);
		return error__cure(error, -EPERM,
				   "run gctrace with sudo; in a container, add CAP_SYS_PTRACE");
	}
	if (read_proc(process->tid, "exe", ident, sizeof(ident))[EI_CLASS] == ELFCLASS32) {
		error__set(error, -ENOTSUP,
			   "process %d is a 32-bit program, which gctrace cannot trace",
			   process->pid);
		return error__cure(error, -ENOTSUP, "trace a 64-bit build of it");
	}
	return 0;
}

bool process__has_ended(const struct process *process)
{
	struct pollfd ended = { .fd = process->pidfd, .events = POLLIN };

	return process->pidfd < 0 || poll(&ended, 1, 0) > 0;
}

/* A field of /proc/PID/stat that counts clock ticks; 0 if it cannot be read. */
static uint64_t stat_time_ns(const struct process *process, int number)
{
	char stat[1024];
	/* The name, field 2, may hold anything. */
	const char *field = strrchr(read_proc(process->pid, "stat", stat, sizeof(stat)), ')');

	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)) : 0;
}

uint64_t process__cpu_ns(const struct process *process)
{
	return process->pidfd < 0 ? 0 : clock_ns(process->cpu_clock);
}

uint64_t process__reaped_cpu_ns(const struct process *process)
{
	return stat_time_ns(process, STAT_CHILDREN_USER) +
	       stat_time_ns(process, STAT_CHILDREN_SYSTEM);
}

uint64_t process__resident_size(const struct process *process)
{
	char sizes[64];
	const char *second = strchr(read_proc(process->tid, "statm", sizes, sizeof(sizes)), ' ');

	return second && process->pidfd >= 0 ? strtoull(second, NULL, 10) * (uint64_t)getpagesize()
					     : 0;
}

bool process__started_after(const struct process *process, uint64_t time_ns)
{
	uint64_t suspended_ns = clock_ns(CLOCK_BOOTTIME) - now_ns();

	return stat_time_ns(process, STAT_START_TIME) > time_ns + suspended_ns + NS_PER_MS;
}

bool process__runs(const struct process *process, const struct elf_file *file)
{
	struct stat program, other;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", process->tid);
	return !stat(path, &program) && !fstat(elf_file__fd(file), &other) &&
	       program.st_dev == other.st_dev && program.st_ino == other.st_ino;
}

bool process__identify(const struct process *process, struct process_identity *identity)
{
	long own_pid = thread_status_number(process->pid, "NStgid:");
	long user = thread_status_number(process->tid, "Uid:");

	*identity = (struct process_identity){ 0 };
	/* Signal 0 is not sent. It tells that the PID is still this process's. */
	if (user < 0 || process->pidfd < 0 ||
	    (syscall(SYS_pidfd_send_signal, process->pidfd, 0, NULL, 0) && errno == ESRCH))
		return false;
	*identity =
		(struct process_identity){ own_pid > 0 ? (int)own_pid : process->pid, (uid_t)user };
	return true;
}

bool process__has_seccomp(const struct process *process)
{
	return thread_status_number(process->tid, "Seccomp:") > 0;
}

uint64_t process__file_size_limit(const struct process *process)
{
	static const char label[] = "Max file size";
	char limits[512];
	const char *line = strstr(read_proc(process->tid, "limits", limits, sizeof(limits)), label);
	char *end;
	uint64_t limit;

	if (!line)
		return 0;
	limit = strtoull(line + strlen(label), &end, 10);
	return end == line + strlen(label) ? UINT64_MAX : limit;
}

void process__read_comm(const struct process *process, char comm[COMM_SIZE])
{
	char line[COMM_SIZE + 1];
	size_t length = strlen(read_proc(process->pid, "comm", line, sizeof(line)));

	snprintf(comm, COMM_SIZE, "%.*s", length ? (int)length - 1 : 0, line);
}

void process__list_children(const struct process *process, pid_list *children)
{
	pid_list threads = { 0 };
	char *word = NULL;
	size_t size = 0;

	list_threads(process->pid, &threads);
	vec_for_each(tid, &threads) {
		FILE *list = open_proc_stream(
			open_proc(O_RDONLY, "%d/task/%d/children", process->pid, *tid));

		if (!list)
			continue;
		while (getdelim(&word, &size, ' ', list) > 1)
			vec_push(children, (int)strtol(word, NULL, 10));
		fclose(list);
	}
	free(word);
	vec_free(&threads);
}

bool process__read(const struct process *process, uint64_t address, void *buffer, size_t size)
{
	struct iovec here = { buffer, size }, there = { (void *)address, size };

	return process->pidfd >= 0 &&
	       process_vm_readv(process->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
