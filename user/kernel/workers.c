#include "kernel/workers.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "kernel/worker_process.h"
#include "util/clock.h"
#include "util/vec.h"

#define MAX_SERVING 32
/* Longer than the gap between two bursts. */
#define IDLE_NS NS_PER_S
#define STACK_SIZE (256 << 10)

struct job {
	void (*run)(void *argument);
	void *argument;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_job;
	pthread_cond_t has_progressed;
	VEC(struct job) waiting;
	size_t threads;
	size_t serving; /* threads that will still take a job */
	size_t running;
	uint64_t cpu_ns;
	bool closing;
};

struct worker {
	struct workers *workers;
	uint64_t counted_ns;
};

/*
 * A worker that is kept off the CPU leaves a probe on for longer, and holds locks that others wait
 * for. It runs for under a millisecond at a time, so it goes first where that is allowed.
 */
static void become_punctual(void)
{
	pthread_setschedparam(pthread_self(), SCHED_FIFO,
			      &(struct sched_param){ .sched_priority = 1 });
	prctl(PR_SET_TIMERSLACK, 1L);
}

/* With the lock held. Returns false once the worker is no longer needed. */
static bool wait_for_job(struct workers *workers)
{
	struct timespec deadline = deadline_after(IDLE_NS);
	int err = 0;

	while (!workers->waiting.count && !workers->closing && !err)
		err = pthread_cond_clockwait(&workers->has_job, &workers->lock, CLOCK_MONOTONIC,
					     &deadline);
	return workers->waiting.count;
}

static void count_cpu(struct worker *worker)
{
	uint64_t cpu_ns = worker_process__thread_cpu_ns();

	worker->workers->cpu_ns += cpu_ns - worker->counted_ns;
	worker->counted_ns = cpu_ns;
}

static void serve(void *argument)
{
	struct worker *worker = argument;
	struct workers *workers = worker->workers;

	pthread_mutex_lock(&workers->lock);
	while (wait_for_job(workers)) {
		struct job job = workers->waiting.items[0];

		vec_remove(&workers->waiting, 0);
		workers->running++;
		pthread_mutex_unlock(&workers->lock);
		job.run(job.argument);
		pthread_mutex_lock(&workers->lock);
		count_cpu(worker);
		workers->running--;
		pthread_cond_broadcast(&workers->has_progressed);
	}
	workers->serving--;
	pthread_mutex_unlock(&workers->lock);
}

static void *work(void *argument)
{
	struct workers *workers = argument;
	struct worker worker = { .workers = workers };

	become_punctual();
	/* So that a scan of the host never meets its process under another name. */
	prctl(PR_SET_NAME, WORKER_PROCESS_NAME);
	/* One for all its jobs: one for each would halve the bursts that fit the budget. */
	worker_process__run(serve, &worker);
	pthread_mutex_lock(&workers->lock);
	count_cpu(&worker);
	workers->threads--;
	pthread_cond_broadcast(&workers->has_progressed);
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

struct workers *workers__new(void)
{
	struct workers *workers = xcalloc(1, sizeof(*workers));

	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->has_job, NULL);
	pthread_cond_init(&workers->has_progressed, NULL);
	return workers;
}

void workers__free(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->closing = true;
	pthread_cond_broadcast(&workers->has_job);
	while (workers->threads)
		pthread_cond_wait(&workers->has_progressed, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
	vec_free(&workers->waiting);
	free(workers);
}

static void add_thread(struct workers *workers)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (!pthread_create(&thread, &attributes, work, workers)) {
		workers->threads++;
		workers->serving++;
	}
	pthread_attr_destroy(&attributes);
}

void workers__run(struct workers *workers, void (*job)(void *argument), void *argument)
{
	bool has_worker;

	pthread_mutex_lock(&workers->lock);
	if (workers->serving < MIN(workers->waiting.count + workers->running + 1, MAX_SERVING))
		add_thread(workers);
	has_worker = workers->serving;
	if (has_worker)
		vec_push(&workers->waiting, (struct job){ job, argument });
	pthread_mutex_unlock(&workers->lock);
	if (has_worker)
		pthread_cond_signal(&workers->has_job);
	else
		job(argument);
}

size_t workers__backlog(struct workers *workers)
{
	size_t backlog;

	pthread_mutex_lock(&workers->lock);
	backlog = workers->waiting.count + workers->running;
	pthread_mutex_unlock(&workers->lock);
	return backlog;
}

void workers__wait(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	while (workers->waiting.count || workers->running)
		pthread_cond_wait(&workers->has_progressed, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
}

uint64_t workers__cpu_ns(struct workers *workers)
{
	uint64_t cpu_ns;

	pthread_mutex_lock(&workers->lock);
	cpu_ns = workers->cpu_ns;
	pthread_mutex_unlock(&workers->lock);
	return cpu_ns;
}
