/*
 * The stacks of a whole profile for one metric, merged by name: what folded stacks and the flame
 * graph both show. The root's children are programs. Below a program, what was estimated hangs
 * under a node that says so.
 */
#pragma once

#include "digest/diff/comparison.h"
#include "report/report.h"

#define CALL_TREE_ROOT 0
/* A stack's frames, and above them the root, the program and the mark of an estimate. */
#define CALL_TREE_DEPTH_MAX (PROFILE_DEPTH_MAX + 3)

/* There may be millions of nodes, and an error needs few digits. */
struct node_samples {
	float deviation; /* the standard error of its value */
	uint32_t count;
};

struct call_tree {
	const struct profile *profile;
	struct interner nodes;		  /* a parent has a lower number than its children */
	VEC(double) values;		  /* of the stacks that end at each node */
	VEC(struct node_samples) samples; /* of those stacks */
	struct site_sum whole;
	struct site_weigher weigher; /* in a comparison */
	struct noise noise;
	VEC(struct change) changes; /* in a comparison; each value is then the larger side */
	uint32_t *order;	    /* every node but the root, by parent and then by name */
	enum certainty certainty;   /* the least of any part */
	bool has_sampled_total;
};

/* With `may_share`, a comparison of rough totals is one of shares. */
void call_tree__build(struct call_tree *tree, const struct profile *profile,
		      const struct report_options *options, bool may_share);
void call_tree__clear(struct call_tree *tree);
/* Makes each value include those of the node's descendants. */
void call_tree__accumulate(struct call_tree *tree);

/* Of all, once the values are accumulated. A point if no sample is below the node. */
struct range call_tree__share(const struct call_tree *tree, uint32_t node);
const char *call_tree__name(const struct call_tree *tree, uint32_t node);
/* CERTAINTY_COUNTED, unless the node is the mark of an estimate. */
enum certainty call_tree__mark(const struct call_tree *tree, uint32_t node);
/* The node's children, by name. */
const uint32_t *call_tree__children(const struct call_tree *tree, uint32_t node, size_t *count);
