/*
 * Entries are only ever appended, and each stretch of addresses has a chain of those that touch it,
 * newest first. Large entries go by longer stretches, so that none needs more than a few links.
 */
#include "stack/code_names.h"

#define LEVELS 5
#define FINEST_SHIFT 12
#define LEVEL_SHIFT 4
#define MAX_CHAIN 4096

_Static_assert(CODE_NAMES_MAX_SIZE == UINT64_C(1) << (FINEST_SHIFT + LEVELS * LEVEL_SHIFT),
	       "the last level must take the largest entry");

struct code_name {
	uint64_t start;
	uint64_t by_ns;
	uint32_t last; /* its size, less 1 */
	uint32_t name; /* in the text */
};

struct code_link {
	uint32_t entry;
	uint32_t older; /* counted from 1 */
};

static int shift_of(int level)
{
	return FINEST_SHIFT + level * LEVEL_SHIFT;
}

static uint64_t key_of(uint64_t stretch, int level)
{
	return stretch * LEVELS + (uint64_t)level;
}

void code_names__add(struct code_names *names, uint64_t start, uint64_t size, const char *name,
		     size_t length, uint64_t by_ns)
{
	uint64_t last = size - 1;
	int level = 0;

	if (last >= CODE_NAMES_MAX_SIZE || start + last < start)
		return;
	while (last >> shift_of(level + 1))
		level++;
	for (uint64_t at = start >> shift_of(level); at <= (start + last) >> shift_of(level);
	     at++) {
		struct hashmap_entry *newest = hashmap__insert(&names->newest, key_of(at, level));

		vec_push(&names->links, (struct code_link){ (uint32_t)names->entries.count,
							    (uint32_t)newest->value });
		newest->value = names->links.count;
	}
	vec_push(&names->entries,
		 (struct code_name){ start, by_ns, (uint32_t)last, (uint32_t)names->text.count });
	vec_reserve(&names->text, names->text.count + length + 1);
	memcpy(names->text.items + names->text.count, name, length);
	names->text.count += length + 1;
	*vec_last(&names->text) = '\0';
}

/* The chains of all levels for one address, merged. */
struct search {
	uint64_t address;
	uint32_t links[LEVELS];
	int steps;
};

/* The next older entry that covers the address. NULL at the end, or after too many steps. */
static const struct code_name *next_entry(const struct code_names *names, struct search *search)
{
	while (++search->steps <= MAX_CHAIN) {
		const struct code_link *newest = NULL;
		const struct code_name *entry;
		int from = 0;

		for (int level = 0; level < LEVELS; level++) {
			uint32_t link = search->links[level];

			if (link && (!newest || &names->links.items[link - 1] > newest)) {
				newest = &names->links.items[link - 1];
				from = level;
			}
		}
		if (!newest)
			break;
		search->links[from] = newest->older;
		entry = &names->entries.items[newest->entry];
		if (search->address - entry->start <= entry->last)
			return entry;
	}
	return NULL;
}

const char *code_names__find(const struct code_names *names, uint64_t address, uint64_t time_ns)
{
	struct search search = { .address = address };
	const struct code_name *entry;
	const char *name = NULL;

	for (int level = 0; level < LEVELS; level++) {
		const struct hashmap_entry *newest =
			hashmap__find(&names->newest, key_of(address >> shift_of(level), level));

		search.links[level] = newest ? (uint32_t)newest->value : 0;
	}
	while ((entry = next_entry(names, &search))) {
		if (name && strcmp(name, names->text.items + entry->name) != 0)
			return NULL;
		name = names->text.items + entry->name;
		if (entry->by_ns <= time_ns)
			return name;
	}
	/* The code did run, so the only name that it was ever given is its own. */
	return search.steps > MAX_CHAIN || names->has_lost_entries ? NULL : name;
}

size_t code_names__memory(const struct code_names *names)
{
	return names->entries.capacity * sizeof(struct code_name) +
	       names->links.capacity * sizeof(struct code_link) + names->text.capacity +
	       names->newest.capacity * sizeof(struct hashmap_entry);
}

void code_names__drop_older_half(struct code_names *names)
{
	struct code_names kept = { .has_lost_entries = true };

	for (size_t i = (names->entries.count + 1) / 2; i < names->entries.count; i++) {
		const struct code_name *entry = &names->entries.items[i];
		const char *name = names->text.items + entry->name;

		code_names__add(&kept, entry->start, entry->last + UINT64_C(1), name, strlen(name),
				entry->by_ns);
	}
	code_names__clear(names);
	*names = kept;
}

void code_names__clear(struct code_names *names)
{
	vec_free(&names->entries);
	vec_free(&names->links);
	vec_free(&names->text);
	hashmap__clear(&names->newest);
}
