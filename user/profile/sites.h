/*
 * The stacks of a heap or of a kind of pause, with weights that add up to its totals. Samples give
 * the shares and counters give the totals; every report reads the two through here, so all agree.
 */
#pragma once

#include "profile/profile.h"

struct site {
	uint32_t stack;
	struct weight weight;
};

/* How one column of weights is made to add up to its total. */
struct site_fit {
	double sampled; /* the factor for an estimate */
	double fixed;	/* for STACK_LOST, STACK_UNSAMPLED, and pauses that stand for themselves */
	double rest;	/* added to STACK_UNSAMPLED */
};

struct site_iter {
	const struct site_table *table;
	struct site_fit amount;
	struct site_fit objects;
	uint32_t next;
	bool of_pauses;
};

/* It holds a part of a total that no sample gives to any stack. */
static inline bool stack_is_unattributed(uint32_t stack)
{
	return stack == STACK_LOST || stack == STACK_UNSAMPLED;
}

void weight__add(struct weight *sum, struct weight more);

/* Its bytes or, where they are not known, the least that they can be. */
double heap_profile__level(const struct heap_profile *heap);
/* Adds to its (Σw)² / Σw² samples that are worth so many of equal weight, and stand for `bytes`. */
void heap_profile__pool_samples(struct heap_profile *sum, double effective_samples, double bytes);

/* Where a total is not known, the weights come as they were added. */
struct site_iter heap_profile__sites(const struct heap_profile *heap);
/* These are never scaled up, and a stack whose every pause was seen keeps its exact time. */
struct site_iter pause_profile__sites(const struct pause_profile *kind);
/* As they were added. */
struct site_iter site_table__sites(const struct site_table *table);
/* Each stack comes once. */
bool site_iter__next(struct site_iter *iter, struct site *site);
/* The sum of all but the unattributed stacks. */
struct weight site_iter__sampled(struct site_iter iter);

/*
 * Past the owner's limit on sites, the weight of a new stack goes to STACK_OVERFLOW, and is counted
 * there. A table with no owner has no limit. Returns the stack that got it.
 */
uint32_t site_table__add(struct site_table *table, struct profile *owner, uint32_t stack,
			 struct weight weight);
/* Adds those of another table, with no limit. The weights of samples are multiplied by `factor`. */
void site_table__absorb(struct site_table *table, struct site_iter sites, double factor);
/* NULL if the stack has none. */
struct weight *site_table__find(const struct site_table *table, uint32_t stack);
void site_table__clear(struct site_table *table);
