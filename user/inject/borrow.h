/* Sends one thread of a process through the stub, from where it finds its own way back. */
#pragma once

#include "inject/safe_point.h"
#include "inject/stub.h"

struct stub_run {
	uint64_t frame;	   /* where the thread has it */
	uint64_t start_ns; /* when it was stopped */
};

struct borrower {
	const struct survey *survey;
	struct safe_points *points;
	bool has_rehearsed;
	int last_tid;
	uint64_t longest_look_ns; /* that a thread was stopped for, and then left as it was */
};

/*
 * Returns once a thread is on its way; after a failure, none is. It fills in the frame's signal
 * mask, resumption and image. -ESRCH has no message.
 */
int borrower__borrow(struct borrower *borrower, struct stub_frame *frame, struct stub_run *stub_run,
		     struct error *error);
