#include "cli/live.h"

#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/units.h"

#define MAX_UNWRITTEN (4 << 20)
/* A reader that has stalled must not keep the outputs from being saved. */
#define LAST_WRITE_PATIENCE_MS 2000

void live__init(struct live *live, int log_fd, uint64_t min_pause_ns, bool status)
{
	*live = (struct live){ .log_fd = log_fd, .min_pause_ns = min_pause_ns };
	status_line__init(&live->status, status);
}

void live__on_pause(void *context, const struct profile *profile, const struct pause_report *report)
{
	uint64_t length_ns = report->pause->own_ns;
	struct live *live = context;
	size_t size;
	char *line;

	if (live->log_fd < 0 || !report->kind->is_gc || length_ns < live->min_pause_ns)
		return;
	if (live->unwritten.count > MAX_UNWRITTEN) {
		live->dropped_lines++;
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
	vec_reserve(&live->unwritten, live->unwritten.count + size);
	memcpy(live->unwritten.items + live->unwritten.count, line, size);
	live->unwritten.count += size;
	free(line);
}

static bool is_writable(int fd, int timeout_ms)
{
	struct pollfd room = { .fd = fd, .events = POLLOUT };

	return poll(&room, 1, timeout_ms) > 0;
}

/* In whole lines, and no more at a time than a pipe with room takes at once. */
static void write_log(struct live *live, int timeout_ms)
{
	size_t done = 0;

	while (done < live->unwritten.count && is_writable(live->log_fd, timeout_ms)) {
		const char *rest = live->unwritten.items + done;
		size_t size = MIN(live->unwritten.count - done, PIPE_BUF);
		const char *last = memrchr(rest, '\n', size);
		ssize_t written;

		status_line__hide(&live->status);
		written = write(live->log_fd, rest, last ? (size_t)(last + 1 - rest) : size);
		if (written <= 0) {
			say("the log of pauses ends here: %m");
			live->log_fd = -1;
			written = (ssize_t)(live->unwritten.count - done);
		}
		done += (size_t)written;
	}
	if (done)
		memmove(live->unwritten.items, live->unwritten.items + done,
			live->unwritten.count -= done);
}

static void show_status(struct live *live, const struct profile *profile)
{
	uint64_t pauses = 0, longest_ns = 0, samples = 0;
	bool estimated = false;
	double bytes = 0;

	vec_for_each(process, &profile->processes) {
		vec_for_each(kind, &(*process)->pauses) {
			pauses += (*kind)->lengths.count;
			longest_ns = MAX(longest_ns, (*kind)->lengths.max);
		}
		vec_for_each(heap, &(*process)->heaps) {
			bytes += (*heap)->bytes;
			samples += (*heap)->samples;
			estimated |= (*heap)->estimated;
		}
	}
	status_line__show(&live->status, "%.0f s   %s pauses%s%s   %s%s%s%s stacks   Ctrl-C ends",
			  floor((double)profile->duration_ns / NS_PER_S), format_count(pauses).text,
			  pauses ? ", longest " : "",
			  pauses ? format_duration((double)longest_ns).text : "",
			  estimated && !isnan(bytes) ? "about " : "",
			  isnan(bytes) ? "" : format_size(bytes).text,
			  isnan(bytes) ? "" : " allocated   ", format_count(samples).text);
}

void live__refresh(struct live *live, const struct profile *profile)
{
	write_log(live, 0);
	if (status_line__is_due(&live->status))
		show_status(live, profile);
}

void live__finish(struct live *live, struct profile *profile)
{
	char *note;

	status_line__hide(&live->status);
	write_log(live, LAST_WRITE_PATIENCE_MS);
	vec_for_each(byte, &live->unwritten)
		live->dropped_lines += *byte == '\n';
	vec_free(&live->unwritten);
	if (!live->dropped_lines)
		return;
	note = xasprintf(
		"%s pauses are missing from the log, because its reader fell behind; the figures include them.",
		format_count(live->dropped_lines).text);
	profile__note(profile, note);
	free(note);
}
