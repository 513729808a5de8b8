#include "census/taker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "census/subject.h"
#include "profile/diagnose.h"
#include "trace/locate.h"
#include "util/clock.h"
#include "util/units.h"
#include "walk/naming.h"

/* Caught at any instant, a heap may be halfway through a change. */
#define MAX_DOUBTFUL_WALKS 4
/* With --now the wait doubles, or the holds of one long collection would use up --max-hold. */
#define FIRST_RETRY_MS 10
#define LONGEST_RETRY_MS 320
/* A process loses its memory and its files before it is seen to have ended. */
#define ENDING_MS 100

struct census_taker {
	struct census_options options;
	struct process process;
	int memory_fd; /* of the program that it ran at first; or -1 */
	struct elf_cache *files;
	struct trigger *trigger; /* NULL with `now` */
	struct profile *profile;
	struct process_profile *entry;

	/* Of the census in hand. */
	struct subject subject;
	struct heap_walk *walk;
	uint64_t time_ns;
	uint64_t held_ns;
};

static int open_memory(const struct process *process)
{
	int fd = -1;

	for_live_thread(tid, process) {
		if (fd >= 0)
			close(fd);
		fd = open_proc(O_RDONLY, "%d/mem", tid);
	}
	return fd;
}

/* The descriptor stays with the old memory at an exec, and reads as empty from then on. */
static bool has_left_program(const struct census_taker *taker)
{
	char byte;

	return taker->memory_fd >= 0 && !pread(taker->memory_fd, &byte, 1, 0);
}

struct census_taker *census_taker__new(int pid, const struct census_options *options,
				       struct error *error)
{
	struct census_taker *taker = xcalloc(1, sizeof(*taker));
	int err = process__open(&taker->process, pid);
	char comm[COMM_SIZE];

	taker->options = *options;
	taker->memory_fd = err ? -1 : open_memory(&taker->process);
	taker->files = elf_cache__new();
	taker->profile = profile__new_with(&reading_limits);
	err = process__check(&taker->process, err, error);
	if (!err && !options->now)
		taker->trigger = trigger__new(error);
	if (err || (!options->now && !taker->trigger)) {
		census_taker__free(taker);
		return NULL;
	}
	taker->profile->start_ns = now_ns();
	taker->profile->start_unix_ns = clock_ns(CLOCK_REALTIME);
	process__read_comm(&taker->process, comm);
	taker->entry = profile__add_process(taker->profile, pid, comm, taker->profile->start_ns);
	locate_process(taker->profile, taker->entry, &taker->process);
	return taker;
}

void census_taker__free(struct census_taker *taker)
{
	if (!taker)
		return;
	trigger__free(taker->trigger);
	profile__free(taker->profile);
	elf_cache__free(taker->files);
	if (taker->memory_fd >= 0)
		close(taker->memory_fd);
	process__close(&taker->process);
	free(taker);
}

struct profile *census_taker__profile(struct census_taker *taker)
{
	return taker->profile;
}

const struct process *census_taker__process(const struct census_taker *taker)
{
	return &taker->process;
}

static bool read_process(void *process, uint64_t address, void *buffer, size_t size)
{
	return process__read(process, address, buffer, size);
}

static void walk_heap(void *context, const struct hold_moment *moment)
{
	struct census_taker *taker = context;
	struct heap_walk *walk = taker->walk;

	process__find_thread(&taker->process);
	walk->deadline_ns = moment->deadline_ns;
	walk->is_cancelled = moment->is_cancelled;
	walk->arguments = taker->options.now ? NULL : moment->arguments;
	taker->time_ns = moment->start_ns;
	taker->subject.runtime->walker->walk(taker->subject.state, walk);
}

static int hold_and_walk(struct census_taker *taker, uint64_t until_ns, uint64_t *held_ns,
			 struct error *error)
{
	const struct census_options *options = &taker->options;
	struct hold_request request = {
		.process = &taker->process,
		.trigger = taker->trigger,
		.wait_until_ns = until_ns,
		.max_hold_ns = options->max_hold_ns - taker->held_ns,
		.watcher = options->watcher,
		.while_held = walk_heap,
		.context = taker,
	};
	int err;

	heap_walk__free(taker->walk);
	taker->walk = heap_walk__new((struct heap_memory){ read_process, &taker->process },
				     options->pages);
	err = hold_process(&request, held_ns, error);
	taker->held_ns += *held_ns;
	return err;
}

static int walk_until_sure(struct census_taker *taker, uint64_t until_ns, struct error *error)
{
	const struct hold_watcher *watcher = &taker->options.watcher;
	int doubts = 0;

	for (int wait_ms = FIRST_RETRY_MS;; wait_ms = MIN(2 * wait_ms, LONGEST_RETRY_MS)) {
		uint64_t held_ns;
		int err = hold_and_walk(taker, until_ns, &held_ns, error);
		enum walk_status status = taker->walk->status;
		bool is_doubtful = status == WALK_FAILED ||
				   (status == WALK_GOES_ON && heap_walk__is_doubtful(taker->walk));
		bool has_time = taker->held_ns + 2 * held_ns < taker->options.max_hold_ns &&
				now_ns() < until_ns;

		if (err || !has_time)
			return err;
		if (status != WALK_PUT_OFF &&
		    (!is_doubtful || !taker->options.now || ++doubts == MAX_DOUBTFUL_WALKS))
			return 0;
		poll(&(struct pollfd){ .fd = watcher->fd, .events = POLLIN }, 1,
		     taker->options.now ? wait_ms : FIRST_RETRY_MS);
		if (!watcher->goes_on(watcher->context))
			return -EINTR;
	}
}

