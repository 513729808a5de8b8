#include "profile/sites.h"

#include <math.h>

/* Weights that were fitted once, and then recorded, must not move again. */
#define TOLERANCE 1e-11

static uint32_t stack_at(const struct site_table *table, uint32_t index)
{
	return *(const uint32_t *)interner__key(&table->stacks, index);
}

static bool is_fixed(const struct site_iter *iter, uint32_t index)
{
	const struct weight *weight = &iter->table->weights.items[index];
	uint32_t stack = stack_at(iter->table, index);

	return stack_is_unattributed(stack) ||
	       (iter->of_pauses && weight->objects == (double)weight->samples);
}

uint32_t site_table__add(struct site_table *table, struct profile *owner, uint32_t stack,
			 struct weight weight)
{
	bool full = owner && owner->site_count >= owner->limits.sites && stack > STACK_UNSAMPLED;
	uint32_t index;

	table->stacks.key_size = sizeof(stack);
	index = interner__add(&table->stacks, &stack, sizeof(stack), full ? 0 : SIZE_MAX);
	if (full && index == INTERNER_ABSENT) {
		owner->lost.overflowed_samples =
			saturating_add(owner->lost.overflowed_samples, weight.samples);
		return site_table__add(table, owner, STACK_OVERFLOW, weight);
	}
	if (index == table->weights.count) {
		vec_push(&table->weights, (struct weight){ 0 });
		if (owner)
			owner->site_count++;
	}
	weight__add(&table->weights.items[index], weight);
	return stack;
}

void site_table__absorb(struct site_table *table, struct site_iter sites, double factor)
{
	struct site site;

	sites.amount.sampled *= factor;
	sites.objects.sampled *= factor;
	while (site_iter__next(&sites, &site))
		site_table__add(table, NULL, site.stack, site.weight);
}

void weight__add(struct weight *sum, struct weight more)
{
	/* One NAN would wipe out the shares of all the stacks. */
	sum->amount += isfinite(more.amount) ? fmax(more.amount, 0) : 0;
	sum->objects += isfinite(more.objects) ? fmax(more.objects, 0) : 0;
	sum->variance += isfinite(more.variance) ? fmax(more.variance, 0) : 0;
	sum->samples = saturating_add(sum->samples, more.samples);
}

double heap_profile__level(const struct heap_profile *heap)
{
	return fmax(round(isnan(heap->bytes) ? heap->bytes_low : heap->bytes), 0);
}

void heap_profile__pool_samples(struct heap_profile *sum, double effective_samples, double bytes)
{
	double before = sum->pooled_bytes;

	if (effective_samples <= 0)
		return;
	sum->pooled_bytes += bytes;
	if (before <= 0)
		sum->effective_samples = effective_samples;
	else if (bytes > 0)
		sum->effective_samples =
			pow(before + bytes, 2) / (pow(before, 2) / sum->effective_samples +
						  pow(bytes, 2) / effective_samples);
}

struct weight site_iter__sampled(struct site_iter iter)
{
	struct weight sum = { 0 };
	struct site site;

	while (site_iter__next(&iter, &site)) {
		if (!stack_is_unattributed(site.stack))
			weight__add(&sum, site.weight);
	}
	return sum;
}

struct weight *site_table__find(const struct site_table *table, uint32_t stack)
{
	uint32_t index = interner__find(&table->stacks, &stack, sizeof(stack));

	return index == INTERNER_ABSENT ? NULL : &table->weights.items[index];
}

void site_table__clear(struct site_table *table)
{
	interner__clear(&table->stacks);
	vec_free(&table->weights);
}

static struct site_fit fit(double total, double sampled, double fixed, bool may_grow)
{
	double sum = sampled + fixed;

	total = round(total);
	if (!isfinite(total) || total < 0 || fabs(total - sum) <= fmin(total * TOLERANCE, 0.25))
		return (struct site_fit){ 1, 1, 0 };
	if (total > sum && (!may_grow || sampled < TOLERANCE))
		return (struct site_fit){ 1, 1, total - sum };
	if (total > fixed)
		return (struct site_fit){ (total - fixed) / sampled, 1, 0 };
	return (struct site_fit){ total / sum, total / sum, 0 };
}

static struct site_iter start(const struct site_table *table, double amount, double objects,
			      bool of_pauses)
{
	struct site_iter iter = { .table = table, .of_pauses = of_pauses };
	long double amounts[2] = { 0 }, counts[2] = { 0 };

	for (uint32_t i = 0; i < table->weights.count; i++) {
		bool fixed = is_fixed(&iter, i);

		amounts[fixed] += table->weights.items[i].amount;
		counts[fixed] += table->weights.items[i].objects;
	}
	iter.amount = fit(amount, (double)amounts[0], (double)amounts[1], !of_pauses);
	iter.objects = fit(objects, (double)counts[0], (double)counts[1], !of_pauses);
	return iter;
}

struct site_iter heap_profile__sites(const struct heap_profile *heap)
{
	return start(&heap->sites, heap->bytes, heap->objects, false);
}

struct site_iter pause_profile__sites(const struct pause_profile *kind)
{
	if (kind->has_some_sites)
		return site_table__sites(&kind->sites);
	return start(&kind->sites, (double)kind->lengths.total, (double)kind->lengths.count, true);
}

struct site_iter site_table__sites(const struct site_table *table)
{
	return (struct site_iter){ table, .amount = { 1, 1, 0 }, .objects = { 1, 1, 0 } };
}

bool site_iter__next(struct site_iter *iter, struct site *site)
{
	if (iter->next < iter->table->weights.count) {
		bool fixed = is_fixed(iter, iter->next);
		double factor = fixed ? iter->amount.fixed : iter->amount.sampled;

		site->stack = stack_at(iter->table, iter->next);
		site->weight = iter->table->weights.items[iter->next++];
		site->weight.amount *= factor;
		site->weight.variance *= factor * factor;
		site->weight.objects *= fixed ? iter->objects.fixed : iter->objects.sampled;
	} else if (iter->amount.rest || iter->objects.rest) {
		*site = (struct site){ .stack = STACK_UNSAMPLED };
	} else {
		return false;
	}
	if (site->stack == STACK_UNSAMPLED) {
		site->weight.amount += iter->amount.rest;
		site->weight.objects += iter->objects.rest;
		iter->amount.rest = iter->objects.rest = 0;
	}
	return true;
}
