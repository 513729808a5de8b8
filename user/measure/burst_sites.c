#include "measure/burst_sites.h"

#include <math.h>

#include "measure/estimate.h"

/* These bound the memory of a heap, and the work after each window. */
#define MAX_SITES 8192
#define MAX_COUNTED_SITES 512
/* Fewer than this may have been the only ones. */
#define ROUTINE_SAMPLES 3

static struct burst_site *find(struct burst_sites *sites, uint32_t stack)
{
	struct hashmap_entry *place = hashmap__insert(&sites->places, stack);

	if (!place->value) {
		vec_push(&sites->sites, (struct burst_site){ 0 });
		place->value = sites->sites.count;
	}
	return &sites->sites.items[place->value - 1];
}

/* As one sample where the stack has the window to itself, as many where it has its usual part. */
static double clustered_variance(const struct weight *weight, double usual_share, double window)
{
	double surprise =
		usual_share < 1 ? (weight->amount - usual_share * window) / (1 - usual_share) : 0;

	return fmax(fmin(surprise * surprise, weight->amount * weight->amount), weight->variance);
}

/* What all stacks have in common does not move their shares. */
static double new_method_variance(struct burst_site *site, const struct burst_site *all)
{
	double log_of_error = site->doubt / fmax(site->bytes, 1) - all->doubt / all->bytes;
	/* It is a factor, and a range reaches two standard errors up. */
	double error = site->bytes * expm1(2 * fabs(log_of_error)) / 2;
	/* The other stacks err the other way, and reports take the two to be independent. */
	double more = fmax(2 * error * error - site->variance, 0);

	site->variance += more;
	return more;
}

void burst_sites__add(struct burst_sites *sites, struct window_site *seen, size_t count)
{
	double before, window = 0;

	if (sites->sites.count >= MAX_SITES)
		burst_sites__clear(sites);
	before = sites->all.bytes;
	for (size_t i = 0; i < count; i++) {
		window += seen[i].weight.amount;
		sites->all.doubt += seen[i].doubt;
	}
	sites->all.bytes += window;
	for (size_t i = 0; window > 0 && i < count; i++) {
		struct burst_site *site = find(sites, seen[i].stack);
		struct weight *weight = &seen[i].weight;

		weight->variance =
			clustered_variance(weight, before > 0 ? site->bytes / before : 0, window);
		site->bytes += weight->amount;
		site->doubt += seen[i].doubt;
		weight->variance += new_method_variance(site, &sites->all);
	}
}

void burst_sites__add_counted(struct burst_sites *sites, uint32_t stack, double bytes, double size)
{
	struct hashmap_entry *place = hashmap__find(&sites->counted_places, stack);
	struct counted_site *site;

	sites->counted_bytes += bytes;
	if (!place && sites->counted.count == MAX_COUNTED_SITES)
		return;
	if (!place) {
		place = hashmap__insert(&sites->counted_places, stack);
		place->value = sites->counted.count;
		vec_push(&sites->counted, (struct counted_site){ .stack = stack });
	}
	site = &sites->counted.items[place->value];
	site->samples++;
	site->bytes += bytes;
	site->bytes_by_size += bytes * size;
}

double burst_sites__new_unseen_variance(const struct burst_sites *sites, struct counted_site *site,
					double factor)
{
	double others = fmax(sites->counted_bytes - site->bytes, site->bytes / RULE_OF_THREE);
	double unseen, more;

	if (site->samples < ROUTINE_SAMPLES || site->bytes <= 0)
		return 0;
	unseen = fmin(sites->all.bytes * site->bytes / others,
		      RULE_OF_THREE * factor * site->bytes_by_size / site->bytes);
	/* That is two standard errors. */
	more = fmax(unseen * unseen / 4 - site->variance, 0);
	site->variance += more;
	return more;
}

void burst_sites__clear(struct burst_sites *sites)
{
	hashmap__clear(&sites->places);
	vec_free(&sites->sites);
	hashmap__clear(&sites->counted_places);
	vec_free(&sites->counted);
	*sites = (struct burst_sites){ 0 };
}
