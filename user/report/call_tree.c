#include "report/call_tree.h"

#include <math.h>

#include "profile/sites.h"

/* Names above those of any string, as the profile cannot be added to. */
#define MARK_NAME(certainty) (UINT32_MAX - (certainty))

struct node {
	uint32_t parent;
	uint32_t name;
};

/* The stacks of one heap, or of one kind of pause. */
struct source {
	uint32_t comm;
	enum certainty certainty;
	struct site_iter sites;
	size_t place; /* keeps the order of sums, and so their rounding, the same everywhere */
};

struct builder {
	struct call_tree *tree;
	VEC(struct source) sources;
	uint32_t base; /* the node that the current source's stacks grow from */
	/*
	 * The node of each stack. Sources that share a base come together, so the entries that are
	 * above the base in number are its own, and the others are stale.
	 */
	uint32_t *nodes;
};

static const struct node *node_at(const struct call_tree *tree, uint32_t node)
{
	return interner__key(&tree->nodes, node);
}

static uint32_t child(struct call_tree *tree, uint32_t parent, uint32_t name)
{
	struct node key = { parent, name };
	uint32_t node = interner__add(&tree->nodes, &key, sizeof(key), SIZE_MAX);

	if (node == tree->values.count)
		vec_push(&tree->values, 0);
	return node;
}

static uint32_t node_of(struct builder *builder, uint32_t stack)
{
	const struct profile *profile = builder->tree->profile;
	uint32_t path[PROFILE_DEPTH_MAX];
	size_t depth = 0;
	uint32_t node;

	/* Programs that share stacks each get a copy, so the profile's limit is no bound here. */
	if (builder->nodes[stack] <= builder->base &&
	    builder->tree->nodes.count > profile->limits.stacks + profile->limits.sites)
		stack = STACK_OVERFLOW;
	for (; stack && builder->nodes[stack] <= builder->base && depth < ARRAY_SIZE(path);
	     stack = profile__stack_at(profile, stack)->parent)
		path[depth++] = stack;
	node = MAX(builder->nodes[stack], builder->base);
	while (depth--) {
		node = child(builder->tree, node, profile__leaf(profile, path[depth])->name);
		builder->nodes[path[depth]] = node;
	}
	return node;
}

static void add_source(struct builder *builder, struct source *source, enum metric metric)
{
	struct call_tree *tree = builder->tree;
	struct site site;

	while (site_iter__next(&source->sites, &site)) {
		double value =
			metric == METRIC_ALLOC_OBJECTS ? site.weight.objects : site.weight.amount;
		uint32_t node;

		if (value <= 0)
			continue;
		builder->base = child(tree, CALL_TREE_ROOT, source->comm);
		if (source->certainty != CERTAINTY_COUNTED)
			builder->base = child(tree, builder->base, MARK_NAME(source->certainty));
		tree->certainty = MAX(tree->certainty, source->certainty);
		node = node_of(builder, site.stack);
		tree->values.items[node] += value;
	}
}

static void find_sources(struct builder *builder, const struct process_profile *process,
			 enum metric metric)
{
	struct source source = { .comm = process->comm };

	if (metric == METRIC_PAUSE_TIME) {
		vec_for_each(kind, &process->pauses) {
			source.sites = pause_profile__sites(*kind);
			source.place = builder->sources.count;
			if ((*kind)->is_gc)
				vec_push(&builder->sources, source);
		}
		return;
	}
	if (metric == METRIC_FAULT_BYTES) {
		if (!process->faults)
			return;
		source.sites = heap_profile__sites(&process->faults->touched);
		source.place = builder->sources.count;
		vec_push(&builder->sources, source);
		return;
	}
	vec_for_each(entry, &process->heaps) {
		const struct heap_profile *heap = *entry;

		source.certainty = heap->estimated ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED;
		if (isnan(metric == METRIC_ALLOC_OBJECTS ? heap->objects : heap->bytes))
			source.certainty = CERTAINTY_SHARES_ONLY;
		source.sites = heap_profile__sites(heap);
		source.place = builder->sources.count;
		vec_push(&builder->sources, source);
	}
}

static int by_base(const void *left, const void *right)
{
	const struct source *a = left, *b = right;

	return COMPARE(a->comm, b->comm) ?: COMPARE(a->certainty, b->certainty) ?: COMPARE(a->place, b->place);
}

static int by_parent_and_name(const void *left, const void *right, void *tree)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(node_at(tree, a)->parent, node_at(tree, b)->parent)
		       ?: strcmp(call_tree__name(tree, a), call_tree__name(tree, b));
}

void call_tree__build(struct call_tree *tree, const struct profile *profile, enum metric metric)
{
	size_t expected = profile->stacks.count + 3 * profile->processes.count;
	struct builder builder = { .tree = tree };

	*tree = (struct call_tree){ .profile = profile, .nodes.key_size = sizeof(struct node) };
	/* Pages that stay untouched cost nothing, whereas growing leaves holes in the heap. */
	vec_reserve(&tree->nodes.bytes, expected * sizeof(struct node));
	vec_reserve(&tree->values, expected);
	child(tree, UINT32_MAX, STRING_NONE);
	vec_for_each(process, &profile->processes)
		find_sources(&builder, *process, metric);
	vec_sort(&builder.sources, by_base);
	builder.nodes = xcalloc(profile->stacks.count, sizeof(*builder.nodes));
	vec_for_each(source, &builder.sources)
		add_source(&builder, source, metric);
	free(builder.nodes);
	vec_free(&builder.sources);
	interner__freeze(&tree->nodes);

	tree->order = xcalloc(tree->nodes.count, sizeof(*tree->order));
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		tree->order[node - 1] = node;
	qsort_r(tree->order, tree->nodes.count - 1, sizeof(*tree->order), by_parent_and_name, tree);
}

void call_tree__clear(struct call_tree *tree)
{
	interner__clear(&tree->nodes);
	vec_free(&tree->values);
	free(tree->order);
	tree->order = NULL;
}

void call_tree__accumulate(struct call_tree *tree)
{
	for (uint32_t node = tree->nodes.count - 1; node != CALL_TREE_ROOT; node--)
		tree->values.items[node_at(tree, node)->parent] += tree->values.items[node];
}

enum certainty call_tree__mark(const struct call_tree *tree, uint32_t node)
{
	uint32_t name = node_at(tree, node)->name;

	return name >= MARK_NAME(CERTAINTY_SHARES_ONLY) ? UINT32_MAX - name : CERTAINTY_COUNTED;
}

const char *call_tree__name(const struct call_tree *tree, uint32_t node)
{
	enum certainty mark = call_tree__mark(tree, node);
	uint32_t name = node_at(tree, node)->name;

	if (node == CALL_TREE_ROOT)
		return "all";
	if (mark != CERTAINTY_COUNTED)
		return mark == CERTAINTY_ESTIMATED ? "[estimated]" : "[estimated: shares only]";
	return name ? profile__text(tree->profile, name) : "[unnamed]";
}

const uint32_t *call_tree__children(const struct call_tree *tree, uint32_t node, size_t *count)
{
	size_t all = tree->nodes.count - 1;
	size_t first = 0, end = all;

	while (first < end) {
		size_t middle = (first + end) / 2;

		if (node_at(tree, tree->order[middle])->parent < node)
			first = middle + 1;
		else
			end = middle;
	}
	while (end < all && node_at(tree, tree->order[end])->parent == node)
		end++;
	*count = end - first;
	return tree->order + first;
}
