#include "target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/user_file.h"

#define STAT_FLAGS 9
#define STAT_CHILDREN_USER 16
#define STAT_CHILDREN_SYSTEM 17
#define STAT_START_TIME 22
#define STAT_VIRTUAL_SIZE 23
#define STAT_PENDING_SIGNALS 31
#define STAT_SIZE 1024
/* In the kernel's include/linux/sched.h */
#define PF_EXITING 0x4
#define PF_SIGNALED 0x400

/* The oldest thread is taken, so only a process that keeps none for long needs more than two. */
#define MAX_THREAD_TRIES 8
#define EXIT_POLL_US 200
#define MAX_EXIT_POLLS 100

/* 0 if it is not there. */
static uint64_t stat_field(const char *stat, int number)
{
	/* The name, field 2, may hold anything. */
	const char *field = strrchr(stat, ')');

	for (int i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

/* By this path, a number that has passed to another process's thread gives nothing. */
static char *read_thread_stat(const struct process *process, int tid, char stat[STAT_SIZE])
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d/stat", tid);
	return read_proc(process->pid, name, stat, STAT_SIZE);
}

bool process__has_live_thread(const struct process *process, int tid)
{
	char stat[STAT_SIZE];

	read_thread_stat(process, tid, stat);
	/* When one thread ends the process, the others get a SIGKILL. */
	return stat_field(stat, STAT_VIRTUAL_SIZE) &&
	       !(stat_field(stat, STAT_FLAGS) & (PF_EXITING | PF_SIGNALED)) &&
	       !(stat_field(stat, STAT_PENDING_SIGNALS) & 1 << (SIGKILL - 1));
}

void process__await_thread_exit(const struct process *process, int tid)
{
	char stat[STAT_SIZE];

	for (int polls = 0; polls < MAX_EXIT_POLLS &&
			    stat_field(read_thread_stat(process, tid, stat), STAT_VIRTUAL_SIZE);
	     polls++)
		usleep(EXIT_POLL_US);
}

/* 0 if there is none. All that a list has may have exited since, and left newer ones behind. */
static int oldest_live_thread(const struct process *process)
{
	pid_list threads = { 0 };
	int found = 0, newest = process->pid;

	for (int tries = 0; !found && tries < MAX_THREAD_TRIES; tries++) {
		threads.count = 0;
		list_threads(process->pid, &threads);
		for (size_t i = 0; !found && i < threads.count; i++) {
			if (process__has_live_thread(process, threads.items[i]))
				found = threads.items[i];
		}
		if (!threads.count || *vec_last(&threads) == newest)
			break;
		newest = *vec_last(&threads);
	}
	vec_free(&threads);
	return found;
}

bool process__find_thread(struct process *process)
{
	return process__has_live_thread(process, process->tid) ||
	       process__next_thread(process, process->tid, 0);
}

int process__next_thread(const struct process *process, int tid, int tries)
{
	if (tries >= MAX_THREAD_TRIES || process__has_ended(process) ||
	    process__has_live_thread(process, tid))
		return 0;
	tid = oldest_live_thread(process);
	/* Only a hint of where to look first, so readers may change it too. */
	if (tid)
		((struct process *)process)->tid = tid;
	return tid;
}

/* The start of a file that is empty or gone for a thread that has exited; or "". */
static char *read_entry(const struct process *process, const char *name, char *text, size_t size)
{
	text[0] = '\0';
	for_live_thread(tid, process) {
		if (read_proc(tid, name, text, size)[0])
			break;
	}
	return text;
}

static long read_status_number(const struct process *process, const char *label)
{
	long number = -1;

	for_live_thread(tid, process)
		number = thread_status_number(tid, label);
	return number;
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
	for_live_thread(tid, process) {
		process->root_fd = open_proc(O_PATH, "%d/root", tid);
		if (process->root_fd >= 0)
			return 0;
	}
	if (process__find_thread(process))
		return 0;
	process__close(process);
	return -ESRCH;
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

/*
 * To read its executable could stall. Its auxiliary vector is pairs of a small type and a value,
 * and with 32-bit words, the two make one large number.
 */
static bool is_32_bit(const struct process *process)
{
	uint64_t words[8] = { 0 };

	read_entry(process, "auxv", (char *)words, sizeof(words));
	return (words[0] | words[2] | words[4]) > UINT32_MAX;
}

int process__check(const struct process *process, int open_error, struct error *error)
{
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
	if (is_32_bit(process)) {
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
	char stat[STAT_SIZE];

	return stat_field(read_proc(process->pid, "stat", stat, sizeof(stat)), number) *
	       (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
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

	for_live_thread(tid, process) {
		/* A thread that has exited shows all zeroes. */
		if (process->pidfd >= 0 && read_proc(tid, "statm", sizes, sizeof(sizes))[0] > '0')
			return strtoull(strchrnul(sizes, ' '), NULL, 10) * (uint64_t)getpagesize();
	}
	return 0;
}

bool process__started_after(const struct process *process, uint64_t time_ns)
{
	uint64_t start_ns = stat_time_ns(process, STAT_START_TIME);
	/* That is on our time namespace's boot clock, and wraps if it is before that clock's 0. */
	uint64_t since_boot_ns = time_ns + clock_ns(CLOCK_BOOTTIME) - now_ns();

	return start_ns && (int64_t)(start_ns - since_boot_ns) > (int64_t)NS_PER_MS;
}

bool process__runs(const struct process *process, const struct elf_file *file)
{
	struct stat program, other;
	char path[32];

	for_live_thread(tid, process) {
		snprintf(path, sizeof(path), "/proc/%d/exe", tid);
		if (stat_cached(AT_FDCWD, path, &program))
			return stat_cached(elf_file__fd(file), "", &other) &&
			       program.st_dev == other.st_dev && program.st_ino == other.st_ino;
	}
	return false;
}

bool process__identify(const struct process *process, struct process_identity *identity)
{
	long own_pid = thread_status_number(process->pid, "NStgid:");
	long user = read_status_number(process, "Uid:");

	*identity = (struct process_identity){ 0 };
	/* Signal 0 is not sent. It tells that the PID is still this process's. */
	if (user < 0 || process->pidfd < 0 ||
	    (syscall(SYS_pidfd_send_signal, process->pidfd, 0, NULL, 0) && errno == ESRCH))
		return false;
	*identity =
		(struct process_identity){ own_pid > 0 ? (int)own_pid : process->pid, (uid_t)user };
	return true;
}

struct sandbox *process__new_sandbox(const struct process *process, sandbox_setup *setup)
{
	struct process_identity identity;

	process__identify(process, &identity);
	return sandbox__new_for(identity.user, setup);
}

bool process__has_seccomp(const struct process *process)
{
	return read_status_number(process, "Seccomp:") > 0;
}

uint64_t process__file_size_limit(const struct process *process)
{
	static const char label[] = "Max file size";
	char limits[512];
	const char *line = strstr(read_entry(process, "limits", limits, sizeof(limits)), label);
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

	if (process->pidfd < 0)
		return false;
	for_live_thread(tid, process) {
		ssize_t length = process_vm_readv(tid, &here, 1, &there, 1, 0);

		if (length >= 0 || errno != ESRCH)
			return length == (ssize_t)size;
	}
	return false;
}
