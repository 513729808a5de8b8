#include "digest/view.h"

#include "digest/call_tree.h"
#include "digest/ranking.h"

/* Nobody looks at a smaller share closely enough to want its range. */
#define RANGED_SHARE_MIN 1e-4
/* A whole call tree is not worth building for fewer boxes. */
#define BOXES_MIN 16
/* With more stacks, samples abound and ranges are narrow: walking up each is not worth its time. */
#define WALKED_STACKS_MAX 20000
/* Sums of the same stacks in another order differ by less than this part. */
#define SAME_VALUE 1e-9

static void view__add(struct view *view, const struct stack_set *set, const struct site_sum *sum)
{
	vec_push(&view->sets, *set);
	site_sum__add(&view->whole, sum);
	view->whole.bias = MAX(view->whole.bias, set->bias);
	view->certainty = MAX(view->certainty, stack_set__total_certainty(set));
}

static int by_total(const void *left, const void *right)
{
	const struct view *a = left, *b = right;

	return COMPARE(b->is_of_all, a->is_of_all) ?: COMPARE(site_sum__value(&b->whole), site_sum__value(&a->whole)) ?: COMPARE(a->sets.items->place, b->sets.items->place);
}

static bool has_two_heaps_of_a_program(const stack_set_list *sets)
{
	struct hashmap runtimes = { 0 };
	bool found = false;

	vec_for_each(set, sets) {
		struct hashmap_entry *known = hashmap__insert(&runtimes, set->process->comm);

		found |= known->value && known->value != set->runtime;
		known->value = set->runtime;
	}
	hashmap__clear(&runtimes);
	return found;
}

view_list find_views(enum metric metric, const struct process_profile *const *processes,
		     size_t count)
{
	struct interner places = { .key_size = 2 * sizeof(uint32_t) };
	struct view all = { metric, .is_of_all = true };
	enum unit unit = metric__info(metric)->unit;
	stack_set_list sets = { 0 };
	view_list views = { 0 };

	for (size_t i = 0; i < count; i++)
		metric__find_sets(metric, processes[i], &sets);
	vec_for_each(set, &sets) {
		struct site_sum sum = site_iter__sum(set->sites, unit == UNIT_OBJECTS);
		uint32_t key[] = { set->runtime, set->kind };
		size_t place;

		if (!(site_sum__value(&sum) > 0))
			continue;
		place = interner__add(&places, key, sizeof(key), SIZE_MAX);
		if (place >= views.count)
			vec_push(&views, (struct view){ .metric = metric });
		view__add(&views.items[place], set, &sum);
		view__add(&all, set, &sum);
	}
	if (views.count > 1 && (unit == UNIT_NANOSECONDS || !has_two_heaps_of_a_program(&all.sets)))
		vec_push(&views, all);
	else
		vec_free(&all.sets);
	vec_sort(&views, by_total);
	vec_free(&sets);
	interner__clear(&places);
	return views;
}

view_list profile__views(const struct profile *profile, enum metric metric)
{
	return find_views(metric, (const struct process_profile *const *)profile->processes.items,
			  profile->processes.count);
}

bool views__add_up(const view_list *views)
{
	return views->count < 2 || views->items[0].is_of_all;
}

void views__clear(view_list *views)
{
	vec_for_each(view, views)
		vec_free(&view->sets);
	vec_free(views);
}

bool view__is_sampled(const struct view *view)
{
	return view->whole.variance > 0 ||
	       (view->whole.unattributed > 0 && view->whole.sampled > 0);
}

static int by_value(const void *left, const void *right)
{
	const struct site_sum *a = left, *b = right;

	return COMPARE(site_sum__value(b), site_sum__value(a)) ?: COMPARE(b->samples, a->samples);
}

static void keep_largest(site_sums *sums, size_t limit)
{
	size_t kept = 0;

	vec_sort(sums, by_value);
	vec_for_each(sum, sums) {
		struct site_sum *last = &sums->items[kept ? kept - 1 : 0];

		if (!kept || last->samples != sum->samples ||
		    site_sum__value(sum) < (1 - SAME_VALUE) * site_sum__value(last)) {
			if (kept == limit)
				break;
			sums->items[kept++] = *sum;
		} else if (sum->sampled > 0 && (!last->sampled || sum->variance > last->variance)) {
			*last = *sum;
		}
	}
	sums->count = kept;
}

