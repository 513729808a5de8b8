#include "kernel/links.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/worker_process.h"

/* union bpf_attr's link_create.uprobe_multi, from Linux 6.6: libbpf 1.1 does not know it. */
struct multi_link_attr {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t semaphores;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t reserved;
};

static int attach_multi(links *attached, const struct link_request *request, const char *path)
{
	size_t room = request->points.count;
	uint64_t *offsets = xcalloc(3 * room, sizeof(*offsets));
	uint64_t *semaphores = offsets + room;
	uint64_t *cookies = semaphores + room;
	struct multi_link_attr attr = {
		.program_fd = (uint32_t)bpf_program__fd(request->program),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.semaphores = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.pid = (uint32_t)request->tid,
	};
	int err = 0;

	vec_for_each(point, &request->points) {
		offsets[attr.count] = point->offset;
		semaphores[attr.count] = point->semaphore;
		cookies[attr.count++] = point->cookie;
	}
	if (attr.count) {
		/* If it fails halfway, it takes out the breakpoints that it has set. */
		int fd = (int)worker_process__syscall(SYS_bpf, BPF_LINK_CREATE, (long)&attr,
						      sizeof(attr));

		if (fd < 0)
			err = fd;
		else
			vec_push(attached,
				 (struct link){ .multi_fd = fd, .file_fd = request->file_fd });
	}
	free(offsets);
	return err;
}

static int attach_perf(links *attached, const struct link_request *request, const char *path)
{
	vec_for_each(point, &request->points) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .ref_ctr_offset = point->semaphore,
			    .bpf_cookie = point->cookie);
		struct bpf_link *link = bpf_program__attach_uprobe_opts(
			request->program, request->tid, path, point->offset, &options);

		if (!link)
			return -errno;
		vec_push(attached, (struct link){ .perf = link, .file_fd = request->file_fd });
	}
	return 0;
}

static bool would_be_misread(const struct link_request *request)
{
	vec_for_each(point, &request->points) {
		if (point->is_misread)
			return true;
	}
	return false;
}

int links__attach(links *attached, const struct link_request *request)
{
	char path[32];

	/* To the kernel, these mean every process that maps the file. */
	if (request->tid <= 0)
		return -ESRCH;
	if (!request->program)
		return -ENOTSUP;
	if (would_be_misread(request))
		return -EILSEQ;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
	if (request->kind == LINK_PERF)
		return attach_perf(attached, request, path);
	return attach_multi(attached, request, path);
}

/* The copy outlasts libbpf's descriptors, so that the probe comes off with it. */
static void close_perf(struct bpf_link *link)
{
	int copy = fcntl(bpf_link__fd(link), F_DUPFD_CLOEXEC, 0);

	bpf_link__destroy(link);
	if (copy >= 0)
		worker_process__syscall(SYS_close, copy, 0, 0);
}

void links__close(links *attached)
{
	vec_for_each(link, attached) {
		if (link->perf)
			close_perf(link->perf);
		else
			worker_process__syscall(SYS_close, link->multi_fd, 0, 0);
	}
	vec_free(attached);
}

static void close_job(void *attached)
{
	links__close(attached);
	free(attached);
}

void links__close_later(links *attached, struct workers *workers)
{
	vec_for_each(link, attached) {
		links *one = xcalloc(1, sizeof(*one));

		vec_push(one, *link);
		workers__run(workers, close_job, one);
	}
	vec_free(attached);
}
