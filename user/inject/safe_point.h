/* Whether a thread may be borrowed where it stands. */
#pragma once

#include <sys/user.h>

#include "inject/survey.h"

/* What the kernel leaves in a thread that it woke from a system call, and means to send back. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR,
	ERESTARTNOHAND,
	ERESTART_RESTARTBLOCK = 516,
};

/* What stopping a thread would do to it, mildest first. */
enum disturbance {
	SLEEPS_ON, /* in a call that is resumed unseen */
	IS_DELAYED,
	GETS_EINTR,
	MUST_BE_LEFT,
};

enum disturbance disturbance_of(int tid);

struct safe_points;

struct safe_points *safe_points__new(const struct survey *survey);
void safe_points__free(struct safe_points *points);

/* Copies what the next needs. The thread is stopped, by us. */
void safe_points__look(struct safe_points *points, int tid,
		       const struct user_regs_struct *registers);
/* The first time is slow, as it reads the files' unwind tables. */
bool safe_points__judge(struct safe_points *points);
