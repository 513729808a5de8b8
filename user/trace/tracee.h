/* One program run by one traced process: its code, and the probes in it. An exec starts another. */
#pragma once

#include "profile/diagnose.h"
#include "target/address_space.h"
#include "target/process.h"
#include "trace/omission.h"
#include "trace/session.h"

struct collector;
struct evidence;
struct faults;
struct heap;
struct instance;
struct probes;

struct tracee {
	struct session *session;
	struct process process;
	struct process_profile *profile;
	struct address_space space;
	size_t unsettled_files; /* its mappings of files that are still being read */
	uint64_t read_until_ns; /* the time of the oldest of those that is worth waiting for */
	uint64_t new_code_ns;	/* when the oldest code was mapped that has not been searched */
	VEC(struct elf_file *) awaited; /* of which it may have copied code */
	uint64_t retry_ns; /* when to ask again for files that failed for a passing reason; or 0 */
	unsigned int retries;
	struct stack_queue *stacks; /* from its first sample on */
	uint64_t since_ns;	    /* what happened before is known already */
	uint64_t born_ns;	    /* when it forked or called exec under our eyes; else 0 */
	uint64_t thread_exit_ns;    /* of one that it relied on, until it is rebound; else 0 */

	bool is_target;		 /* the user named it, and it is no descendant */
	bool has_new_code;	 /* that has not been searched for runtimes */
	bool has_forbidden_code; /* in a file that we may not read */
	bool has_results;
	bool counted_late;
	bool was_caught;   /* a newcomer whose first runtimes all have their probes */
	bool was_surveyed; /* for whether to recommend --inject */
	bool ended;
	bool replaced; /* it ended by exec */
	bool drained;  /* and its last events are in the profile */

	VEC(struct instance *) instances;
	struct instance *language; /* the one whose language its stacks are in; or NULL */
	VEC(struct heap *) heaps;  /* the instances' */
	VEC(struct collector *) collectors;
	VEC(struct probes *) probes; /* of both */
	struct faults *faults;	     /* or NULL */
	struct evidence *evidence;   /* what its results are checked against; or NULL */

	uint64_t reaped_cpu_ns;
	uint64_t cpu_clock_ns; /* as last read */
	double probe_ns;       /* taken by traps, and not yet set against that clock */
	double work_ns;	       /* its own CPU time in the last update's stretch */
	uint64_t updated_ns;
	uint64_t stretch_ns; /* from the update before */
	uint64_t active_ns;  /* when it was last seen to have run */
	size_t added_stacks; /* to the profile's table */
	double first_rss;    /* with --live */
};

static inline struct about tracee__about(const struct tracee *tracee)
{
	return about_process(tracee->session->profile, tracee->process.pid);
}

/* A running process. Takes over `process`. */
struct tracee *tracee__attach(struct session *session, const struct process *process);
struct tracee *tracee__fork(const struct tracee *parent, int pid, uint64_t time_ns);
/* Ends `before`, and returns what takes its place. */
struct tracee *tracee__exec(struct tracee *before, const char *comm, uint64_t time_ns);
void tracee__rename(struct tracee *tracee, const char *comm);
/* Stops the probes. Events may still be in the rings. */
void tracee__end(struct tracee *tracee, uint64_t time_ns);
/* Once it is drained. */
void tracee__free(struct tracee *tracee);

void tracee__map(struct tracee *tracee, const struct mapped_code *code, uint64_t time_ns);
/* Takes note of the files that have been read since. False while its new code waits for one. */
bool tracee__settle_files(struct tracee *tracee);
/* Reads the mappings anew, as when events were lost. */
void tracee__read_maps(struct tracee *tracee);
/* Asks for the readers of its planned files. False while a file is worth waiting for. */
bool tracee__prepare(struct tracee *tracee);
/* In tracee_runtimes.c: finds the runtimes in new code, and sets their probes. */
void tracee__probe(struct tracee *tracee);

bool tracee__is_probed(const struct tracee *tracee);
/* Whether a fork of its may have copied any. */
bool tracee__has_breakpoints(const struct tracee *tracee);
bool tracee__has_new_name(const struct tracee *tracee);
enum omission tracee__omission(const struct tracee *tracee);

/*
 * In tracee_update.c: brings its entry in the profile up to date, and charges its probes to the
 * budget.
 */
void tracee__update(struct tracee *tracee, uint64_t now);
/* Whether it has been idle for so long that this update can be left out. */
bool tracee__is_asleep(const struct tracee *tracee, uint64_t now);
void tracee__measure_memory(struct tracee *tracee);

/* The CPU time of a target's descendants that were waited for since the last call. */
uint64_t tracee__take_reaped_cpu(struct tracee *tracee);

void tracee__publish_stacks(struct tracee *tracee);

/* Whether that thread's exit calls for tying its probes to another. */
bool tracee__relies_on_thread(const struct tracee *tracee, int tid);