static bool is_notable(double value, const struct view *view)
{
	return value >= RANGED_SHARE_MIN * site_sum__value(&view->whole);
}

struct function {
	struct site_sum own;
	struct site_sum total;
	size_t last_site; /* so that a function which calls itself counts once for each */
};

struct functions {
	uint32_t *places; /* by name, plus 1 */
	VEC(struct function) list;
	size_t sites;
	bool has_totals;
};

static void add_site(struct functions *functions, const struct profile *profile,
		     const struct site *site, const struct metric_info *info)
{
	uint32_t own =
		info->leaf_is_site ? site->stack : stack__above_allocator(profile, site->stack);
	struct site_sum one = { 0 };

	functions->sites++;
	site_sum__add_site(&one, site, info->unit == UNIT_OBJECTS);
	for (uint32_t stack = functions->has_totals ? site->stack : own; stack;
	     stack = profile__stack_at(profile, stack)->parent) {
		uint32_t *place = &functions->places[profile__leaf(profile, stack)->name];
		size_t index = *place ? *place - 1 : functions->list.count;
		struct function *function;

		if (index >= functions->list.count)
			vec_push(&functions->list, (struct function){ 0 });
		*place = (uint32_t)index + 1;
		function = &functions->list.items[index];
		if (stack == own)
			site_sum__add(&function->own, &one);
		if (!functions->has_totals)
			return;
		if (function->last_site != functions->sites)
			site_sum__add(&function->total, &one);
		function->last_site = functions->sites;
	}
}

/* `totals` may be NULL. */
static void sum_functions(const struct view *view, const struct profile *profile, site_sums *own,
			  site_sums *totals)
{
	struct functions functions = { .places = xcalloc(profile->strings.count, sizeof(uint32_t)),
				       .has_totals = totals };
	const struct metric_info *info = metric__info(view->metric);
	struct site site;

	vec_for_each(set, &view->sets) {
		for (struct site_iter sites = set->sites; site_iter__next(&sites, &site);) {
			if (site__value(&site, info->unit) > 0)
				add_site(&functions, profile, &site, info);
		}
	}
	vec_for_each(function, &functions.list) {
		if (is_notable(site_sum__value(&function->own), view))
			vec_push(own, function->own);
		if (totals && is_notable(site_sum__value(&function->total), view))
			vec_push(totals, function->total);
	}
	vec_free(&functions.list);
	free(functions.places);
}

static void sum_boxes(const struct view *view, const struct profile *profile, site_sums *sums)
{
	struct call_tree tree;

	call_tree__build(&tree, profile,
			 &(struct call_tree_options){ view->metric, .sets = &view->sets });
	call_tree__accumulate(&tree);
	for (uint32_t node = CALL_TREE_ROOT + 1; node < tree.nodes.count; node++) {
		uint32_t parent = call_tree__parent(&tree, node);
		double value = tree.values.items[node];

		/* An only child is the same sum again, unless it is the first frame. */
		if (is_notable(value, view) &&
		    (value < tree.values.items[parent] || !call_tree__sum(&tree, parent).sampled))
			vec_push(sums, call_tree__sum(&tree, node));
	}
	call_tree__clear(&tree);
}

site_sums view__largest_sums(const struct view *view, const struct profile *profile, size_t limit)
{
	site_sums parts[3] = { 0 }, all = { 0 };
	size_t stacks = 0;

	vec_for_each(set, &view->sets)
		stacks += set->sites.table->weights.count;
	sum_functions(view, profile, &parts[0], stacks <= WALKED_STACKS_MAX ? &parts[1] : NULL);
	if (stacks <= WALKED_STACKS_MAX && limit >= BOXES_MIN)
		sum_boxes(view, profile, &parts[2]);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		keep_largest(&parts[i], limit);
		vec_for_each(sum, &parts[i])
			vec_push(&all, *sum);
		vec_free(&parts[i]);
	}
	keep_largest(&all, SIZE_MAX);
	return all;
}
