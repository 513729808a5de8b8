#include "trace/rings.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "trace/collector.h"
#include "trace/samples.h"
#include "util/clock.h"

/* Events are stamped a moment before they enter a ring, so they are only roughly in order. */
#define DISORDER_NS NS_PER_MS
/* Copying this much takes a few milliseconds. */
#define MAX_COPIED_AT_ONCE (4 << 20)

static void *owner_of(const struct rings *rings, const struct event_header *header)
{
	return kernel__channel_owner(rings->targets->session->kernel, header->channel);
}

/* A negative result makes libbpf stop, after this event. */
static int stop_if_late(const struct rings *rings, const struct event_header *header)
{
	return header->time_ns > rings->deadline_ns ? -EAGAIN : 0;
}

static int on_sample(void *context, void *data, size_t size)
{
	const struct event_header *header = data;
	struct rings *rings = context;
	struct probes *owner = owner_of(rings, header);

	if (size >= sizeof(struct sample_event)) {
		rings->copied += size;
		/* Its stack may run through a library that was loaded a moment ago. */
		if (header->time_ns > rings->targets->synced_ns)
			targets__sync(rings->targets);
	}
	if (owner)
		samples__submit(owner, header, size);
	return rings->copied > MAX_COPIED_AT_ONCE ? -EAGAIN : stop_if_late(rings, header);
}

static int on_pause(void *context, void *data, size_t size __attribute__((unused)))
{
	const struct event_header *header = data;
	void *owner = owner_of(context, header);

	/* An alarm has done its work by waking us. */
	if (owner && header->type == EVENT_PAUSE)
		collector__on_pause(owner, data);
	return stop_if_late(context, header);
}

static struct ring_buffer *open_ring(struct rings *rings, int fd, ring_buffer_sample_fn handle)
{
	/* Edge-triggered, since a ring is "readable" with one event, and we want a backlog. */
	struct epoll_event backlog = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(rings->targets->epoll_fd, EPOLL_CTL_ADD, fd, &backlog))
		return NULL;
	return ring_buffer__new(fd, handle, rings, NULL);
}

int rings__open(struct rings *rings, struct targets *targets, struct error *error)
{
	const struct kernel *kernel = targets->session->kernel;

	*rings = (struct rings){ .targets = targets };
	rings->pauses = open_ring(rings, kernel->pause_ring_fd, on_pause);
	rings->samples = rings->pauses ? open_ring(rings, kernel->sample_ring_fd, on_sample) : NULL;
	if (!rings->samples)
		return error__set(error, -errno, "cannot map the event rings: %s", strerror(errno));
	return 0;
}

void rings__close(struct rings *rings)
{
	ring_buffer__free(rings->pauses);
	ring_buffer__free(rings->samples);
}

bool rings__drain(struct rings *rings)
{
	bool emptied;

	rings->deadline_ns = now_ns() + DISORDER_NS;
	rings->copied = 0;
	emptied = ring_buffer__consume(rings->pauses) >= 0;
	emptied &= ring_buffer__consume(rings->samples) >= 0;
	rings->is_behind = rings->copied > MAX_COPIED_AT_ONCE;
	return emptied;
}
