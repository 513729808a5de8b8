#include "sandbox/pool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/hashmap.h"
#include "util/vec.h"

/* Past these, or past the memory that they share, the one that was idle for longest is ended. */
#define MAX_PARSERS 64
#define MAX_PARSERS_OF_OWNER 32
/* An owner's calls draw on a token bucket of this size, which refills at a tenth of real time. */
#define OWNER_BURST_NS (60 * NS_PER_S)
#define OWNER_SHARE 10
/* Waiting may be the machine's fault rather than the file's, and so counts for less. */
#define WAIT_DISCOUNT 4
#define MAX_WAIT_AT_EXIT_MS 100

static struct {
	pthread_mutex_t lock;
	int broker; /* its PID, or 0 */
	int jobs_fd;
	clockid_t broker_clock;
	uint64_t memory;
	VEC(struct parser *) parsers;
	struct hashmap full_at_ns; /* when each owner's bucket will be full again */
	uint64_t ended_cpu_ns;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER, .memory = UINT64_C(1) << 30 };

static uint64_t cpu_of(struct parser *parser)
{
	return parser->cpu_ns = MAX(parser->cpu_ns, clock_ns(parser->clock));
}

/* The broker kills it when its channel closes. */
static void end(struct parser *parser)
{
	for (size_t i = pool.parsers.count; i--;) {
		if (pool.parsers.items[i] != parser)
			continue;
		pool.ended_cpu_ns += cpu_of(parser);
		close(parser->channel);
		parser->pid = 0;
		parser->cpu_ns = parser->memory = 0;
		vec_remove(&pool.parsers, i);
	}
}

/* Of that owner's, unless it is NULL, and with at least so much memory. False if none is idle. */
static bool end_idlest(const uid_t *owner, uint64_t memory)
{
	struct parser *idlest = NULL;

	vec_for_each(at, &pool.parsers) {
		struct parser *parser = *at;

		if (!parser->is_claimed && (!owner || parser->owner == *owner) &&
		    parser->memory >= memory && (!idlest || parser->used_ns < idlest->used_ns))
			idlest = parser;
	}
	end(idlest);
	return idlest;
}

static void make_room(uid_t owner)
{
	for (bool has_ended = true; has_ended;) {
		uint64_t owned = 0, memory = 0;

		vec_for_each(parser, &pool.parsers) {
			owned += (*parser)->owner == owner;
			memory += (*parser)->memory;
		}
		has_ended = (owned > MAX_PARSERS_OF_OWNER && end_idlest(&owner, 0)) ||
			    (pool.parsers.count > MAX_PARSERS && end_idlest(NULL, 0)) ||
			    (memory > pool.memory && end_idlest(NULL, memory / pool.parsers.count));
	}
}

/* A broker that is stuck in a file system is left behind, and ends when that answers. */
static void end_broker(int patience_ms)
{
	struct pollfd ended = { (int)syscall(SYS_pidfd_open, pool.broker, 0), POLLIN, 0 };

	pool.ended_cpu_ns += clock_ns(pool.broker_clock);
	close(pool.jobs_fd);
	if (ended.fd >= 0) {
		poll(&ended, 1, patience_ms);
		close(ended.fd);
	}
	waitpid(pool.broker, NULL, WNOHANG);
	pool.broker = 0;
}

__attribute__((destructor)) static void end_all(void)
{
	/* In a fork of ours, it may be taken for good. */
	if (pthread_mutex_trylock(&pool.lock))
		return;
	while (end_idlest(NULL, 0))
		;
	if (pool.broker)
		end_broker(MAX_WAIT_AT_EXIT_MS);
	pthread_mutex_unlock(&pool.lock);
}

static void set_timeouts(int fd, unsigned int ms)
{
	struct timeval timeout = { ms / 1000, (suseconds_t)(ms % 1000) * 1000 };

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
}

static bool start_broker(void)
{
	if (!pool.broker) {
		pool.broker = MAX(broker_spawn(&pool.jobs_fd), 0);
		if (!pool.broker)
			return false;
		clock_getcpuclockid(pool.broker, &pool.broker_clock);
		set_timeouts(pool.jobs_fd, CHECK_EVERY_MS);
	}
	return true;
}

void sandbox_prepare(uint64_t memory)
{
	pthread_mutex_lock(&pool.lock);
	pool.memory = memory;
	start_broker();
	pthread_mutex_unlock(&pool.lock);
}

