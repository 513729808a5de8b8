/*
 * From a process's heap to a service's meter. Each time, what the totals have grown by is shared
 * out among the samples that are new, in whole numbers. Once the books are crowded, a small stack
 * that is new goes to its callers for good: moving a value later would make another one fall.
 */
#include <math.h>

#include "agent/books.h"
#include "profile/sites.h"

/* Pyroscope takes 16,000 samples and 4 MiB. The rest is for the live heap, and for the tables. */
#define MAX_SITES 14000.0
#define MAX_SITE_BYTES 1250000.0
#define BYTES_PER_SITE 60
#define BYTES_PER_FRAME 2
#define NEARLY_FULL 0.9
/* Of one sharing-out: such a stack gets in even when the books are crowded. */
#define NOTABLE_SHARE 0.02
#define SAMPLE_PATIENCE_NS (60 * NS_PER_S)
#define REVISION_PATIENCE_NS (60 * NS_PER_S)

/* Finds the one with the same runtime, method and certainty, or adds it. */
static struct meter *meter_like(struct service *service, const struct meter *wanted)
{
	struct meter *meter;

	vec_for_each(known, &service->meters) {
		const struct heap_profile *its = &(*known)->heap;

		if (its->runtime == wanted->heap.runtime && its->method == wanted->heap.method &&
		    its->estimated == wanted->heap.estimated &&
		    (*known)->has_only_shares == wanted->has_only_shares)
			return *known;
	}
	meter = xmalloc(sizeof(*meter));
	*meter = *wanted;
	vec_push(&service->meters, meter);
	return meter;
}

static struct meter meter_for(struct books *books, const struct heap_profile *heap)
{
	return (struct meter){ .heap = { .runtime = copier__string(&books->copier, heap->runtime),
					 .method = heap->method,
					 .coverage = NAN,
					 .estimated = heap->estimated || isnan(heap->bytes) } };
}

static double rise(double *highest, double now)
{
	double more = fmax(floor(now) - *highest, 0);

	*highest += more;
	return more;
}

/* The counter waits for an estimate that has fallen to catch up, but not for long. */
static void allow_for_revision(double *counted, uint64_t *behind_ns, double total, bool has_run)
{
	if (isnan(total) || floor(total) >= *counted) {
		*behind_ns = 0;
	} else if (!*behind_ns) {
		*behind_ns = has_run ? now_ns() : 0;
	} else if (now_ns() - *behind_ns > REVISION_PATIENCE_NS) {
		*counted = floor(total);
		*behind_ns = 0;
	}
}

/* New bytes are as unsure as all that was estimated before. */
static void widen_range(struct heap_profile *sum, const struct tap *tap, double bytes)
{
	const struct heap_reading *now = &tap->last;
	double estimate = fmax(now->bytes - tap->exact_bytes, 1);
	double most = now->bytes_high - tap->exact_bytes;

	if (isnan(now->bytes)) {
		sum->bytes_low += bytes;
		sum->bytes_high += bytes;
		return;
	}
	sum->bytes_low += bytes * fmin(fmax(now->bytes_low - tap->exact_bytes, 0) / estimate, 1);
	/* With no upper bound, the sum has none from then on. */
	sum->bytes_high += most < estimate ? bytes : bytes * most / estimate;
}

void tap__count(struct tap *tap, struct books *books, struct service *service,
		const struct heap_profile *heap, bool has_run)
{
	double bytes = heap_profile__counted_since(heap, &tap->last), objects;
	struct meter wanted = meter_for(books, heap), *meter;
	bool is_counted_again = heap->method == METHOD_BURST && !isnan(bytes);
	uint64_t *risen_ns;

	tap__note_gaps(tap, heap, has_run, is_counted_again);
	tap->last = heap_profile__reading(heap);
	if (is_counted_again) {
		wanted.heap.method = METHOD_EVERY_CALL;
		wanted.heap.estimated = false;
		tap->counted.amount += bytes;
	} else {
		bytes = rise(&tap->counted.amount, fmax(heap->bytes, tap->last.bytes_low));
	}
	objects = rise(&tap->counted.objects, heap->objects);
	allow_for_revision(&tap->counted.amount, &tap->behind_ns[FIGURE_BYTES], heap->bytes,
			   has_run);
	allow_for_revision(&tap->counted.objects, &tap->behind_ns[FIGURE_OBJECTS], heap->objects,
			   has_run);
	meter = bytes || objects ? meter_like(service, &wanted) : NULL;
	/* What was counted one way is not shown under another. */
	if (meter && tap->meter && tap->meter != meter)
		tap__share_out(tap, books, service, heap, true);
	if (meter || !is_counted_again)
		tap->is_unknown = isnan(heap->bytes) && !is_counted_again;
	if (!meter)
		return;
	if (!meter->heap.estimated)
		tap->owed.amount = fmax(tap->owed.amount, 0);
	tap->meter = meter;
	meter->heap.bytes += bytes;
	meter->heap.objects += objects;
	if (meter->heap.estimated)
		widen_range(&meter->heap, tap, bytes);
	else
		tap->exact_bytes += bytes;
	tap->owed.amount += bytes;
	tap->owed.objects += objects;
	risen_ns = service__allocator(service, meter->heap.runtime)->risen_ns;
	if (bytes > 0)
		risen_ns[FIGURE_BYTES] = now_ns();
	if (objects > 0)
		risen_ns[FIGURE_OBJECTS] = now_ns();
}

double books__fullness(const struct books *books)
{
	return fmax(fmax((double)books->site_count / MAX_SITES,
			 (double)books->site_bytes / MAX_SITE_BYTES),
		    profile__fullness(books->profile));
}

