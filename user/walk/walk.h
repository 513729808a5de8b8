/*
 * One pass over a heap: what a runtime's walker reads through, and reports to. The heap may be
 * corrupt or hostile. Every read looks at the clock, and all fail once the walk has ended, so a
 * loop that reads needs no other bound on its time.
 */
#pragma once

#include <stdatomic.h>

#include "profile/census.h"
#include "util/error.h"
#include "util/hashmap.h"

#define WALK_RECENT_BITS 12
#define WALK_CACHED_PAGES 64
#define WALK_PAGE_SIZE 4096
/* It stands for all types past the limit. No walker may use it. */
#define WALK_OTHER_KEY UINT64_MAX

/* A process's memory, or a test's. */
struct heap_memory {
	/* All of it or nothing. */
	bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
	void *context;
};

enum walk_status {
	WALK_GOES_ON,
	WALK_OUT_OF_TIME,
	WALK_PUT_OFF, /* the heap cannot be walked just now */
	WALK_FAILED,
};

/* The objects of one key. A key is whatever the walker can later give a name to. */
struct tally {
	uint64_t key;
	uint64_t bytes;
	uint64_t objects;
	uint64_t sparse_objects;
	uint64_t sparse_bytes;
	uint64_t page_bytes; /* scratch */
};

struct walk_slot {
	uint32_t tally; /* or CENSUS_EMPTY, CENSUS_GARBAGE */
	uint64_t bytes;
};

struct heap_walk {
	/* The caller's. */
	struct heap_memory memory;
	uint64_t deadline_ns;
	const atomic_bool *is_cancelled; /* or NULL */
	const uint64_t *arguments;	 /* at the hold point; NULL if it is not at a collection */

	enum walk_status status;
	const char *problem;
	const char *cure;      /* NULL unless the walker knows one */
	struct census *census; /* with no types yet: its slots and pages index the tallies */
	double tolerance;
	VEC(struct tally) tallies;

	struct hashmap tally_of_key;
	struct recent_key {
		uint64_t key;
		uint32_t tally; /* plus 1 */
	} recent[1 << WALK_RECENT_BITS];

	/* Since the last page ended. */
	uint64_t page_live_bytes;
	uint64_t page_garbage_bytes;
	VEC(struct walk_slot) page_slots;

	struct cached_page {
		uint64_t number; /* plus 1 */
		uint8_t bytes[WALK_PAGE_SIZE];
	} cache[WALK_CACHED_PAGES];
};

/* With no deadline. */
struct heap_walk *heap_walk__new(struct heap_memory memory, bool keeps_pages);
void heap_walk__free(struct heap_walk *walk);

/* Small reads are cached by page. */
bool heap_walk__read(struct heap_walk *walk, uint64_t address, void *buffer, size_t size);
/* 0 if it cannot be read. */
uint64_t heap_walk__word(struct heap_walk *walk, uint64_t address);

uint32_t heap_walk__find_tally(struct heap_walk *walk, uint64_t key);

static inline void heap_walk__add_slot(struct heap_walk *walk, uint32_t tally, uint64_t bytes)
{
	if (walk->census->has_pages)
		vec_push(&walk->page_slots, (struct walk_slot){ tally, bytes });
}

/* Each slot of a page gets one of the next three, in order, and then the page is ended. */
static inline void heap_walk__count(struct heap_walk *walk, uint64_t key, uint64_t bytes)
{
	struct recent_key *recent =
		&walk->recent[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - WALK_RECENT_BITS)];
	struct tally *tally;

	if (recent->key != key || !recent->tally)
		*recent = (struct recent_key){ key, heap_walk__find_tally(walk, key) + 1 };
	tally = &walk->tallies.items[recent->tally - 1];
	tally->bytes += bytes;
	tally->objects++;
	walk->page_live_bytes += bytes;
	heap_walk__add_slot(walk, recent->tally - 1, bytes);
}

static inline void heap_walk__garbage(struct heap_walk *walk, uint64_t bytes)
{
	walk->page_garbage_bytes += bytes;
	heap_walk__add_slot(walk, CENSUS_GARBAGE, bytes);
}

static inline void heap_walk__empty(struct heap_walk *walk)
{
	heap_walk__add_slot(walk, CENSUS_EMPTY, 0);
}

/* `bytes` includes the page's own overhead. With an `object_size` of 0, no slots are kept. */
void heap_walk__end_page(struct heap_walk *walk, uint64_t address, uint64_t bytes,
			 uint32_t object_size);

/* Between pages: memory that is on none. One whose end cannot be read counts as unreadable. */
void heap_walk__count_large(struct heap_walk *walk, uint64_t key, uint64_t address, uint64_t bytes);
/* The same, for storage that belongs to an object which is counted elsewhere. */
void heap_walk__count_storage(struct heap_walk *walk, uint64_t key, uint64_t address,
			      uint64_t bytes);
void heap_walk__large_garbage(struct heap_walk *walk, uint64_t bytes);
/* Room that the heap has taken, and that holds nothing. */
void heap_walk__spare(struct heap_walk *walk, uint64_t bytes);
/* The same, where something live keeps it from being freed. */
void heap_walk__waste(struct heap_walk *walk, uint64_t bytes);
/*
 * Dead objects that the runtime counts as live, and so the total too. Their room has been counted
 * already, with their page or as waste. The key's kind is to be CENSUS_DEAD_KIND.
 */
void heap_walk__count_dead(struct heap_walk *walk, uint64_t key, uint64_t bytes);
/* A part that cannot be read or makes no sense. It is no part of any page. */
void heap_walk__lose(struct heap_walk *walk, uint64_t bytes);

/* The runtime's own figure for the bytes counted, and by what share the two may differ. */
void heap_walk__expect(struct heap_walk *walk, double bytes, double tolerance);
/* These end the walk. `problem` is a constant, and completes "its heap cannot be walked: ". */
void heap_walk__put_off(struct heap_walk *walk, const char *problem);
void heap_walk__fail(struct heap_walk *walk, const char *problem);
/* Fails it for a heap that is sound, but of a sort that the walker cannot read. */
void heap_walk__refuse(struct heap_walk *walk, const char *problem, const char *cure);

/* Whether something was unreadable, or the count is not what the runtime has. */
bool heap_walk__is_doubtful(const struct heap_walk *walk);
bool heap_walk__disagrees(const struct heap_walk *walk);

/* Finds a cycle in a list, within a few times its length. All zeroes to begin with. */
struct list_guard {
	uint64_t checkpoint;
	uint64_t steps;
};

/* Whether there is a node to visit. A cycle fails the walk, since nodes have been counted twice. */
bool heap_walk__visits(struct heap_walk *walk, struct list_guard *guard, uint64_t node);
