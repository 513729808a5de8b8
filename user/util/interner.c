#include "util/interner.h"

#include "util/hashmap.h"

/* Doubling it twice would hold a trace up for twice as long, for the sake of 2 MiB. */
#define LEAP_FROM (256 << 10)

static size_t size_of(const struct interner *interner, uint32_t id)
{
	if (interner->key_size)
		return interner->key_size;
	return interner->ends.items[id] - (id ? interner->ends.items[id - 1] : 0);
}

/* The key's slot, or the free one where it belongs. */
static uint32_t *probe(const struct interner *interner, const void *key, size_t size)
{
	uint32_t mask = interner->capacity - 1;

	for (uint32_t at = hash_bytes(key, size) & mask;; at = (at + 1) & mask) {
		uint32_t *slot = &interner->slots[at];

		if (!*slot || (size_of(interner, *slot - 1) == size &&
			       !memcmp(interner__key(interner, *slot - 1), key, size)))
			return slot;
	}
}

static void grow(struct interner *interner)
{
	/* The index is rebuilt from the keys, so the old and the new one never coexist. */
	free(interner->slots);
	interner->capacity = MAX(interner->capacity * (interner->capacity == LEAP_FROM ? 4 : 2), 8);
	interner->slots = xcalloc(interner->capacity, sizeof(*interner->slots));
	/* The keys differ, and comparing them would take most of the time. */
	for (uint32_t id = 0, mask = interner->capacity - 1; id < interner->count; id++) {
		uint32_t at = hash_bytes(interner__key(interner, id), size_of(interner, id)) & mask;

		while (interner->slots[at])
			at = (at + 1) & mask;
		interner->slots[at] = id + 1;
	}
}

uint32_t interner__find(const struct interner *interner, const void *key, size_t size)
{
	return interner->count ? *probe(interner, key, size) - 1 : INTERNER_ABSENT;
}

uint32_t interner__add(struct interner *interner, const void *key, size_t size, size_t limit)
{
	uint32_t id = interner__find(interner, key, size);

	if (id != INTERNER_ABSENT || interner->count >= limit)
		return id;
	if (interner->count >= interner->capacity / 4 * 3)
		grow(interner);
	*probe(interner, key, size) = interner->count + 1;
	/* An empty key needs an address too. */
	vec_reserve(&interner->bytes, MAX(interner->bytes.count + size, 1));
	memcpy(interner->bytes.items + interner->bytes.count, key, size);
	interner->bytes.count += size;
	if (!interner->key_size)
		vec_push(&interner->ends, (uint32_t)interner->bytes.count);
	return interner->count++;
}

void interner__freeze(struct interner *interner)
{
	free(interner->slots);
	interner->slots = NULL;
	interner->capacity = 0;
}

void interner__clear(struct interner *interner)
{
	interner__freeze(interner);
	vec_free(&interner->bytes);
	vec_free(&interner->ends);
	interner->count = 0;
}
