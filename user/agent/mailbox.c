#include "agent/mailbox.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define REST_FACTOR 4

void mailbox__init(struct mailbox *mailbox)
{
	*mailbox = (struct mailbox){ .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .heartbeat_ns = now_ns() };
	pthread_mutex_init(&mailbox->lock, NULL);
	pthread_cond_init(&mailbox->changed, NULL);
}

void mailbox__close(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);
	mailbox->is_closed = true;
	pthread_cond_broadcast(&mailbox->changed);
	pthread_mutex_unlock(&mailbox->lock);
}

void mailbox__clear(struct mailbox *mailbox)
{
	vec_free(&mailbox->jobs);
	close(mailbox->fd);
}

bool mailbox__ask(struct mailbox *mailbox, struct job *job)
{
	pthread_mutex_lock(&mailbox->lock);
	job->is_done = false;
	vec_push(&mailbox->jobs, job);
	eventfd_write(mailbox->fd, 1);
	while (!job->is_done && !mailbox->is_closed)
		pthread_cond_wait(&mailbox->changed, &mailbox->lock);
	pthread_mutex_unlock(&mailbox->lock);
	return job->is_done;
}

bool mailbox__sleep(struct mailbox *mailbox, uint64_t ns)
{
	struct timespec until = deadline_after(ns);
	int err = 0;

	pthread_mutex_lock(&mailbox->lock);
	while (!mailbox->is_closed && err != ETIMEDOUT)
		err = pthread_cond_clockwait(&mailbox->changed, &mailbox->lock, CLOCK_MONOTONIC,
					     &until);
	pthread_mutex_unlock(&mailbox->lock);
	return err == ETIMEDOUT;
}

uint64_t mailbox__silence_ns(const struct mailbox *mailbox)
{
	uint64_t heartbeat_ns = __atomic_load_n(&mailbox->heartbeat_ns, __ATOMIC_RELAXED);

	return now_ns() - heartbeat_ns;
}

/* It stays in the list, and its thread waits, until it is done. */
static struct job *first_job(struct mailbox *mailbox)
{
	struct job *job;

	pthread_mutex_lock(&mailbox->lock);
	job = mailbox->jobs.count ? mailbox->jobs.items[0] : NULL;
	pthread_mutex_unlock(&mailbox->lock);
	return job;
}

uint64_t mailbox__serve(struct mailbox *mailbox, bool was_woken,
			void (*run)(void *context, struct job *job), void *context)
{
	uint64_t now = now_ns(), cpu_ns;
	struct job *job;
	eventfd_t count;

	__atomic_store_n(&mailbox->heartbeat_ns, now, __ATOMIC_RELAXED);
	if (was_woken)
		eventfd_read(mailbox->fd, &count);
	job = first_job(mailbox);
	if (job && now >= mailbox->rest_until_ns) {
		cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		run(context, job);
		mailbox->rest_until_ns =
			now_ns() + REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
		pthread_mutex_lock(&mailbox->lock);
		job->is_done = true;
		vec_remove(&mailbox->jobs, 0);
		pthread_cond_broadcast(&mailbox->changed);
		pthread_mutex_unlock(&mailbox->lock);
	}
	return first_job(mailbox) ? mailbox->rest_until_ns : UINT64_MAX;
}
