/* What one process's heap holds, by type and by page. */
#pragma once

#include "profile/copier.h"

/* Together, these keep a recording within what json_file.c reads back. */
#define CENSUS_MAX_TYPES 50000
#define CENSUS_MAX_PAGES 200000
#define CENSUS_MAX_SLOTS 4000000	 /* over all pages */
#define CENSUS_MAX_SLOT_TEXT (200 << 20) /* the names in all pages, as JSON spells them */
#define CENSUS_MAX_POINTS 10000
#define CENSUS_TYPES_A_POINT 64
/* A page is sparse if it holds something, but no more than one part in this many. */
#define CENSUS_SPARSE_RATIO 4

/*
 * What a recording did not say. Any total but `bytes` and `objects` can be this, as can the sizes
 * of a page and the sparse figures of a type.
 */
#define CENSUS_UNKNOWN UINT64_MAX

/* Types that stand for others. */
#define CENSUS_UNNAMED_TYPE "[unknown]"
#define CENSUS_OVERFLOW_TYPE "[too many types]"
/* The kind of what the runtime counts as live, though nothing can reach it. */
#define CENSUS_DEAD_KIND "dead"

/* A slot is one of these, or an index into the types. */
#define CENSUS_EMPTY UINT32_MAX
#define CENSUS_GARBAGE (UINT32_MAX - 1)

struct census_type {
	uint32_t name;	 /* no two have the same */
	uint32_t kind;	 /* "constructor", "closure"; or none */
	uint32_t module; /* a string; or none */
	uint64_t bytes;
	uint64_t objects;
	/* With pages: its objects on sparse ones, and their share of the room that those waste. */
	uint64_t sparse_objects;
	uint64_t sparse_bytes;
};

/* The pages for one size of object. */
struct census_class {
	uint64_t object_size; /* 0 for those that mix sizes */
	uint64_t pages;
	uint64_t bytes;
	uint64_t live_bytes;
};

struct census_page {
	uint64_t address;
	uint64_t bytes;
	uint64_t live_bytes;
	uint64_t garbage_bytes;
	uint32_t object_size; /* 0 if it mixes sizes, and so has no slots */
	uint32_t main_type;   /* that has the most of its bytes; or CENSUS_EMPTY */
	uint32_t first_slot;
	uint32_t slot_count;
};

/* The heap is its live bytes, garbage, what is unreadable, and free room. */
struct census_totals {
	uint64_t bytes;
	uint64_t objects;
	uint64_t heap_bytes;
	uint64_t garbage_bytes;	   /* known to be dead, and not swept yet */
	uint64_t fragmented_bytes; /* not live, on pages that hold something live */
	uint64_t unreadable_bytes; /* at least: a broken list hides all that follows */
	uint64_t unreadable_parts;
	uint64_t sparse_pages;
	uint64_t omitted_pages; /* past the limits: they count, but are not listed */
	uint64_t omitted_slots;
	uint64_t held_ns;
};

extern const struct counter_field census_total_fields[];

struct census_point {
	uint64_t time_ns;
	uint64_t held_ns;
	uint64_t bytes;
	uint64_t objects;
};

/* One of the largest types at a point. */
struct census_share {
	uint32_t point;
	uint32_t name;
	uint64_t bytes;
	uint64_t objects;
};

struct census_series {
	VEC(struct census_point) points;
	VEC(struct census_share) shares; /* by point */
};

struct census {
	uint32_t runtime;
	uint64_t time_ns;
	bool includes_garbage; /* it was not taken at a collection */
	bool has_pages;
	bool is_superseded; /* by a later census of its process, in the same profile */
	struct census_totals totals;
	double runtime_bytes;	       /* the runtime's own figure for totals.bytes; or NAN */
	uint32_t uncounted;	       /* a string: what that has and the census has not; or none */
	VEC(struct census_type) types; /* the largest first */
	VEC(struct census_class) classes; /* by size */
	VEC(struct census_page) pages;	  /* by address */
	VEC(uint32_t) slots;
	struct census_series series; /* of which this is the last; empty for a single one */
	struct site_table sites;     /* the types again, as stacks of kind, module and name */
};

static inline uint64_t census_or_zero(uint64_t figure)
{
	return figure == CENSUS_UNKNOWN ? 0 : figure;
}

void census__free(struct census *census);
/* With the strings and stacks of `into`, which may be `from`. */
struct census *census__copy(const struct census *census, struct copier *copier);
void census__shift(struct census *census, uint64_t shift_ns);
/* `wanted` has a flag for each stack. What is known only of the whole heap is dropped. */
void census__keep_types(struct census *census, struct profile *profile, const bool *wanted);
/* Slots name types by their place, so this comes before they are numbered. */
void census__sort_types(struct census *census, struct profile *profile);
/* The size classes and the pages. */
void census__sort_layout(struct census *census);
/* Fills in the sites, from the types. */
void census__make_sites(struct census *census, struct profile *profile);
/* Takes over the series of `earlier`, which may be NULL, and adds itself to it. */
void census__continue_series(struct census *census, struct census *earlier);
/* Or CENSUS_UNKNOWN. */
uint64_t census__free_bytes(const struct census *census);
