#include "digest/call_tree.h"

#include <float.h>
#include <math.h>

#include "profile/sites.h"

/* Names above those of any string, as the profile cannot be added to. */
#define MARK_NAME(certainty) (UINT32_MAX - (certainty))

#define REST_NAME (MARK_NAME(CERTAINTY_SHARES_ONLY) - 1)
#define FIRST_HEAP_NAME (1U << 31)

struct node {
	uint32_t parent;
	uint32_t name;
};

struct builder {
	struct call_tree *tree;
	const struct call_tree_options *options;
	stack_set_list sets;
	size_t old_sets; /* in a comparison, they come first */
	uint32_t base;	 /* the node that the current set's stacks grow from */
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

	if (node == tree->values.count) {
		vec_push(&tree->values, 0);
		vec_push(&tree->samples, (struct node_samples){ 0 });
		if (tree->changes.capacity)
			vec_push(&tree->changes, (struct change){ 0 });
	}
	return node;
}

static struct heap_node *heap_named(const struct call_tree *tree, uint32_t name)
{
	return name - FIRST_HEAP_NAME < tree->heaps.count
		       ? &tree->heaps.items[name - FIRST_HEAP_NAME]
		       : NULL;
}

struct heap_node *call_tree__heap(const struct call_tree *tree, uint32_t node)
{
	struct heap_node *heap = NULL;

	for (; tree->heaps.count && node != CALL_TREE_ROOT && !heap;
	     node = node_at(tree, node)->parent)
		heap = heap_named(tree, node_at(tree, node)->name);
	return heap;
}

/* The sets of one heap come together. */
static struct heap_node *heap_of(struct call_tree *tree, uint32_t program, uint32_t runtime)
{
	struct heap_node *heap = tree->heaps.count ? vec_last(&tree->heaps) : NULL;
	uint32_t node;

	if (heap && heap->runtime == runtime && node_at(tree, heap->node)->parent == program)
		return heap;
	node = child(tree, program, FIRST_HEAP_NAME + (uint32_t)tree->heaps.count);
	vec_push(&tree->heaps,
		 (struct heap_node){ node, runtime,
				     .name = concat("[", profile__text(tree->profile, runtime),
						    " heap]", NULL) });
	return vec_last(&tree->heaps);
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

static void add_samples(struct node_samples *sum, double deviation, uint64_t count)
{
	/* Most nodes have one child, and hypot() is slow. */
	sum->deviation =
		(float)MIN(sum->deviation ? hypot(sum->deviation, deviation) : deviation, FLT_MAX);
	sum->count = (uint32_t)MIN(saturating_add(sum->count, count), UINT32_MAX);
}

static void pass_on(struct call_tree *tree, uint32_t from, uint32_t to)
{
	struct node_samples more = tree->samples.items[from];

	tree->values.items[to] += tree->values.items[from];
	add_samples(&tree->samples.items[to], more.deviation, more.count);
	if (tree->changes.count)
		change__add(&tree->changes.items[to], &tree->changes.items[from]);
}

static void add_source(struct builder *builder, size_t index)
{
	const struct comparison *comparison = builder->options->comparison;
	enum unit unit = metric__info(builder->options->metric)->unit;
	enum side side = index < builder->old_sets ? OLD : NEW;
	struct stack_set *set = &builder->sets.items[index];
	struct call_tree *tree = builder->tree;
	struct site site;

	if (comparison)
		site_weigher__start(&tree->weigher, side, set);
	while (site_iter__next(&set->sites, &site)) {
		double value = site__value(&site, unit);
		struct site_sum one = { .bias = set->bias };
		uint32_t node;

		if (value <= 0)
			continue;
		site_sum__add_site(&one, &site, unit == UNIT_OBJECTS);
		builder->base = child(tree, CALL_TREE_ROOT, set->process->comm);
		if (builder->options->by_heap) {
			struct heap_node *heap = heap_of(tree, builder->base, set->runtime);

			site_sum__add(&heap->whole, &one);
			heap->certainty = MAX(heap->certainty, stack_set__total_certainty(set));
			builder->base = heap->node;
		}
		/* A mark on one side only would keep the two from meeting. */
		if (set->certainty != CERTAINTY_COUNTED && !comparison)
			builder->base = child(tree, builder->base, MARK_NAME(set->certainty));
		tree->certainty = MAX(tree->certainty, set->certainty);
		node = node_of(builder, site.stack);
		tree->values.items[node] += value;
		site_sum__add(&tree->whole, &one);
		add_samples(&tree->samples.items[node], sqrt(one.variance), one.samples);
		if (comparison) {
			struct change more = site_weigher__weigh(&tree->weigher, &site);
			struct change *change = &tree->changes.items[node];

			change__add(change, &more);
			tree->values.items[node] = fmax(change->values[OLD], change->values[NEW]);
		}
	}
}

static int by_value(const void *left, const void *right, void *values)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(((double *)values)[b], ((double *)values)[a]) ?: COMPARE(a, b);
}

/* The rest become one stack, or one for each heap, so that the total stays right. */
static void keep_largest(struct call_tree *tree, size_t count)
{
	VEC(uint32_t) nodes = { 0 };

	for (uint32_t node = 0; node < tree->nodes.count; node++) {
		if (tree->values.items[node] > 0)
			vec_push(&nodes, node);
	}
	if (nodes.count > count)
		qsort_r(nodes.items, nodes.count, sizeof(*nodes.items), by_value,
			tree->values.items);
	for (size_t i = count; i < nodes.count; i++) {
		uint32_t node = nodes.items[i];
		const struct heap_node *heap = call_tree__heap(tree, node);
		uint32_t rest = child(tree, heap ? heap->node : CALL_TREE_ROOT, REST_NAME);

		pass_on(tree, node, rest);
		tree->values.items[node] = 0;
		tree->samples.items[node] = (struct node_samples){ 0 };
		if (tree->changes.count)
			tree->changes.items[node] = (struct change){ 0 };
	}
	vec_free(&nodes);
}

