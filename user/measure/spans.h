/*
 * For how long a heap's probes were really on and off, and how much the process ran meanwhile.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct span_sum {
	uint64_t wall_ns;
	uint64_t unread_ns; /* the part of that since the process's CPU clock was last read */
	double work_ns;	    /* the process's own CPU time in the rest */
	bool has_run;	    /* even if traps seem to explain all of its CPU time */
};

struct spans {
	struct span_sum on;
	struct span_sum off;
	bool is_on;
	uint64_t mark_ns; /* up to which the time is summed */
	double cpus;	  /* that the process kept busy, at the last reading */
};

void spans__init(struct spans *spans, bool on, uint64_t now);
void spans__advance(struct spans *spans, uint64_t now);
void spans__switch(struct spans *spans, bool on, uint64_t now);
/* The clock was read: the process has used so much since the last time, and so much for itself. */
void spans__add_cpu(struct spans *spans, uint64_t used_ns, double work_ns);

/* Whether the process may have run while the probes were off. */
bool spans__have_gap(const struct spans *spans);
/* The work that it did meanwhile, taking it to have gone on as before once the clock was lost. */
double spans__gap_work_ns(const struct spans *spans);
/* The same, if it kept a CPU busy from then on, or twice as many as before. */
double spans__most_gap_work_ns(const struct spans *spans);
