/*
 * Runs code on hostile bytes in a process that can do nothing but compute.
 *
 *	gctrace ---- jobs ----> broker (a fresh exec of gctrace, with its privileges)
 *	   |                      | a thread for each job, which opens paths
 *	   +-- calls, answers --> parser (forked; no privileges, under seccomp)
 *
 * A parser serves one file, so whoever takes it over can lie about that file alone. It is started
 * when it is called, and may be ended between any two calls: its state is only a cache. gctrace
 * never opens the file, so a file system that stalls holds up nothing but that parser or its thread
 * in the broker.
 *
 * All three run one executable, so a function is named by its place in that.
 */
#pragma once

#include <errno.h>

#include "sandbox/message.h"
#include "sandbox/origin.h"

#define PARSER_NAME "gctrace-parser"

struct sandbox;

/* Both run in the parser. The first makes the second's context, or returns NULL with errno set. */
typedef void *sandbox_setup(const struct origin *origin);
typedef void sandbox_function(void *context, struct message *request, struct message *answer);

struct patience {
	unsigned int stall_ms; /* with no progress; its file system is then taken to have stalled */
	unsigned int total_ms; /* for one call */
};

#define USUAL_PATIENCE ((struct patience){ 5000, 60000 })

/* `origin` must outlive it. */
struct sandbox *sandbox__new(const struct origin *origin, sandbox_setup *setup,
			     struct patience patience);
/* One with no file. With no setup either, the context of its functions means nothing. */
struct sandbox *sandbox__new_for(uid_t owner, sandbox_setup *setup);
void sandbox__free(struct sandbox *sandbox);

/*
 * From any thread, one at a time. The answer has at most `limit` bytes, and nothing in it can be
 * trusted. Returns 0, or with an empty answer:
 *
 *	-E2BIG		too much memory or time; that function is not run again
 *	-EFAULT		it crashed; the same
 *	-ETIMEDOUT	it stalled; nothing is run for a while, and each time for twice as long
 *	-EDQUOT		the owner's parsers have had their share for now
 *	-ECHILD		no parser could be started, or -EMFILE
 *	the setup's error
 */
int sandbox__call(struct sandbox *sandbox, sandbox_function *function,
		  const struct message *request, struct message *answer, size_t limit);
/* Whether an error is the machine's rather than the file's, so that a later try may succeed. */
static inline bool error_may_pass(int err)
{
	return err == -ETIMEDOUT || err == -EDQUOT || err == -ECHILD || err == -EMFILE;
}

/* Has the broker look for the origin's handle. Returns that, or -errno. */
int sandbox__find_handle(struct sandbox *sandbox);
/* For how long the present call has made no progress. */
unsigned int sandbox__stalled_ms(const struct sandbox *sandbox);
/* The present call and all later ones fail with -ECANCELED. */
void sandbox__cancel(struct sandbox *sandbox);

/* Starts the broker ahead of its first job. The parsers will share so many bytes of memory. */
void sandbox_prepare(uint64_t memory);
/* Ends the parsers that were last called before that time. */
void sandbox_end_idle(uint64_t time_ns);
/* Of the broker and all parsers so far. */
uint64_t sandbox_cpu_ns(void);
/* Whether the process is one of them. */
bool sandbox_owns(int pid);
