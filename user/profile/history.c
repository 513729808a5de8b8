#include "profile/history.h"

#include <math.h>

/* An interval itself takes the room of so many sites. */
#define ROWS_PER_INTERVAL 8
/* Merged intervals are at first about this many times as old as they are long. */
#define FINEST_RATIO 256
/* Each halves that. By then, one cell holds all the times that there are. */
#define MAX_PASSES 72

static size_t rows_of(const struct heap_interval *interval)
{
	return ROWS_PER_INTERVAL + interval->sites.weights.count;
}

void history__push(struct profile *profile, struct heap_profile *heap,
		   struct heap_interval interval)
{
	vec_push(&heap->intervals, interval);
	profile->new_history_rows += rows_of(&interval);
}

void history__add(struct profile *profile, struct heap_profile *heap,
		  const struct heap_interval *interval)
{
	struct heap_interval copy = { 0 };

	heap_interval__absorb(&copy, interval);
	/* Fractions would be most of a recording's size. */
	vec_for_each(weight, &copy.sites.weights)
		*weight = (struct weight){ round(weight->amount), round(weight->objects),
					   weight->samples, round(weight->variance) };
	history__push(profile, heap, copy);
	history__coarsen(profile);
}

void history__clear(struct heap_profile *heap)
{
	vec_for_each(interval, &heap->intervals)
		site_table__clear(&interval->sites);
	vec_free(&heap->intervals);
}

static uint64_t middle_of(const struct heap_interval *interval)
{
	return interval->start_ns + (interval->end_ns - interval->start_ns) / 2;
}

static int by_time(const void *left, const void *right)
{
	const struct heap_interval *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->end_ns, b->end_ns);
}

struct heap_interval history__sum(struct heap_profile *heap, uint64_t since_ns, uint64_t until_ns)
{
	struct heap_interval sum = { 0 };

	/* An entry for several processes has theirs one after the other. */
	vec_sort(&heap->intervals, by_time);
	vec_for_each(interval, &heap->intervals) {
		if (middle_of(interval) >= since_ns && middle_of(interval) <= until_ns)
			heap_interval__absorb(&sum, interval);
	}
	return sum;
}

/* Cells are a power of two steps long, and aligned, so that all heaps agree on their edges. */
struct grid {
	double start_ns;
	double end_ns;
	double ratio; /* of a cell's age to its length */
};

/* Whether both are in the cell that the later one is old enough for. */
static bool share_a_cell(const struct grid *grid, const struct heap_interval *earlier,
			 const struct heap_interval *later)
{
	double steps = (grid->end_ns - (double)later->start_ns + 1) / grid->ratio / HISTORY_STEP_NS;
	double length_ns = exp2(floor(log2(fmax(steps, 1)))) * HISTORY_STEP_NS;

	return floor(fmax((double)middle_of(earlier) - grid->start_ns, 0) / length_ns) ==
	       floor(fmax((double)middle_of(later) - grid->start_ns, 0) / length_ns);
}

static void coarsen_heap(struct heap_profile *heap, const struct grid *grid)
{
	struct heap_interval *kept = heap->intervals.items;

	if (!heap->intervals.count)
		return;
	vec_sort(&heap->intervals, by_time);
	for (size_t i = 1; i < heap->intervals.count; i++) {
		struct heap_interval *interval = &heap->intervals.items[i];

		if (share_a_cell(grid, kept, interval)) {
			heap_interval__absorb(kept, interval);
			site_table__clear(&interval->sites);
		} else {
			*++kept = *interval;
		}
	}
	heap->intervals.count = (size_t)(kept + 1 - heap->intervals.items);
}

/* Leaving out one row for each of the heap's sites, which no merging would save. */
static size_t spare_rows(const struct heap_profile *heap, struct grid *grid)
{
	size_t rows = 0;

	vec_for_each(interval, &heap->intervals) {
		rows += rows_of(interval);
		grid->end_ns = fmax(grid->end_ns, (double)interval->end_ns);
	}
	return rows - MIN(rows, ROWS_PER_INTERVAL + heap->sites.weights.count);
}

void history__coarsen(struct profile *profile)
{
	struct grid grid = { .start_ns = (double)profile->start_ns, .ratio = FINEST_RATIO };
	VEC(struct heap_profile *) heaps = { 0 };

	if (profile->new_history_rows <= profile->limits.history_rows / 4)
		return;
	profile->new_history_rows = 0;
	vec_for_each(process, &profile->processes) {
		for (size_t i = 0; process_profile__heap_at(*process, i); i++)
			vec_push(&heaps, process_profile__heap_at(*process, i));
	}
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		size_t rows = 0;

		vec_for_each(heap, &heaps)
			rows += spare_rows(*heap, &grid);
		if (rows <= profile->limits.history_rows)
			break;
		vec_for_each(heap, &heaps)
			coarsen_heap(*heap, &grid);
		grid.ratio /= 2;
	}
	vec_free(&heaps);
}
