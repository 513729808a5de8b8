/* What `top` and `agent` share: a trace that has no end and keeps no history of its own. */
#pragma once

#include "cli/signals.h"
#include "cli/trace_request.h"
#include "trace/tracer.h"

struct endless {
	const struct trace_request *request;
	struct tracer *tracer;
	struct signals signals;
	int epoll_fd;
	uint64_t swept_ns;
	uint64_t forgotten_ns; /* when the profile last forgot which diagnostics it had dropped */
	uint64_t last_said;    /* the serial number of a diagnostic */
	bool is_over;
	bool was_suspended; /* since the caller last cleared this */

	/* Optional: before Ctrl-Z stops gctrace. */
	void (*on_suspend)(void *context);
};

/* After the request's hooks are set, and before any thread starts. Close it even if it fails. */
int endless__open(struct endless *endless, const struct trace_request *request,
		  struct error *error);
void endless__close(struct endless *endless);
/* From now on, a step also ends when there is something to read there. */
void endless__watch(struct endless *endless, int fd);
/* One turn of the loop. True if a signal or a watched descriptor ended it. */
bool endless__step(struct endless *endless, uint64_t deadline_ns);
/* Prints those that are new, as far as it can without waiting for their reader. */
void endless__tell_notes(struct endless *endless);
/* Whether the tracer's tables should be compacted, and can be just now. */
bool endless__wants_compaction(const struct endless *endless, bool is_due);
