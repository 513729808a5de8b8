#include "profile/live.h"

#include <math.h>

#include "profile/sites.h"

#define FIRST_LIFETIME_BOUND_NS 1e4

const char *const live_table_names[LIVE_TABLE_COUNT] = {
	[LIVE_NOW] = "sites",
	[LIVE_AT_PEAK] = "at_peak",
	[LIVE_GROWTH] = "growth",
	[LIVE_CHURN] = "churn",
};

double live_lifetime_bound_ns(int class)
{
	return FIRST_LIFETIME_BOUND_NS * pow(10, class);
}

struct live_profile *heap_profile__live(struct heap_profile *heap)
{
	if (!heap->live)
		heap->live = xcalloc(1, sizeof(*heap->live));
	return heap->live;
}

void live_profile__free(struct live_profile *live)
{
	if (!live)
		return;
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		site_table__clear(&live->tables[table]);
	vec_free(&live->series);
	free(live);
}

double process_profile__live_bytes(const struct process_profile *process)
{
	double bytes = NAN;

	vec_for_each(heap, &process->heaps) {
		if ((*heap)->live && !(*heap)->live->given_up_ns)
			bytes = fmax(bytes, 0) + (*heap)->live->bytes;
	}
	return bytes;
}
