#include "profile/census.h"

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

void census__free(struct census *census)
{
	if (!census)
		return;
	vec_free(&census->types);
	vec_free(&census->classes);
	vec_free(&census->pages);
	vec_free(&census->slots);
	vec_free(&census->series.points);
	vec_free(&census->series.shares);
	site_table__clear(&census->sites);
	free(census);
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

void census__make_sites(struct census *census, struct profile *profile)
{
	site_table__clear(&census->sites);
	vec_for_each(type, &census->types) {
		site_table__add(&census->sites, NULL, stack_of(type, profile),
				(struct weight){ (double)type->bytes, (double)type->objects,
						 type->objects });
	}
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
	uint64_t taken = totals->bytes + totals->garbage_bytes + totals->unreadable_bytes;

	return totals->heap_bytes - MIN(taken, totals->heap_bytes);
}

const char *census__slot_name(const struct census *census, const struct profile *profile,
			      uint32_t slot)
{
	if (slot >= CENSUS_GARBAGE)
		return slot == CENSUS_EMPTY ? "empty" : "garbage";
	return profile__text(profile, census->types.items[slot].name);
}
