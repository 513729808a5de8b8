/* The traced processes, kept up to date as they fork, exec, load libraries and end. */
#pragma once

#include "target/process_events.h"
#include "trace/discovery.h"
#include "trace/tracee.h"
#include "util/hashmap.h"

struct targets {
	struct session *session;
	struct process_events *events;
	int epoll_fd; /* borrowed; each process's pidfd is added, with its PID for data */
	uint64_t synced_ns;
	struct discovery discovery; /* idle unless the trace is host-wide */

	VEC(struct tracee *) tracees; /* those that have ended too, until they are freed */
	struct hashmap by_pid;	      /* those that have not */
	pid_list gone;		      /* ended, but their last events may be unread */

	/* Scrubbing these, and rebinding the probes of threads that have exited, wait a moment. */
	struct hashmap forked;	  /* child to parent */
	uint64_t deferred_due_ns; /* or 0 */
	uint64_t last_scrub_ns;

	bool was_concerned; /* by an event of the last sync */
	bool left_out_children;
	bool may_have_missed; /* a process of the host's, as events were lost */
};

int targets__init(struct targets *targets, struct session *session, int epoll_fd,
		  struct error *error);
void targets__clear(struct targets *targets);

int targets__add(struct targets *targets, int pid, struct error *error);
/* Those that run already. Unless children are followed, it only notes that there are some. */
void targets__add_descendants(struct targets *targets);
/* Those that the selector finds now. */
void targets__add_selected(struct targets *targets);
/* Applies what has happened since the last call. Returns whether any of it concerned us. */
bool targets__sync(struct targets *targets);
/* The process's pidfd has become readable. */
void targets__note_exit(struct targets *targets, int pid);
/* Syncs, ends those that are gone, and sets the probes of those that are new. */
bool targets__advance(struct targets *targets);
void targets__end_all(struct targets *targets);
