#include "trace/workers.h"

#include <pthread.h>
#include <stdbool.h>
#include <sys/prctl.h>

#include "util/clock.h"
#include "util/vec.h"

#define MAX_THREADS 32
#define STACK_SIZE (256 << 10)

struct job {
	void (*run)(void *argument);
	void *argument;
};

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t has_job;
	pthread_cond_t is_idle;
	VEC(struct job) waiting;
	VEC(pthread_t) threads;
	size_t running;
	uint64_t cpu_ns;
	bool closing;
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

static void *work(void *argument)
{
	struct workers *workers = argument;
	uint64_t counted_ns = 0;

	become_punctual();
	/* Its closers inherit the name, and so escape pkill gctrace. */
	prctl(PR_SET_NAME, "uprobe-worker");
	pthread_mutex_lock(&workers->lock);
	while (workers->waiting.count || !workers->closing) {
		struct job job;
		uint64_t cpu_ns;

		if (!workers->waiting.count) {
			pthread_cond_wait(&workers->has_job, &workers->lock);
			continue;
		}
		job = workers->waiting.items[0];
		vec_remove(&workers->waiting, 0);
		workers->running++;
		pthread_mutex_unlock(&workers->lock);
		job.run(job.argument);
		cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		pthread_mutex_lock(&workers->lock);
		workers->cpu_ns += cpu_ns - counted_ns;
		counted_ns = cpu_ns;
		workers->running--;
		pthread_cond_broadcast(&workers->is_idle);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

struct workers *workers__new(void)
{
	struct workers *workers = xcalloc(1, sizeof(*workers));

	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->has_job, NULL);
	pthread_cond_init(&workers->is_idle, NULL);
	return workers;
}

void workers__free(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->closing = true;
	pthread_cond_broadcast(&workers->has_job);
	pthread_mutex_unlock(&workers->lock);
	vec_for_each(thread, &workers->threads)
		pthread_join(*thread, NULL);
	vec_free(&workers->threads);
	vec_free(&workers->waiting);
	free(workers);
}

static void add_thread(struct workers *workers)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (!pthread_create(&thread, &attributes, work, workers))
		vec_push(&workers->threads, thread);
	pthread_attr_destroy(&attributes);
}

void workers__run(struct workers *workers, void (*job)(void *argument), void *argument)
{
	if (workers->threads.count < MIN(workers__backlog(workers) + 1, MAX_THREADS))
		add_thread(workers);
	if (!workers->threads.count) {
		job(argument);
		return;
	}
	pthread_mutex_lock(&workers->lock);
	vec_push(&workers->waiting, (struct job){ job, argument });
	pthread_mutex_unlock(&workers->lock);
	pthread_cond_signal(&workers->has_job);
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
		pthread_cond_wait(&workers->is_idle, &workers->lock);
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
