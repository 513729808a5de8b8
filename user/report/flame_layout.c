#include "report/flame_layout.h"

#include <float.h>
#include <math.h>

/* A browser stays quick with this many. Narrower boxes are merged with their siblings. */
#define BOXES_MAX 12000

struct layout {
	const struct call_tree *tree;
	box_list *boxes;
	double sliver; /* the value below which a node gets no box */
};

static double value_of(const struct layout *layout, uint32_t node)
{
	return layout->tree->values.items[node];
}

static double find_sliver(const struct layout *layout)
{
	double sliver = value_of(layout, CALL_TREE_ROOT) * 1e-9;

	for (;;) {
		size_t boxes = 0;

		for (uint32_t node = 0; node < layout->tree->nodes.count; node++)
			boxes += value_of(layout, node) >= sliver;
		if (boxes <= BOXES_MAX)
			return sliver;
		sliver = fmax(sliver * 1.5, DBL_MIN);
	}
}

/* Returns the least certainty below the box. The recursion ends at CALL_TREE_DEPTH_MAX. */
static enum certainty lay_out(struct layout *layout, struct box box)
{
	struct box slivers = { box.node, .depth = box.depth + 1, .certainty = box.certainty };
	enum certainty least = box.certainty;
	size_t place = layout->boxes->count;
	double start = box.start;
	size_t count;
	const uint32_t *children = call_tree__children(layout->tree, box.node, &count);

	vec_push(layout->boxes, box);
	for (size_t i = 0; i < count; i++) {
		struct box child = {
			.node = children[i],
			.depth = box.depth + 1,
			.certainty = MAX(box.certainty, call_tree__mark(layout->tree, children[i])),
			.start = start,
			.value = value_of(layout, children[i]),
		};
		enum certainty below = child.certainty;

		if (child.value >= layout->sliver) {
			below = lay_out(layout, child);
			start += child.value;
		} else if (child.value > 0) {
			/* A program's marks are below it, where this does not look. */
			if (box.node == CALL_TREE_ROOT)
				below = layout->tree->certainty;
			slivers.slivers++;
			slivers.value += child.value;
			slivers.certainty = MAX(slivers.certainty, below);
		}
		least = MAX(least, below);
	}
	slivers.start = start;
	if (slivers.slivers)
		vec_push(layout->boxes, slivers);
	layout->boxes->items[place].certainty = least;
	return least;
}

void flame_layout(const struct call_tree *tree, box_list *boxes)
{
	struct layout layout = { .tree = tree, .boxes = boxes };
	struct box root = { .node = CALL_TREE_ROOT, .value = value_of(&layout, CALL_TREE_ROOT) };

	if (root.value <= 0)
		return;
	layout.sliver = find_sliver(&layout);
	lay_out(&layout, root);
}
