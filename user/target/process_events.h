/*
 * Forks, execs, exits and library loads, in the order in which they happened. They are perf's side
 * band records: the kernel numbers them in our own PID namespace, and no probe is needed.
 */
#pragma once

#include <poll.h>

#include "target/mapped_code.h"

struct process_event {
	enum {
		PROCESS_FORKED,
		PROCESS_EXECUTED,
		PROCESS_RENAMED,
		PROCESS_MAPPED,
		THREAD_EXITED,
		EVENTS_LOST,
	} type;
	uint64_t time_ns;
	int pid;
	union {
		int child;
		int tid;
		const char *comm;
		struct mapped_code code;
		uint64_t lost;
	};
};

struct process_events;

struct process_events *process_events__open(struct error *error);
void process_events__free(struct process_events *events);

/* For poll(). Nested in an epoll, these descriptors lose wakeups. */
const struct pollfd *process_events__fds(const struct process_events *events, size_t *count);
/* Delivers everything up to that time, which must have passed. */
void process_events__read(struct process_events *events, uint64_t until_ns,
			  void (*handle)(void *context, const struct process_event *event),
			  void *context);
