#include "target/process_events.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MIN_RING_PAGES 8
#define MAX_RING_PAGES 64
#define PAGES_FOR_ALL_RINGS 512

struct ring {
	struct perf_event_mmap_page *page;
	uint64_t next_ns; /* the time of the record at the tail, or UINT64_MAX */
};

/* The records that we ask for. Each ends with its time. */
union record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		int32_t pid, parent, tid;
	} task;
	struct {
		struct perf_event_header header;
		int32_t pid, tid;
		char name[COMM_SIZE];
	} comm;
	struct {
		struct perf_event_header header;
		int32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX + 16];
	} mmap;
	struct {
		struct perf_event_header header;
		uint64_t id, count;
	} lost;
};

struct process_events {
	VEC(struct ring) rings;
	VEC(struct pollfd) fds;
	size_t mapped_size;
};

static int open_ring(struct process_events *events, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.mmap = 1,
		.mmap2 = 1,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *page;

	if (fd < 0)
		return errno == ENODEV ? 0 : -errno; /* the CPU is offline */
	vec_push(&events->fds, (struct pollfd){ .fd = fd, .events = POLLIN });
	page = mmap(NULL, events->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (page == MAP_FAILED)
		return -errno;
	vec_push(&events->rings, (struct ring){ .page = page });
	return 0;
}

struct process_events *process_events__open(struct error *error)
{
	struct process_events *events = xcalloc(1, sizeof(*events));
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	long pages = MAX_RING_PAGES;
	int err = 0;

	while (pages > MIN_RING_PAGES && pages * cpus > PAGES_FOR_ALL_RINGS)
		pages /= 2;
	events->mapped_size = (size_t)((pages + 1) * sysconf(_SC_PAGESIZE));
	for (int cpu = 0; !err && cpu < cpus; cpu++)
		err = open_ring(events, cpu);
	if (!err)
		return events;
	process_events__free(events);
	error__set(error, err, "cannot follow processes with perf_event_open: %s", strerror(-err));
	error__cure(error, err, "run gctrace with sudo; a container needs --privileged");
	return NULL;
}

void process_events__free(struct process_events *events)
{
	if (!events)
		return;
	vec_for_each(ring, &events->rings)
		munmap(ring->page, events->mapped_size);
	vec_for_each(fd, &events->fds)
		close(fd->fd);
	vec_free(&events->rings);
	vec_free(&events->fds);
	free(events);
}

const struct pollfd *process_events__fds(const struct process_events *events, size_t *count)
{
	*count = events->fds.count;
	return events->fds.items;
}

static void ring__copy(const struct ring *ring, uint64_t from_tail, void *to, size_t size)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	size_t at = (ring->page->data_tail + from_tail) % ring->page->data_size;
	size_t before_wrap = MIN(size, ring->page->data_size - at);

	memcpy(to, data + at, before_wrap);
	memcpy((char *)to + before_wrap, data, size - before_wrap);
}

static void ring__peek(struct ring *ring)
{
	struct perf_event_header header;

	ring->next_ns = UINT64_MAX;
	if (__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) == ring->page->data_tail)
		return;
	ring__copy(ring, 0, &header, sizeof(header));
	ring__copy(ring, header.size - sizeof(uint64_t), &ring->next_ns, sizeof(uint64_t));
}

static void ring__take(struct ring *ring, union record *record)
{
	ring__copy(ring, 0, &record->header, sizeof(record->header));
	ring__copy(ring, 0, record, MIN(record->header.size, sizeof(*record)));
	__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + record->header.size,
			 __ATOMIC_RELEASE);
	ring__peek(ring);
}

static bool translate(const union record *record, struct process_event *event)
{
	event->pid = record->task.pid;
	switch (record->header.type) {
	case PERF_RECORD_FORK:
		event->type = PROCESS_FORKED;
		event->pid = record->task.parent;
		event->child = record->task.pid;
		return event->child != event->pid;
	case PERF_RECORD_EXIT:
		event->type = THREAD_EXITED;
		event->tid = record->task.tid;
		return true;
	case PERF_RECORD_COMM:
		event->type = record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? PROCESS_EXECUTED
									       : PROCESS_RENAMED;
		event->comm = record->comm.name;
		return record->comm.tid == record->comm.pid;
	case PERF_RECORD_MMAP2:
		event->type = PROCESS_MAPPED;
		event->code = (struct mapped_code){
			.start = record->mmap.start,
			.end = record->mmap.start + record->mmap.size,
			.offset = record->mmap.inode ? record->mmap.offset : 0,
			.device = makedev(record->mmap.major, record->mmap.minor),
			.inode = record->mmap.inode,
			.path = record->mmap.path,
		};
		return true;
	case PERF_RECORD_LOST:
		event->type = EVENTS_LOST;
		event->lost = record->lost.count;
		return true;
	default:
		return false;
	}
}

/*
 * A record is visible before anything that it caused is stamped, so stopping at a time that had
 * passed before the first look keeps causes before their effects across CPUs.
 */
void process_events__read(struct process_events *events, uint64_t until_ns,
			  void (*handle)(void *context, const struct process_event *event),
			  void *context)
{
	vec_for_each(ring, &events->rings)
		ring__peek(ring);
	for (;;) {
		struct process_event event = { .time_ns = until_ns };
		struct ring *earliest = NULL;
		union record record;

		vec_for_each(ring, &events->rings) {
			if (ring->next_ns <= event.time_ns) {
				event.time_ns = ring->next_ns;
				earliest = ring;
			}
		}
		if (!earliest)
			return;
		ring__take(earliest, &record);
		if (translate(&record, &event))
			handle(context, &event);
	}
}
