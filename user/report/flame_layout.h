/* Where the boxes of a flame graph go, in the metric's own unit, and in bounded number. */
#pragma once

#include "digest/call_tree.h"

struct box {
	uint32_t node;
	uint32_t slivers; /* if it is not `node`, how many of its children it stands for */
	uint32_t depth;
	enum certainty certainty;
	double start;
	double value;
};

/* Each is followed by its descendants. */
typedef VEC(struct box) box_list;

/* The tree's values must be accumulated. A tree with nothing in it gets no box. */
void flame_layout(const struct call_tree *tree, box_list *boxes);
