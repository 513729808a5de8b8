/*
 * The stacks of a whole profile for one metric, merged by name: what folded stacks and the flame
 * graph both show. The root's children are programs. Below a program there may be a node for each
 * heap, and what was estimated hangs under a node that says so.
 */
#pragma once

#include "digest/diff/comparison.h"

#define CALL_TREE_ROOT 0
/* A stack's frames, and above them the root, the program, the heap and the mark of an estimate. */
#define CALL_TREE_DEPTH_MAX (PROFILE_DEPTH_MAX + 4)

/* There may be millions of nodes, and an error needs few digits. */
struct node_samples {
	float deviation; /* the standard error of its value */
	uint32_t count;
};

struct call_tree_options {
	enum metric metric;
	size_t top;		    /* how many stacks to keep, or 0 for all */
	const stack_set_list *sets; /* or NULL for all that the profile has */
	bool by_heap; /* each heap of a program has a node, and the shares below it are of that heap
		       */
	const struct comparison *comparison; /* or NULL */
	bool may_share;			     /* a comparison of rough totals is one of shares */
};

struct heap_node {
	uint32_t node;
	uint32_t runtime;
	char *name;
	struct site_sum whole;
	enum certainty certainty; /* of its total */
};

struct call_tree {
	const struct profile *profile;
	struct interner nodes;		  /* a parent has a lower number than its children */
	VEC(double) values;		  /* of the stacks that end at each node */
	VEC(struct node_samples) samples; /* of those stacks */
	struct site_sum whole;
	VEC(struct heap_node) heaps;
	struct site_weigher weigher; /* in a comparison */
	struct noise noise;
	VEC(struct change) changes; /* in a comparison; each value is then the larger side */
	uint32_t *order;	    /* every node but the root, by parent and then by name */
	enum certainty certainty;   /* the least of any part */
};

void call_tree__build(struct call_tree *tree, const struct profile *profile,
		      const struct call_tree_options *options);
/* For call_tree__children(). */
void call_tree__sort(struct call_tree *tree);
void call_tree__clear(struct call_tree *tree);
/* Makes each value include those of the node's descendants. */
void call_tree__accumulate(struct call_tree *tree);

/* That the node is or is under; or NULL. */
struct heap_node *call_tree__heap(const struct call_tree *tree, uint32_t node);
/* Of the node's stacks, once the values are accumulated. */
struct site_sum call_tree__sum(const struct call_tree *tree, uint32_t node);
uint32_t call_tree__parent(const struct call_tree *tree, uint32_t node);
const char *call_tree__name(const struct call_tree *tree, uint32_t node);
/* CERTAINTY_COUNTED, unless the node is the mark of an estimate. */
enum certainty call_tree__mark(const struct call_tree *tree, uint32_t node);
/* The node's children, by name. */
const uint32_t *call_tree__children(const struct call_tree *tree, uint32_t node, size_t *count);
