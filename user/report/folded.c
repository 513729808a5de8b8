/* Folded stacks: "comm;root;...;leaf VALUE" a line, sorted, each stack once. Or "... OLD NEW". */
#include <math.h>

#include "digest/call_tree.h"
#include "report/report.h"

struct folder {
	struct call_tree tree;
	FILE *out;
	VEC(char) line;
	double carry; /* what rounding has left out so far, so that the values keep their sum */
};

static void append_name(struct folder *folder, const char *name)
{
	if (folder->line.count)
		vec_push(&folder->line, ';');
	/* The format has no way to escape its separator. */
	for (; *name; name++)
		vec_push(&folder->line, *name == ';' ? ':' : *name);
}

/* The recursion ends at CALL_TREE_DEPTH_MAX. */
static void fold(struct folder *folder, uint32_t node)
{
	double value = folder->tree.values.items[node];
	size_t length = folder->line.count;
	const uint32_t *children;
	size_t count;

	if (value > 0 && folder->tree.changes.count) {
		const double *values = folder->tree.changes.items[node].values;

		fprintf(folder->out, "%.*s %.0f %.0f\n", (int)length, folder->line.items,
			values[OLD], values[NEW]);
	} else if (value > 0) {
		double fraction = value - floor(value) + folder->carry;
		double whole = floor(value) + (fraction >= 0.5);

		folder->carry = fraction - (fraction >= 0.5);
		if (whole > 0)
			fprintf(folder->out, "%.*s %.0f\n", (int)length, folder->line.items, whole);
	}
	children = call_tree__children(&folder->tree, node, &count);
	for (size_t i = 0; i < count && !ferror(folder->out); i++) {
		append_name(folder, call_tree__name(&folder->tree, children[i]));
		fold(folder, children[i]);
		folder->line.count = length;
	}
}

int folded__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	struct folder folder = { .out = out };

	call_tree__build(&folder.tree, profile,
			 &(struct call_tree_options){ options->metric, options->top,
						      .comparison = options->comparison });
	call_tree__sort(&folder.tree);
	fold(&folder, CALL_TREE_ROOT);
	call_tree__clear(&folder.tree);
	vec_free(&folder.line);
	return 0;
}
