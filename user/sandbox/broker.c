/*
 * The broker is a new exec, so that no parser inherits gctrace's memory, with its stack samples and
 * its token. Each job has a thread with a table of descriptors of its own. A file system that
 * stalls then holds up that thread alone, even in close().
 */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/parser.h"
#include "util/alloc.h"
#include "util/clock.h"
#include "util/hashmap.h"
#include "util/text.h"
#include "util/user_file.h"

/* A parser runs on the stack of the thread that forked it. */
#define STACK_SIZE (2 << 20)
/* gctrace keeps fewer parsers than these. The rest are stuck, and cannot be ended. */
#define MAX_JOBS_OF_OWNER 128
#define MAX_JOBS 1024
#define MAX_CANDIDATES_SIZE (256 << 10)
#define MAX_WAIT_AT_END_NS (50 * NS_PER_MS)

static struct {
	sem_t is_taken; /* a job, so that the next needs a thread */
	bool is_ending;
	pthread_mutex_t lock;
	pthread_cond_t is_done;
	struct hashmap jobs_of_owner;
	size_t jobs;
} broker = { .lock = PTHREAD_MUTEX_INITIALIZER, .is_done = PTHREAD_COND_INITIALIZER };

/* Returns whether that is within the limits. */
static bool count_job(const struct origin *origin, int change)
{
	/* One file system that has stalled must not cost root the system's libraries. */
	uint64_t owner = origin->owner ?: UINT64_C(1) << 63 | origin->device;
	uint64_t owned;
	bool is_allowed;

	pthread_mutex_lock(&broker.lock);
	owned = hashmap__insert(&broker.jobs_of_owner, owner)->value += (uint64_t)change;
	if (!owned)
		hashmap__remove(&broker.jobs_of_owner, owner);
	broker.jobs += (size_t)change;
	is_allowed = owned <= MAX_JOBS_OF_OWNER && (!origin->owner || broker.jobs <= MAX_JOBS);
	pthread_cond_signal(&broker.is_done);
	pthread_mutex_unlock(&broker.lock);
	return is_allowed;
}

static void send_error(int channel, int err)
{
	channel__send(channel, &(struct packet){ .word = err }, NULL);
}

/* Takes over `fd`, which may be an error. */
static void send_file(int channel, int fd, size_t taken)
{
	struct packet packet = { .word = MIN(fd, 0), .fds = { fd }, .fd_count = fd >= 0 };
	char path[PATH_MAX];

	message__put_number(&packet.message, taken);
	message__put_text(&packet.message, fd >= 0 && path_of_descriptor(fd, path) ? path : NULL);
	channel__send(channel, &packet, NULL);
	packet__clear(&packet);
}

/* Until the parser ends, or gctrace hangs up. */
static void open_files(const struct job *job, int parser_fd)
{
	struct pollfd fds[] = { { parser_fd, POLLIN, 0 }, { job->channel, POLLRDHUP, 0 } };
	struct packet request;

	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0 && !fds[1].revents &&
	       !channel__receive(parser_fd, &request, MAX_CANDIDATES_SIZE, 0, NULL)) {
		int fd;

		request.message.taken = MIN((uint64_t)request.word, request.message.size);
		fd = origin__open(&job->origin, &request.message);
		send_file(parser_fd, fd, request.message.taken);
		packet__clear(&request);
	}
}

/* Leaves it a zombie, so that it keeps its PID for as long as gctrace may read its clock. */
static int await_end(pid_t pid)
{
	struct rusage usage = { 0 };
	siginfo_t end = { 0 };

	syscall(SYS_waitid, P_PID, pid, &end, WEXITED | WNOWAIT, &usage);
	/* That came from outside, and is worth another try. */
	if (end.si_code == CLD_KILLED && end.si_status == SIGKILL)
		return -EPIPE;
	/* When memory runs out, the libraries exit or crash. */
	return end.si_code == CLD_EXITED || (uint64_t)usage.ru_maxrss << 10 > WORKING_MEMORY / 2
		       ? -E2BIG
		       : -EFAULT;
}

