/*
 * Setting uprobes, always for one process. They are held by descriptors alone, so that none can
 * outlive gctrace. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernel/workers.h"
#include "util/vec.h"

struct bpf_link;
struct bpf_program;

enum link_kind {
	LINK_MULTI, /* uprobe_multi: one link for many probes, which come off at once */
	LINK_PERF,  /* a perf event per probe: for any kernel, but slow to close */
};

struct link_point {
	uint64_t offset;
	uint64_t semaphore;
	uint64_t cookie;
	bool is_misread; /* see target/misread.h */
};

/* For one file. */
struct link_request {
	enum link_kind kind;
	const struct bpf_program *program;
	int file_fd;
	int tid;
	VEC(struct link_point) points;
};

typedef VEC(struct link_request) link_requests;

struct link {
	int multi_fd;
	struct bpf_link *perf; /* or NULL */
	int file_fd;	       /* that it was set with */
};

typedef VEC(struct link) links;

/* After a failure, some probes may be on all the same. */
int links__attach(links *attached, const struct link_request *request);
/* Blocks, long after the probes have come off. */
void links__close(links *attached);
void links__close_later(links *attached, struct workers *workers);

/* What a program must be loaded as, to be attached as LINK_MULTI. */
#define ATTACH_UPROBE_MULTI 48
