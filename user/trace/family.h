/* The traced processes, kept up to date as they fork, exec, load libraries and end. */
#pragma once

#include "target/process_events.h"
#include "trace/discovery.h"
#include "trace/tracee.h"
#include "util/hashmap.h"

struct family {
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

int family__init(struct family *family, struct session *session, int epoll_fd, struct error *error);
void family__clear(struct family *family);

int family__add(struct family *family, int pid, struct error *error);
/* Those that run already. Unless children are followed, it only notes that there are some. */
void family__add_descendants(struct family *family);
/* Those that the selector finds now. */
void family__add_selected(struct family *family);
/* Applies what has happened since the last call. Returns whether any of it concerned us. */
bool family__sync(struct family *family);
/* The process's pidfd has become readable. */
void family__note_exit(struct family *family, int pid);
/* Syncs, ends those that are gone, and sets the probes of those that are new. */
bool family__advance(struct family *family);
void family__end_all(struct family *family);
