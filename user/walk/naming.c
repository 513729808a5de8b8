#include "walk/naming.h"

#include <stdio.h>

static void name_key(const struct heap_walker *walker, void *state, uint64_t key,
		     struct type_name *name)
{
	*name = (struct type_name){ 0 };
	if (key == WALK_OTHER_KEY)
		*name = (struct type_name){ .name = CENSUS_OVERFLOW_TYPE };
	else if (!walker->name(state, key, name) || !name->name[0])
		*name = (struct type_name){ .name = CENSUS_UNNAMED_TYPE };
	/* In a page, these two mean that there is no object. */
	if (!strcmp(name->name, "empty") || !strcmp(name->name, "garbage"))
		snprintf(name->name + strlen(name->name), sizeof(" (type)"), " (type)");
}

static void add_tally(struct census *census, struct hashmap *type_of_name,
		      const struct census_type *named, const struct tally *tally)
{
	struct hashmap_entry *entry = hashmap__insert(type_of_name, named->name);
	struct census_type *type;

	if (!entry->value) {
		vec_push(&census->types, *named);
		entry->value = census->types.count;
	}
	type = &census->types.items[entry->value - 1];
	type->kind = type->kind == named->kind ? type->kind : STRING_NONE;
	type->module = type->module == named->module ? type->module : STRING_NONE;
	type->bytes += tally->bytes;
	type->objects += tally->objects;
	type->sparse_objects += tally->sparse_objects;
	type->sparse_bytes += tally->sparse_bytes;
	census->totals.objects += tally->objects;
}

static void renumber(uint32_t *slot, const uint32_t *type_of_tally)
{
	if (*slot < CENSUS_GARBAGE)
		*slot = type_of_tally[*slot];
}

static int by_key(const void *a, const void *b)
{
	return COMPARE((*(const struct tally *const *)a)->key,
		       (*(const struct tally *const *)b)->key);
}

/* Returns the type of each tally. */
static uint32_t *name_tallies(const struct heap_walk *walk, const struct heap_walker *walker,
			      void *state, struct profile *profile)
{
	uint32_t *numbers = xcalloc(walk->tallies.count + 1, sizeof(*numbers));
	struct census *census = walk->census;
	struct hashmap type_of_name = { 0 };
	VEC(const struct tally *) sorted = { 0 };
	struct type_name name;

	/* A walker may number types that share a name, and the next census must do so alike. */
	vec_for_each(tally, &walk->tallies)
		vec_push(&sorted, tally);
	vec_sort(&sorted, by_key);
	vec_for_each(tally, &sorted) {
		struct census_type type = { 0 };

		name_key(walker, state, (*tally)->key, &name);
		type.name = profile__string(profile, name.name);
		numbers[*tally - walk->tallies.items] = type.name;
		type.kind = profile__string(profile, name.kind);
		type.module = profile__string(profile, name.module);
		add_tally(census, &type_of_name, &type, *tally);
	}
	vec_free(&sorted);
	census__sort_types(census, profile);
	for (size_t i = 0; i < census->types.count; i++)
		hashmap__insert(&type_of_name, census->types.items[i].name)->value = i;
	for (size_t i = 0; i < walk->tallies.count; i++)
		numbers[i] = (uint32_t)hashmap__insert(&type_of_name, numbers[i])->value;
	hashmap__clear(&type_of_name);
	return numbers;
}

struct census *heap_walk__finish(struct heap_walk *walk, const struct heap_walker *walker,
				 void *state, struct profile *profile)
{
	uint32_t *type_of_tally = name_tallies(walk, walker, state, profile);
	struct census *census = walk->census;

	vec_for_each(slot, &census->slots)
		renumber(slot, type_of_tally);
	vec_for_each(page, &census->pages)
		renumber(&page->main_type, type_of_tally);
	free(type_of_tally);
	census__sort_layout(census);
	census__make_sites(census, profile);
	walk->census = NULL;
	return census;
}
