/*
 * How a request's thread gets at the counters, which only the tracing thread may touch: it leaves
 * a job and waits. The tracing thread rests several times as long as each job took, so no
 * number of requests can take more than a small part of its time.
 */
#pragma once

#include <pthread.h>

#include "agent/view.h"

struct job {
	enum {
		JOB_METRICS,
		JOB_OPEN_WINDOW,
		JOB_VIEW, /* of the window if there is one, which it closes */
		JOB_CLOSE_WINDOW,
	} kind;
	FILE *metrics; /* to write them to */
	struct query query;
	enum view_kind view_kind;

	/* NULL if the PID is not being traced. */
	struct counters *window;
	struct profile *view;
	bool is_done;
};

struct mailbox {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct job *) jobs;
	int fd; /* readable when one has come */
	bool is_closed;
	uint64_t rest_until_ns;
	uint64_t heartbeat_ns; /* of the tracing thread */
};

void mailbox__init(struct mailbox *mailbox);
/* Sends all who wait away. */
void mailbox__close(struct mailbox *mailbox);
/* Once they have gone. */
void mailbox__clear(struct mailbox *mailbox);

/* For requests. Both return false if it was closed meanwhile. */
bool mailbox__ask(struct mailbox *mailbox, struct job *job);
bool mailbox__sleep(struct mailbox *mailbox, uint64_t ns);
uint64_t mailbox__silence_ns(const struct mailbox *mailbox);

/* For the tracing thread: runs a job if one is due, and returns when the next will be. */
uint64_t mailbox__serve(struct mailbox *mailbox, bool was_woken,
			void (*run)(void *context, struct job *job), void *context);
