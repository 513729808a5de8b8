/* What a thread's seccomp filters would make of the system calls of an injection. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ANY_VALUE UINT32_MAX

struct system_call {
	const char *name;
	uint32_t number;
	uint32_t arguments[3]; /* the second to the fourth; or ANY_VALUE */
};

/* False unless it is certain to, whatever the arguments that are not given. */
bool filter_allows(const struct sock_filter *filter, size_t length, const struct system_call *call);

struct seccomp_check {
	bool is_known;
	const char *forbidden; /* the name of a call; or NULL */
	bool forbids_restart;  /* by which the kernel resumes a timed sleep after any stop */
};

/* The thread must be stopped, by us. */
struct seccomp_check judge_filters(int tid);