/* Their places settle ties, so that sums, and their rounding, come in one order everywhere. */
static int by_base(const void *left, const void *right, void *context)
{
	const struct builder *builder = context;
	size_t i = *(const size_t *)left, j = *(const size_t *)right;
	const struct stack_set *a = &builder->sets.items[i], *b = &builder->sets.items[j];
	int by_heap = builder->options->by_heap ? COMPARE(a->runtime, b->runtime) : 0;

	return COMPARE(a->process->comm, b->process->comm) ?: by_heap ?: COMPARE(a->certainty, b->certainty) ?: COMPARE(i, j);
}

static int by_parent_and_name(const void *left, const void *right, void *tree)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(node_at(tree, a)->parent, node_at(tree, b)->parent)
		       ?: strcmp(call_tree__name(tree, a), call_tree__name(tree, b));
}

/* How many different sums its nodes can be: one for each stack, and at most as many forks. */
static size_t count_sums(const struct call_tree *tree)
{
	size_t count = 0;

	vec_for_each(value, &tree->values)
		count += *value > 0;
	return 2 * count;
}

void call_tree__build(struct call_tree *tree, const struct profile *profile,
		      const struct call_tree_options *options)
{
	size_t expected = profile->stacks.count + 3 * profile->processes.count;
	struct builder builder = { .tree = tree, .options = options };
	size_t *order;

	*tree = (struct call_tree){ .profile = profile, .nodes.key_size = sizeof(struct node) };
	/* Pages that stay untouched cost nothing, whereas growing leaves holes in the heap. */
	vec_reserve(&tree->nodes.bytes, expected * sizeof(struct node));
	vec_reserve(&tree->values, expected);
	vec_reserve(&tree->samples, expected);
	if (options->comparison) {
		vec_reserve(&tree->changes, expected);
		site_weigher__init(&tree->weigher, options->comparison, profile, options->metric);
		if (options->may_share)
			site_weigher__allow_shares(&tree->weigher, profile);
	}
	child(tree, UINT32_MAX, STRING_NONE);
	for (size_t i = 0; options->sets && i < options->sets->count; i++)
		vec_push(&builder.sets, options->sets->items[i]);
	for (size_t i = 0; !options->sets && i < profile->processes.count; i++) {
		metric__find_sets(options->metric, profile->processes.items[i], &builder.sets);
		if (options->comparison && comparison__side(options->comparison, i) == OLD)
			builder.old_sets = builder.sets.count;
	}
	order = xcalloc(builder.sets.count, sizeof(*order));
	for (size_t i = 0; i < builder.sets.count; i++)
		order[i] = i;
	qsort_r(order, builder.sets.count, sizeof(*order), by_base, &builder);
	builder.nodes = xcalloc(profile->stacks.count, sizeof(*builder.nodes));
	for (size_t i = 0; i < builder.sets.count; i++)
		add_source(&builder, order[i]);
	if (options->comparison)
		tree->noise = site_weigher__noise(&tree->weigher, count_sums(tree));
	if (options->top)
		keep_largest(tree, options->top);
	free(order);
	free(builder.nodes);
	vec_free(&builder.sets);
	interner__freeze(&tree->nodes);
}

void call_tree__sort(struct call_tree *tree)
{
	tree->order = xcalloc(tree->nodes.count, sizeof(*tree->order));
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		tree->order[node - 1] = node;
	qsort_r(tree->order, tree->nodes.count - 1, sizeof(*tree->order), by_parent_and_name, tree);
}

void call_tree__clear(struct call_tree *tree)
{
	interner__clear(&tree->nodes);
	vec_free(&tree->values);
	vec_free(&tree->samples);
	vec_free(&tree->changes);
	vec_for_each(heap, &tree->heaps)
		free(heap->name);
	vec_free(&tree->heaps);
	free(tree->order);
	tree->order = NULL;
}

void call_tree__accumulate(struct call_tree *tree)
{
	for (uint32_t node = tree->nodes.count - 1; node != CALL_TREE_ROOT; node--)
		pass_on(tree, node, node_at(tree, node)->parent);
}

uint32_t call_tree__parent(const struct call_tree *tree, uint32_t node)
{
	return node_at(tree, node)->parent;
}

struct site_sum call_tree__sum(const struct call_tree *tree, uint32_t node)
{
	const struct node_samples *samples = &tree->samples.items[node];
	uint32_t parent = node_at(tree, node)->parent;
	const struct heap_node *heap = call_tree__heap(tree, node);
	/* The nodes above the frames hold whole heaps, whose totals do not come from stacks. */
	bool is_counted = node == (heap ? heap->node : CALL_TREE_ROOT) || !samples->count ||
			  (parent == CALL_TREE_ROOT && node_at(tree, node)->name != REST_NAME) ||
			  call_tree__mark(tree, node) != CERTAINTY_COUNTED;
	struct site_sum part = { .variance = pow(samples->deviation, 2),
				 .samples = samples->count };

	*(is_counted ? &part.unattributed : &part.sampled) = tree->values.items[node];
	return part;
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
	if (heap_named(tree, name))
		return heap_named(tree, name)->name;
	if (name == REST_NAME)
		return "[other stacks]";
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