void books__count_site(struct books *books, const struct profile *profile, uint32_t stack)
{
	books->site_count++;
	books->site_bytes += BYTES_PER_SITE;
	for (; stack; stack = profile__stack_at(profile, stack)->parent)
		books->site_bytes += BYTES_PER_FRAME;
}

/* The meter's site for what is folded into these callers; or into theirs, if room is short. */
static uint32_t fold(struct books *books, const struct meter *meter, uint32_t callers)
{
	struct profile *profile = books->profile;
	struct frame frame = { .name = profile__label(profile, FOLDED_FRAME_NAME) };
	struct stack_node node = { callers, profile__frame(profile, &frame) };

	books->folded_stacks++;
	while (node.parent && books__fullness(books) >= NEARLY_FULL &&
	       !site_table__find(&meter->heap.sites,
				 interner__find(&profile->stacks, &node, sizeof(node))))
		node.parent = profile__stack_at(profile, node.parent)->parent;
	return profile__push_frame(profile, node.parent, node.frame);
}

static bool has_room_for(const struct books *books, const struct meter *meter, bool is_notable)
{
	double fullness = books__fullness(books);
	double fair_share = MAX_SITES * CROWDED / (double)(books->services.count + 1);

	return fullness < CROWDED ||
	       (fullness < 1 &&
		(is_notable || (double)meter->heap.sites.weights.count < fair_share));
}

static void credit(struct books *books, struct meter *meter, const struct site *site,
		   bool is_notable)
{
	struct site_table *sites = &meter->heap.sites;
	bool is_whole;
	uint32_t stack = copier__known_part(&books->copier, site->stack, &is_whole);

	if (!is_whole || (stack > STACK_UNSAMPLED && !site_table__find(sites, stack)))
		stack = has_room_for(books, meter, is_notable)
				? copier__stack(&books->copier, site->stack)
				: fold(books, meter, stack);
	if (!site_table__find(sites, stack))
		books__count_site(books, books->profile, stack);
	site_table__add(sites, NULL, stack, site->weight);
	meter->heap.samples += site->weight.samples;
}

typedef VEC(struct site) site_list;

static struct weight take_news(struct tap *tap, const struct heap_profile *heap, site_list *news)
{
	struct site_iter sites = site_table__sites(&heap->sites);
	struct weight sum = { 0 };
	struct site site;

	while (site_iter__next(&sites, &site)) {
		const struct weight *seen = site_table__find(&tap->seen, site.stack);

		if (seen) {
			site.weight.amount -= seen->amount;
			site.weight.objects = fmax(site.weight.objects - seen->objects, 0);
			site.weight.variance = fmax(site.weight.variance - seen->variance, 0);
			site.weight.samples -= MIN(seen->samples, site.weight.samples);
		}
		/* A heap of two parts is fitted afresh each time, which is no news. */
		if (site.weight.amount < 1 ||
		    (!site.weight.samples && seen && site.stack > STACK_UNSAMPLED))
			continue;
		site_table__add(&tap->seen, NULL, site.stack, site.weight);
		vec_push(news, site);
		sum.amount += site.weight.amount;
		sum.objects += site.weight.objects;
	}
	return sum;
}

/* Its part of what is owed, as a whole number. The last part takes all that is left. */
static double take_part(double *owed, double *unshared, double weight, bool is_last)
{
	double part = is_last		   ? *owed
		      : *unshared > weight ? round(*owed * weight / *unshared)
		      : weight > 0	   ? *owed
					   : 0;

	*owed -= part;
	*unshared -= weight;
	return part;
}

/* With no total to fit them to, samples keep their weights, which a later total then includes. */
static void credit_shares(struct tap *tap, struct books *books, struct service *service,
			  const struct heap_profile *heap)
{
	struct meter wanted = meter_for(books, heap), *meter;
	site_list news = { 0 };
	struct weight sum = take_news(tap, heap, &news);

	wanted.has_only_shares = true;
	meter = meter_like(service, &wanted);
	vec_for_each(site, &news) {
		site->weight.amount = round(site->weight.amount);
		site->weight.objects = round(site->weight.objects);
		tap->owed.amount -= site->weight.amount;
		tap->owed.objects -= site->weight.objects;
		credit(books, meter, site, site->weight.amount >= sum.amount * NOTABLE_SHARE);
		tap->paid_ns = now_ns();
	}
	vec_free(&news);
}

void tap__share_out(struct tap *tap, struct books *books, struct service *service,
		    const struct heap_profile *heap, bool is_last)
{
	site_list news = { 0 };
	struct weight sum;
	double notable;

	if (tap->is_unknown)
		credit_shares(tap, books, service, heap);
	if (!tap->meter || tap->owed.amount <= 0)
		return;
	notable = tap->owed.amount * NOTABLE_SHARE;
	tap->owed.objects = fmax(tap->owed.objects, 0);
	sum = take_news(tap, heap, &news);
	if (!news.count &&
	    (is_last || !heap->samples || now_ns() - tap->paid_ns > SAMPLE_PATIENCE_NS))
		vec_push(&news, (struct site){ .stack = STACK_UNSAMPLED });
	vec_for_each(site, &news) {
		struct weight *weight = &site->weight;
		bool is_end = site == vec_last(&news);
		double sampled = fmax(weight->amount, 1);

		weight->amount = take_part(&tap->owed.amount, &sum.amount, weight->amount, is_end);
		weight->variance *= pow(weight->amount / sampled, 2);
		weight->objects =
			take_part(&tap->owed.objects, &sum.objects, weight->objects, is_end);
		credit(books, tap->meter, site, weight->amount >= notable);
		tap->paid_ns = now_ns();
	}
	vec_free(&news);
}
