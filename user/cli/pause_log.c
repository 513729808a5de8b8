#include "cli/pause_log.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "profile/diagnose.h"
#include "util/clock.h"
#include "util/units.h"

#define MAX_UNWRITTEN (4 << 20)
/* A reader that has stalled must not keep the outputs from being saved. */
#define LAST_WRITE_PATIENCE_MS 2000

void pause_log__on_pause(void *context, const struct profile *profile,
			 const struct pause_report *report)
{
	uint64_t length_ns = report->pause->own_ns;
	struct pause_log *log = context;
	size_t size;
	char *line;

	if (log->fd < 0 || !report->kind->is_gc || length_ns < log->min_pause_ns)
		return;
	if (log->unwritten.count > MAX_UNWRITTEN) {
		log->dropped_lines++;
		return;
	}
	line = xasprintf("%s %s[%d] %s %s %.3f ms\n",
			 format_timestamp(profile->start_unix_ns + report->pause->start_ns -
					  profile->start_ns)
				 .text,
			 profile__text(profile, report->process->comm), report->process->pid,
			 profile__text(profile, report->kind->runtime),
			 profile__text(profile, report->kind->kind), (double)length_ns / NS_PER_MS);
	size = strlen(line);
	vec_reserve(&log->unwritten, log->unwritten.count + size);
	memcpy(log->unwritten.items + log->unwritten.count, line, size);
	log->unwritten.count += size;
	free(line);
}

static bool is_writable(int fd, int timeout_ms)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	return poll(&room, 1, timeout_ms) > 0;
}

/* In whole lines, and no more at a time than a pipe with room takes at once. */
static void write_log(struct pause_log *log, int timeout_ms)
{
	size_t done = 0;

	while (done < log->unwritten.count && is_writable(log->fd, timeout_ms)) {
		const char *rest = log->unwritten.items + done;
		size_t size = MIN(log->unwritten.count - done, PIPE_BUF);
		const char *last = memrchr(rest, '\n', size);
		ssize_t written;

		if (log->status)
			status_line__hide(log->status);
		written = write(log->fd, rest, last ? (size_t)(last + 1 - rest) : size);
		if (written <= 0) {
			say("the log of pauses ends here: %m");
			log->fd = -1;
			written = (ssize_t)(log->unwritten.count - done);
		}
		done += (size_t)written;
	}
	if (done)
		memmove(log->unwritten.items, log->unwritten.items + done,
			log->unwritten.count -= done);
}

void pause_log__write(struct pause_log *log)
{
	write_log(log, 0);
}

void pause_log__finish(struct pause_log *log, struct profile *profile)
{
	write_log(log, LAST_WRITE_PATIENCE_MS);
	vec_for_each(byte, &log->unwritten)
		log->dropped_lines += *byte == '\n';
	vec_free(&log->unwritten);
	if (log->dropped_lines)
		diagnose_pause_log_incomplete(about_trace(profile), log->dropped_lines);
}