static void supervise(const struct job *job, pid_t pid, int parser_fd)
{
	struct pollfd hangup = { job->channel, POLLRDHUP, 0 };
	/* A parser must not keep this thread from seeing the hangup. */
	const struct timeval timeout = { .tv_sec = 1 };

	setsockopt(parser_fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(parser_fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	open_files(job, parser_fd);
	kill(pid, SIGKILL);
	send_error(job->channel, await_end(pid));
	shutdown(job->channel, SHUT_WR);
	(void)TEMP_FAILURE_RETRY(poll(&hangup, 1, -1));
	waitpid(pid, NULL, 0);
}

static void run_parser(const struct job *job)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) {
		send_error(job->channel, -ECHILD);
		return;
	}
	pid = fork();
	if (!pid)
		parser_run(job, ends[1]);
	close(ends[1]);
	if (pid > 0)
		supervise(job, pid, ends[0]);
	else
		send_error(job->channel, -ECHILD);
	close(ends[0]);
}

static void *take_job(void *unused)
{
	struct packet packet;
	struct job job;
	bool is_taken;

	unshare(CLONE_FILES);
	is_taken = !channel__receive(BROKER_JOBS_FD, &packet, MAX_JOB_SIZE, MAX_PACKET_FDS, NULL) &&
		   job__take(&job, &packet);
	broker.is_ending = !is_taken;
	sem_post(&broker.is_taken);
	if (!is_taken)
		return unused;
	if (!count_job(&job.origin, 1))
		send_error(job.channel, -EDQUOT);
	else if (job.setup)
		run_parser(&job);
	else
		send_file(job.channel, origin__find_handle(&job.origin, true), 0);
	packet__clear(&packet);
	count_job(&job.origin, -1);
	return unused;
}

/* So that the parsers' time counts as gctrace's, for whoever waits for that. */
static void await_jobs(void)
{
	struct timespec deadline = deadline_after(MAX_WAIT_AT_END_NS);

	pthread_mutex_lock(&broker.lock);
	while (broker.jobs &&
	       !pthread_cond_clockwait(&broker.is_done, &broker.lock, CLOCK_MONOTONIC, &deadline))
		;
	pthread_mutex_unlock(&broker.lock);
}

/* Before main(), so that any program that has a sandbox can be its own broker: the tests too. */
__attribute__((constructor)) static void run_if_broker(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	if (argc != 1 || strcmp(argv[0], BROKER_NAME) != 0)
		return;
	prctl(PR_SET_NAME, BROKER_NAME);
	(void)!chdir("/");
	/* Another arena would grow by mprotect(), which a parser may not call. */
	mallopt(M_ARENA_MAX, 1);
	sem_init(&broker.is_taken, 0, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	while (!broker.is_ending && !pthread_create(&thread, &attributes, take_job, NULL))
		(void)TEMP_FAILURE_RETRY(sem_wait(&broker.is_taken));
	await_jobs();
	_exit(EXIT_SUCCESS);
}

static bool is_passed_on(const char *variable)
{
	static const char *const starts[] = { "LD_LIBRARY_PATH=", "DEBUGINFOD_CACHE_PATH=",
					      "XDG_CACHE_HOME=", "HOME=", "SUDO_USER=" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (text_starts_with(variable, starts[i]))
			return true;
	}
	return false;
}

/* In a session of its own and deaf to signals, it ends only when gctrace hangs up. */
static int spawn(int jobs_fd, pid_t *pid)
{
	char *arguments[] = { BROKER_NAME, NULL }, *environment[8] = { 0 };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	size_t count = 0;
	sigset_t all;
	int err;

	for (char **at = environ; *at && count < ARRAY_SIZE(environment) - 1; at++) {
		if (is_passed_on(*at))
			environment[count++] = *at;
	}
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, jobs_fd, BROKER_JOBS_FD);
	posix_spawn_file_actions_addclosefrom_np(&actions, BROKER_JOBS_FD + 1);
	/* If it gets stuck, it must not hold open a pipe that someone reads to its end. */
	for (int fd = 0; fd < BROKER_JOBS_FD; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/", O_PATH, 0);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	err = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, arguments, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -err;
}

int broker_spawn(int *jobs_fd)
{
	int ends[2], err;
	pid_t pid = 0;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	err = spawn(ends[1], &pid);
	close(ends[1]);
	if (err)
		close(ends[0]);
	else
		*jobs_fd = ends[0];
	return err ?: pid;
}
