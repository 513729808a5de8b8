/* One set of probes in one process, with its channel: what heaps and collectors have in common. */
#pragma once

#include "measure/crosscheck.h"
#include "profile/diagnose.h"
#include "trace/instance.h"
#include "trace/session.h"

/* One file that has some of a set's probes. */
struct probed_file {
	struct elf_file *file;
	const struct probe_set *set;
	/* The runtime, or a copy of its code; NULL for a file that only returns or frees its
	 * blocks. */
	const struct instance *instance;
};

enum breakpoint_state {
	BREAKPOINT_UNKNOWN,
	BREAKPOINT_SET,
	BREAKPOINT_ABSENT,
};

struct probes {
	struct session *session;
	struct tracee *tracee;
	struct instance *instance;
	struct elf_file *file;
	const struct runtime_plan *plan;
	const struct probe_set *set;
	struct channel *channel;       /* its owner is this struct */
	VEC(struct probed_file) files; /* the first is `file`, with `set` */

	links attached;
	links idle_links; /* count nothing, and keep the breakpoints of uprobe_multi links in place
			   */
	int tid;	  /* the thread by which the kernel knows the process */
	bool is_blind;	  /* some of them cannot fire, or could not for a while */
	uint64_t missed_ns; /* at most so long they were off, though they should have been on */
	struct channel collected; /* the counters, as far as they are in the profile */
	double stack_ns;	  /* that it has taken of late to name one of its samples */
};

/* -ENOSPC if no channel is left. */
int probes__open(struct probes *probes, struct instance *instance, const struct probe_set *set);
void probes__close(struct probes *probes);

/* In place of the first set, for the next time that they are set. Other files' come off now. */
void probes__use_set(struct probes *probes, const struct probe_set *set);
/* Another copy of the runtime's code works on the same heap: its probes count as these. */
void probes__add_copy(struct probes *probes, struct instance *copy, const struct probe_set *set);

void probes__locate_code(struct probes *probes);
/* Its own runtime's, or else that of the process's language: malloc is called from there too. */
struct instance *probes__language(const struct probes *probes);
void probes__choose_reader(struct probes *probes);

/* An empty request for one of its files, in this process. */
struct link_request probes__request(const struct probes *probes, const struct probed_file *probed,
				    enum link_kind kind);
void probes__add_point(const struct probes *probes, const struct probed_file *probed,
		       const struct probe *probe, struct link_request *request);

/* All of them, until further notice. A failure that matters is noted in the profile. */
int probes__attach(struct probes *probes);
void probes__detach(struct probes *probes);
/* Whether probes that were closed may still be on, and more would only queue up behind them. */
bool probes__are_congested(const struct probes *probes);
enum link_kind probes__link_kind(const struct probes *probes);
void probes__note_failure(const struct probes *probes, int err);
/* Only the first reason is told. */
void probes__mark_blind(struct probes *probes,
			void (*diagnose)(struct about, bool of_pauses, const char *path));

/* Where an offset in one of its files lies in the process; 0 if that is not known. */
uint64_t probes__address_of(const struct probes *probes, const struct probed_file *probed,
			    uint64_t offset);
/* Reads up to `size` bytes of the code there, both from the file and from the process. */
void probes__read_code(const struct probes *probes, const struct probed_file *probed,
		       uint64_t offset, size_t size, struct probe_place *place);
/* Anyone's, at one of `set`. */
enum breakpoint_state probes__breakpoint_at(const struct probes *probes, const struct probe *probe);
struct about instance__about(const struct instance *instance);
struct about probes__about(const struct probes *probes);

/* A fork copies the breakpoints. This has the kernel take them out of whoever is not traced. */
void probes__scrub_children(struct probes *probes);
/* Ties them to another thread, if theirs has exited. */
void probes__rebind(struct probes *probes);

/* Moves the losses into the profile. Returns what the traps have cost since the last call. */
double probes__collect(struct probes *probes);
/* The growth of one of the channel's counters since this was last asked. */
#define probes__take(probes, counter)                                                              \
	take_growth(&(probes)->collected.counter, READ_ONCE((probes)->channel->counter))

static inline uint64_t take_growth(__u64 *before, uint64_t now)
{
	uint64_t growth = now - *before;

	*before = now;
	return growth;
}

/* How many stacks a second it should aim at. */
double probes__sample_rate(const struct probes *probes);