static int explain_no_collection(const struct census_taker *taker, uint64_t wait_ns,
				 struct error *error)
{
	const struct heap_walker *walker = taker->subject.runtime->walker;
	int pid = taker->process.pid;

	if (trigger__state(taker->trigger)->refusals) {
		error__set(
			error, -ETIMEDOUT,
			"process %d cannot be stopped at a collection: it catches or blocks all of SIGWINCH, SIGURG and SIGCHLD",
			pid);
		return error__cure(error, -ETIMEDOUT, "leave one of them alone, or try --now");
	}
	error__set(error, -ETIMEDOUT, "process %d finished no major collection in %s", pid,
		   format_duration((double)wait_ns).text);
	return error__cure(error, -ETIMEDOUT, "give a longer --wait; or, to cause one, %s",
			   walker->how_to_collect);
}

static int explain_walk(const struct census_taker *taker, struct error *error)
{
	const struct heap_walk *walk = taker->walk;
	const struct census_totals *totals = &walk->census->totals;
	struct figure held = format_duration((double)taker->held_ns);
	int pid = taker->process.pid;

	if (walk->status == WALK_OUT_OF_TIME) {
		error__set(
			error, -ETIME,
			"gave up on process %d after holding it for %s, with %s of its heap read; it runs on",
			pid, held.text,
			format_size((double)(totals->heap_bytes - totals->unreadable_bytes)).text);
		return error__cure(
			error, -ETIME,
			"if it can stand still for longer, raise --max-hold: allow a second for each GiB");
	}
	error__set(error, 0, "the heap of process %d cannot be walked: %s", pid, walk->problem);
	if (walk->cure)
		return error__cure(error, -ENOTSUP, "%s", walk->cure);
	if (walk->status == WALK_PUT_OFF)
		return error__cure(error, -ETIMEDOUT, "try again%s",
				   taker->options.now ? ", or leave out --now" : "");
	return error__cure(error, -EBADMSG, "%s",
			   taker->options.now
				   ? "leave out --now; if that fails too, the heap is corrupt"
				   : "it is corrupt, or its runtime was built with another layout");
}

static int explain(const struct census_taker *taker, int err, uint64_t wait_ns, struct error *error)
{
	struct pollfd end = { .fd = taker->process.pidfd, .events = POLLIN };
	int pid = taker->process.pid;

	if (err == -EINTR)
		return error__set(error, err, "interrupted; process %d runs on", pid);
	if (err == -ESRCH || poll(&end, 1, ENDING_MS) > 0) {
		error__set(error, -ESRCH, "process %d ended before its census was taken", pid);
		return error__cure(error, -ESRCH, "start the census earlier in its life");
	}
	switch (err) {
	case 0:
		return explain_walk(taker, error);
	case -ETIMEDOUT:
		return explain_no_collection(taker, wait_ns, error);
	case -ENOEXEC:
		error__set(error, err, "process %d started another program meanwhile", pid);
		return error__cure(error, err, "try again");
	case -ETIME:
		error__set(error, err,
			   "a thread of process %d did not stop within --max-hold; it runs on",
			   pid);
		return error__cure(error, err, "it may be waiting for a disk: try again");
	default:
		return err;
	}
}

static void file_census(struct census_taker *taker)
{
	const struct subject *subject = &taker->subject;
	const char *version = subject->instance.facts->version;
	struct process_profile *entry = taker->entry;
	struct profile *profile = taker->profile;
	struct about about = about_runtime(profile, entry->pid, subject->runtime->name);
	struct census *census = taker->walk->census;

	if (heap_walk__disagrees(taker->walk))
		diagnose_census_disagrees(about, census->totals.bytes,
					  (uint64_t)MIN(census->runtime_bytes, 0x1p63));
	/* Of the census that this one replaces, only its point in the series is kept. */
	if (entry->census && entry->census->totals.unreadable_parts)
		diagnose_earlier_census_incomplete(about);
	profile__add_runtime(profile, entry, subject->runtime->name, *version ? version : NULL);
	census = heap_walk__finish(taker->walk, subject->runtime->walker, subject->state, profile);
	census->runtime = profile__label(profile, subject->runtime->name);
	census->uncounted = profile__label(profile, subject->runtime->walker->uncounted);
	census->time_ns = taker->time_ns;
	census->includes_garbage = taker->options.now;
	census->totals.held_ns = taker->held_ns;
	if (taker->options.is_series)
		census__continue_series(census, entry->census);
	census__free(entry->census);
	entry->census = census;
	entry->memory.last_rss = (double)process__resident_size(&taker->process);
	profile->duration_ns = now_ns() - profile->start_ns;
}

int census_taker__take(struct census_taker *taker, uint64_t wait_ns, struct error *error)
{
	struct subject *subject = &taker->subject;
	int err;

	taker->held_ns = 0;
	process__find_thread(&taker->process);
	err = subject__open(subject, &taker->process, taker->files, taker->options.now, error);
	if (has_left_program(taker))
		err = -ENOEXEC;
	if (!err && taker->trigger)
		err = trigger__attach(taker->trigger, &taker->process, subject->instance.file,
				      &subject->point, error);
	if (!err)
		err = walk_until_sure(taker, now_ns() + wait_ns, error);
	if (!err && taker->walk->status == WALK_GOES_ON)
		file_census(taker);
	else
		err = explain(taker, err, wait_ns, error);
	if (taker->trigger)
		trigger__detach(taker->trigger);
	heap_walk__free(taker->walk);
	taker->walk = NULL;
	subject__close(subject);
	return err;
}
