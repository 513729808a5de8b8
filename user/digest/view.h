/*
 * The stacks of a metric that may be added up. Two heaps of one program may not: a collector often
 * takes its whole heap from malloc, and a sum would count those bytes twice.
 */
#pragma once

#include "digest/metric.h"

struct view {
	enum metric metric;
	bool is_of_all;	     /* it has the sets of all the other views */
	stack_set_list sets; /* none is empty */
	struct site_sum whole;
	enum certainty certainty; /* of its total */
};

typedef VEC(struct view) view_list;

/* One for each heap or kind of pause, the largest first. Before them, their sum, if it has a
 * meaning. */
view_list find_views(enum metric metric, const struct process_profile *const *processes,
		     size_t count);
view_list profile__views(const struct profile *profile, enum metric metric);
/* Whether the first of them holds everything. */
bool views__add_up(const view_list *views);
void views__clear(view_list *views);

typedef VEC(struct site_sum) site_sums;

/* Whether any of its shares has a range. */
bool view__is_sampled(const struct view *view);
/*
 * For a page that adds up stacks by itself, and needs their ranges: the `limit` functions with the
 * most weight of their own. Where that is cheap, as many by their total, and as many boxes of the
 * flame graph. Of sums with the same value and samples, only the least sure is kept.
 */
site_sums view__largest_sums(const struct view *view, const struct profile *profile, size_t limit);
