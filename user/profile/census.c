#include "profile/census.h"

#include <math.h>

#include "profile/sites.h"

#define TOTAL(name)                                                                                \
	{                                                                                          \
#name, offsetof(struct census_totals, name)                                        \
	}

const struct counter_field census_total_fields[] = {
	TOTAL(bytes),
	TOTAL(objects),
	TOTAL(heap_bytes),
	TOTAL(garbage_bytes),
	TOTAL(fragmented_bytes),
	TOTAL(unreadable_bytes),
	TOTAL(unreadable_parts),
	TOTAL(sparse_pages),
	TOTAL(omitted_pages),
	TOTAL(omitted_slots),
	TOTAL(held_ns),
	{ 0 },
};

static void free_layout_and_series(struct census *census)
{
	vec_free(&census->classes);
	vec_free(&census->pages);
	vec_free(&census->slots);
	vec_free(&census->series.points);
	vec_free(&census->series.shares);
}

void census__free(struct census *census)
{
	if (!census)
		return;
	vec_free(&census->types);
	free_layout_and_series(census);
	site_table__clear(&census->sites);
	free(census);
}

static int by_bytes(const void *left, const void *right, void *profile)
{
	const struct census_type *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes)
		       ?: strcmp(profile__text(profile, a->name), profile__text(profile, b->name));
}

void census__sort_types(struct census *census, struct profile *profile)
{
	if (census->types.count)
		qsort_r(census->types.items, census->types.count, sizeof(struct census_type),
			by_bytes, profile);
}

static int by_size(const void *left, const void *right)
{
	const struct census_class *a = left, *b = right;

	return COMPARE(a->object_size, b->object_size);
}

static int by_address(const void *left, const void *right)
{
	const struct census_page *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->first_slot, b->first_slot);
}

void census__sort_layout(struct census *census)
{
	vec_sort(&census->classes, by_size);
	vec_sort(&census->pages, by_address);
}

static uint32_t stack_of(const struct census_type *type, struct profile *profile)
{
	uint32_t frames[3] = { profile__frame(
		profile, &(struct frame){ .name = type->name, .is_type = 1 }) };
	size_t count = 1;

	if (type->module)
		frames[count++] = profile__frame(profile, &(struct frame){ .name = type->module });
	if (type->kind && type->kind != type->name)
		frames[count++] = profile__frame(profile, &(struct frame){ .name = type->kind });
	return profile__stack(profile, frames, count);
}

/* Each object is its own sample, so that no reader finds a sampling error. */
static void add_site(struct census *census, uint32_t stack, uint64_t bytes, uint64_t objects)
{
	site_table__add(&census->sites, NULL, stack,
			(struct weight){ (double)bytes, (double)objects, objects, 0 });
}

void census__make_sites(struct census *census, struct profile *profile)
{
	uint64_t bytes = census->totals.bytes, objects = census->totals.objects;

	site_table__clear(&census->sites);
	vec_for_each(type, &census->types) {
		add_site(census, stack_of(type, profile), type->bytes, type->objects);
		bytes -= MIN(bytes, type->bytes);
		objects -= MIN(objects, type->objects);
	}
	/* A recording may list only some of the types. */
	if (bytes || objects) {
		struct census_type rest = { .name = profile__label(profile, "[not listed]") };

		add_site(census, stack_of(&rest, profile), bytes, objects);
	}
}

#define COPY_ITEMS(into, from)                                                                     \
	do {                                                                                       \
		*(into) = (__typeof__(*(into))){ 0 };                                              \
		vec_for_each(item, from)                                                           \
			vec_push(into, *item);                                                     \
	} while (0)

struct census *census__copy(const struct census *census, struct copier *copier)
{
	struct census *copy = xmalloc(sizeof(*copy));

	*copy = *census;
	COPY_ITEMS(&copy->types, &census->types);
	COPY_ITEMS(&copy->classes, &census->classes);
	COPY_ITEMS(&copy->pages, &census->pages);
	COPY_ITEMS(&copy->slots, &census->slots);
	COPY_ITEMS(&copy->series.points, &census->series.points);
	COPY_ITEMS(&copy->series.shares, &census->series.shares);
	copy->runtime = copier__string(copier, census->runtime);
	copy->uncounted = copier__string(copier, census->uncounted);
	vec_for_each(type, &copy->types) {
		type->name = copier__string(copier, type->name);
		type->kind = copier__string(copier, type->kind);
		type->module = copier__string(copier, type->module);
	}
	vec_for_each(share, &copy->series.shares)
		share->name = copier__string(copier, share->name);
	copy->sites = (struct site_table){ 0 };
	census__make_sites(copy, copier->into);
	census__shift(copy, copier->shift_ns);
	return copy;
}

void census__shift(struct census *census, uint64_t shift_ns)
{
	census->time_ns += shift_ns;
	vec_for_each(point, &census->series.points)
		point->time_ns += shift_ns;
}

void census__keep_types(struct census *census, struct profile *profile, const bool *wanted)
{
	struct census_totals *totals = &census->totals;
	size_t kept = 0;

	totals->bytes = totals->objects = 0;
	vec_for_each(type, &census->types) {
		if (!wanted[stack_of(type, profile)])
			continue;
		totals->bytes = MIN(saturating_add(totals->bytes, type->bytes), INT64_MAX);
		totals->objects = MIN(saturating_add(totals->objects, type->objects), INT64_MAX);
		census->types.items[kept++] = *type;
	}
	census->types.count = kept;
	totals->heap_bytes = totals->garbage_bytes = CENSUS_UNKNOWN;
	totals->fragmented_bytes = totals->sparse_pages = CENSUS_UNKNOWN;
	totals->omitted_pages = totals->omitted_slots = 0;
	census->runtime_bytes = NAN;
	census->has_pages = false;
	free_layout_and_series(census);
	census__make_sites(census, profile);
}

void census__continue_series(struct census *census, struct census *earlier)
{
	struct census_series *series = &census->series;

	if (earlier) {
		*series = earlier->series;
		earlier->series = (struct census_series){ 0 };
	}
	for (size_t i = 0; i < MIN(census->types.count, CENSUS_TYPES_A_POINT); i++) {
		const struct census_type *type = &census->types.items[i];

		vec_push(&series->shares,
			 (struct census_share){ (uint32_t)series->points.count, type->name,
						type->bytes, type->objects });
	}
	vec_push(&series->points,
		 (struct census_point){ census->time_ns, census->totals.held_ns,
					census->totals.bytes, census->totals.objects });
}

uint64_t census__free_bytes(const struct census *census)
{
	const struct census_totals *totals = &census->totals;
	uint64_t taken = saturating_add(saturating_add(totals->bytes, totals->garbage_bytes),
					census_or_zero(totals->unreadable_bytes));

	if (totals->heap_bytes == CENSUS_UNKNOWN || totals->garbage_bytes == CENSUS_UNKNOWN)
		return CENSUS_UNKNOWN;
	return totals->heap_bytes - MIN(taken, totals->heap_bytes);
}
