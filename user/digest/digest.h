/*
 * The digest is what a reader is told of a profile. This folder decides every ranking, verdict and
 * caveat, and report/ and top/ only lay them out, so that no two outputs can disagree.
 *
 *   digest.h    the programs, in order of importance
 *   findings.h  what is said of some processes: figures, sentences and rankings
 *   verdicts.c  what those figures mean. A new verdict goes there.
 *   caveats.h   what the figures leave out, and how sure they are
 *   view.h      the stacks that a graph may add up, and the ranges of their shares
 *   process_stats.h    the figures of one process, as `top` has them
 *   diff/       whether a change is more than noise
 */
#pragma once

#include "digest/metric.h"
#include "util/units.h"

/* Processes that are told of together: one, those of a program, or all. */
struct scope {
	const struct profile *profile;
	VEC(const struct process_profile *) members;
	const struct process_profile *sum;
	double wall_ns;
	/* These only rank programs, and so add up heaps that are otherwise kept apart. */
	struct range allocated; /* as far as it is known */
	bool is_estimated;
	bool has_unknown_total;
	bool is_active;
	double importance;
};

struct digest {
	VEC(struct scope) programs; /* the most important first; censuses are in none */
	size_t leading;		    /* how many of them are told of in full */
};

void digest__init(struct digest *digest, const struct profile *profile);
void digest__clear(struct digest *digest);

void scope__of_process(struct scope *scope, const struct profile *profile,
		       const struct process_profile *process);
/* Of all that were traced. */
void scope__of_all(struct scope *scope, const struct profile *profile);
void scope__clear(struct scope *scope);

/* "pid 7" or "3 processes"; empty if neither is known. */
struct figure scope__which(const struct scope *scope);
/* For a table of programs. */
struct figure scope__stopped(const struct scope *scope);
struct figure scope__allocated(const struct scope *scope);