/* A broker that has been killed is replaced. */
static bool send_job(const struct job *job)
{
	struct packet packet;
	bool is_sent = false;

	job__put(job, &packet);
	for (int tries = 0; tries < 2 && !is_sent && start_broker(); tries++) {
		is_sent = !channel__send(pool.jobs_fd, &packet, NULL);
		if (!is_sent)
			end_broker(0);
	}
	message__clear(&packet.message);
	return is_sent;
}

int pool_submit(const struct origin *origin, sandbox_setup *setup)
{
	int ends[2], err;

	pthread_mutex_lock(&pool.lock);
	do
		err = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -EMFILE : 0;
	while (err && end_idlest(NULL, 0));
	if (!err) {
		err = send_job(&(struct job){ ends[1], *origin, setup, pool.memory }) ? 0 : -ECHILD;
		close(ends[1]);
		if (err)
			close(ends[0]);
		else
			set_timeouts(ends[0], CHECK_EVERY_MS);
	}
	pthread_mutex_unlock(&pool.lock);
	return err ?: ends[0];
}

bool pool_claim(struct parser *parser, uid_t owner)
{
	const struct hashmap_entry *full_at;
	bool is_allowed;

	pthread_mutex_lock(&pool.lock);
	full_at = hashmap__find(&pool.full_at_ns, owner);
	parser->owner = owner;
	parser->used_ns = now_ns();
	is_allowed = !full_at || full_at->value < parser->used_ns + OWNER_SHARE * OWNER_BURST_NS;
	parser->is_claimed = is_allowed;
	pthread_mutex_unlock(&pool.lock);
	return is_allowed;
}

void pool_add(struct parser *parser, int pid, int channel)
{
	pthread_mutex_lock(&pool.lock);
	parser->pid = pid;
	parser->channel = channel;
	clock_getcpuclockid(pid, &parser->clock);
	vec_push(&pool.parsers, parser);
	make_room(parser->owner);
	pthread_mutex_unlock(&pool.lock);
}

/* What is resident and is no file's. */
static uint64_t memory_of(int pid)
{
	char line[128] = "", *at;
	uint64_t resident;
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/statm", pid);
	file = fopen(line, "re");
	if (!file)
		return 0;
	(void)!fgets(line, sizeof(line), file);
	fclose(file);
	(void)!strtoull(line, &at, 10);
	resident = strtoull(at, &at, 10);
	return (resident - MIN(strtoull(at, NULL, 10), resident)) * (uint64_t)getpagesize();
}

void pool_release(struct parser *parser, uint64_t cpu_ns)
{
	uint64_t now = now_ns(), waited_ns = now - parser->used_ns, memory = 0;
	struct hashmap_entry *full_at;

	/* It takes time to fill memory. */
	parser->unmeasured_ns += waited_ns;
	if (parser->pid && parser->unmeasured_ns > CHECK_EVERY_MS * NS_PER_MS) {
		parser->unmeasured_ns = 0;
		memory = memory_of(parser->pid);
	}
	pthread_mutex_lock(&pool.lock);
	full_at = hashmap__insert(&pool.full_at_ns, parser->owner);
	full_at->value =
		MAX(full_at->value, now) + OWNER_SHARE * MAX(cpu_ns, waited_ns / WAIT_DISCOUNT);
	if (memory) {
		parser->memory = memory;
		make_room(parser->owner);
	}
	parser->is_claimed = false;
	pthread_mutex_unlock(&pool.lock);
}

void pool_end(struct parser *parser)
{
	pthread_mutex_lock(&pool.lock);
	end(parser);
	pthread_mutex_unlock(&pool.lock);
}

void sandbox_end_idle(uint64_t time_ns)
{
	pthread_mutex_lock(&pool.lock);
	for (size_t i = pool.parsers.count; i--;) {
		struct parser *parser = pool.parsers.items[i];

		if (!parser->is_claimed && parser->used_ns < time_ns)
			end(parser);
	}
	pthread_mutex_unlock(&pool.lock);
}

uint64_t sandbox_cpu_ns(void)
{
	uint64_t cpu_ns;

	pthread_mutex_lock(&pool.lock);
	cpu_ns = pool.ended_cpu_ns + (pool.broker ? clock_ns(pool.broker_clock) : 0);
	vec_for_each(parser, &pool.parsers)
		cpu_ns += cpu_of(*parser);
	pthread_mutex_unlock(&pool.lock);
	return cpu_ns;
}

bool sandbox_owns(int pid)
{
	int broker;

	pthread_mutex_lock(&pool.lock);
	broker = pool.broker;
	pthread_mutex_unlock(&pool.lock);
	return broker && getsid(pid) == broker;
}
