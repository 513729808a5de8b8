#include "sandbox/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "sandbox/confine.h"
#include "util/alloc.h"
#include "util/user_file.h"

#define MAX_REQUEST_SIZE (64 << 20)
/* Should its thread in the broker be stuck, and so unable to kill it. */
#define MAX_CPU_S 3600

enum {
	CALLS_FD = 10,
	BROKER_FD
};

static bool is_parser;

int parser_open(const struct origin *origin, struct message *candidates, char **path)
{
	struct packet packet = { .word = (int64_t)candidates->taken, .message = *candidates };
	char link[PATH_MAX];
	const char *text;
	int fd;

	*path = NULL;
	if (!is_parser) {
		fd = origin__open(origin, candidates);
		*path = fd >= 0 && path_of_descriptor(fd, link) ? xstrdup(link) : NULL;
		return fd;
	}
	fd = channel__send(BROKER_FD, &packet, NULL);
	fd = fd ?: channel__receive(BROKER_FD, &packet, MAX_JOB_SIZE, 1, NULL);
	if (fd)
		return fd;
	candidates->taken = message__take_number(&packet.message);
	text = message__take_text(&packet.message);
	*path = text ? xstrdup(text) : NULL;
	message__clear(&packet.message);
	return packet.fd_count ? packet.fds[0] : (int)packet.word;
}

bool parser_allow_memory(uint64_t bytes)
{
	struct rlimit limit;

	if (!is_parser)
		return true;
	if (getrlimit(RLIMIT_DATA, &limit))
		return false;
	/* It may take half of the working memory, where that is all there is. */
	if (bytes > limit.rlim_max - limit.rlim_cur + WORKING_MEMORY / 2)
		return false;
	limit.rlim_cur = MIN(limit.rlim_cur + bytes, limit.rlim_max);
	return !setrlimit(RLIMIT_DATA, &limit);
}

/* What it has from the broker counts against the limit: mostly the threads' untouched stacks. */
static uint64_t inherited_data(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128] = "", *at = line;
	uint64_t pages = 0;

	if (!file)
		return 0;
	(void)!fgets(line, sizeof(line), file);
	fclose(file);
	for (int field = 0; field < 6; field++)
		pages = strtoull(at, &at, 10);
	return pages * (uint64_t)getpagesize();
}

static bool lower_limit(int resource, uint64_t soft, uint64_t hard)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit))
		return false;
	limit.rlim_max = MIN(limit.rlim_max, hard);
	limit.rlim_cur = MIN(limit.rlim_max, soft);
	return !setrlimit(resource, &limit);
}

static bool limit_resources(uint64_t memory)
{
	int fd = open("/proc/self/oom_score_adj", O_WRONLY);
	uint64_t inherited = inherited_data();

	/* Where memory runs out all the same, a parser is the one to go. */
	if (fd >= 0) {
		(void)!write(fd, "1000", 4);
		close(fd);
	}
	return lower_limit(RLIMIT_DATA, inherited + WORKING_MEMORY, inherited + memory) &&
	       lower_limit(RLIMIT_CPU, MAX_CPU_S, MAX_CPU_S) && lower_limit(RLIMIT_CORE, 0, 0);
}

static bool keep_only(int calls_fd, int broker_fd)
{
	int spare = fcntl(broker_fd, F_DUPFD, BROKER_FD + 1);

	if (dup2(calls_fd, CALLS_FD) < 0 || dup2(spare, BROKER_FD) < 0)
		return false;
	for (int fd = 0; fd < CALLS_FD; fd++)
		close(fd);
	closefrom(BROKER_FD + 1);
	return true;
}

static _Noreturn void serve(const struct job *job)
{
	struct packet call;
	void *context = NULL;

	while (!channel__receive(CALLS_FD, &call, MAX_REQUEST_SIZE, 0, NULL)) {
		struct packet answer = { 0 };

		context = context ?: job->setup(&job->origin);
		answer.word = context ? 0 : -errno;
		errno = 0;
		if (context)
			function_of_word(sandbox_function, call.word)(context, &call.message,
								      &answer.message);
		/* libdw may go on after an allocation has failed, and then says that it found
		 * nothing. */
		if (errno == ENOMEM || channel__send(CALLS_FD, &answer, NULL))
			break;
		packet__clear(&call);
		packet__clear(&answer);
	}
	_exit(EXIT_FAILURE);
}

void parser_run(const struct job *job, int broker_fd)
{
	struct packet hello = { .word = getpid() };

	is_parser = true;
	prctl(PR_SET_NAME, PARSER_NAME);
	if (!keep_only(job->channel, broker_fd) || !limit_resources(job->memory) || !confine())
		_exit(EXIT_FAILURE);
	channel__send(CALLS_FD, &hello, NULL);
	serve(job);
}
