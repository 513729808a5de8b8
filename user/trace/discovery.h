/*
 * Finds the processes that a selector names: those that run already, and later ones by their forks
 * and execs. A newcomer waits a moment before it is looked at, so that one that lives for
 * milliseconds costs a table entry and no more. Beyond a rate, newcomers wait longer, the oldest
 * first: a storm's own processes then end in the queue, and those that last get through. A
 * program that is not part of the storm goes past them.
 */
#pragma once

#include "target/process_events.h"
#include "target/selector.h"
#include "trace/omission.h"
#include "util/hashmap.h"

struct newcomer {
	int pid;
	uint64_t born_ns; /* 0 if it ran before the scan */
};

struct newcomers {
	VEC(struct newcomer) queue;
	size_t next;
};

#define NAME_CLASSES 64

struct discovery {
	const struct selector *selector;
	struct newcomers all;
	struct newcomers express; /* those of them whose name has been rare of late */
	uint64_t name_busy_until_ns[NAME_CLASSES];
	struct hashmap waiting;	 /* PID to its born_ns */
	struct hashmap expected; /* those of them that seem to be selected */
	struct hashmap omitted;	 /* PID to why */
	double admissions;
	uint64_t refilled_ns;
	uint64_t missed; /* seemed selected, and ended while waiting */
};

void discovery__init(struct discovery *discovery, const struct selector *selector);
void discovery__clear(struct discovery *discovery);

/* Queues every visible process. */
void discovery__scan(struct discovery *discovery);
/* Any event of the host's. `is_traced` is about the event's own process, or a fork's parent. */
void discovery__on_event(struct discovery *discovery, const struct process_event *event,
			 bool is_traced);
/* UINT64_MAX if nobody waits. */
uint64_t discovery__due_ns(const struct discovery *discovery);
/* Opens the next selected process that is due and is not in `known`. False if there is none. */
bool discovery__next(struct discovery *discovery, const struct hashmap *known,
		     struct process *process, uint64_t *born_ns);
/* Adds those that it knows of. */
void discovery__count_omissions(const struct discovery *discovery, uint64_t counts[OMISSION_COUNT]);
