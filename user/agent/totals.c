/*
 * A service's allocations as the tracer has them: with their ranges, revised when they are, and
 * unknown if a part is. A recording shows these, since it need not agree with an earlier one.
 */
#include <math.h>

#include "agent/books.h"
#include "profile/sites.h"

/* Where the earlier total was rough, the range of the rest allows for that. */
static void leave_out_earlier(struct heap_profile *heap, const struct heap_reading *earlier)
{
	double bytes = isnan(earlier->bytes) ? earlier->bytes_low : earlier->bytes;

	heap->bytes -= fmin(bytes, heap->bytes);
	heap->objects -= heap->objects < earlier->objects ? heap->objects : earlier->objects;
	heap->bytes_low = fmax(heap->bytes_low - fmax(earlier->bytes_high, bytes), 0);
	heap->bytes_high -= fmin(earlier->bytes_low, heap->bytes_high);
	heap->windows -= MIN(earlier->windows, heap->windows);
	heap->samples -= MIN(earlier->samples, heap->samples);
}

void account__add_totals(const struct account *account, struct copier *from_tracer,
			 struct process_profile *sum, bool with_live)
{
	const struct process_profile *process = account->process;
	struct heap_profile *heaps = xcalloc(process->heaps.count + 1, sizeof(*heaps));
	struct process_profile part = { .start_ns = account->joined_ns,
					.end_ns = MAX(account->until_ns, account->joined_ns + 1),
					.memory = process->memory,
					.throttled_ns = NAN,
					.instances = 1 };

	for (size_t i = 0; i < MIN(process->heaps.count, account->taps.count); i++) {
		struct heap_profile *heap = &heaps[i];

		*heap = *process->heaps.items[i];
		heap->sites = (struct site_table){ 0 };
		heap->allocated = (time_series){ 0 };
		heap->live = with_live ? heap->live : NULL;
		leave_out_earlier(heap, &account->taps.items[i].at_joining);
		/* The meters have the stacks. This one gives the heap its weight in the sum. */
		site_table__add(&heap->sites, NULL, STACK_OVERFLOW,
				(struct weight){ .amount = fmax(heap->bytes, heap->bytes_low) });
		vec_push(&part.heaps, heap);
	}
	process_profile__absorb(sum, &part, from_tracer);
	vec_for_each(heap, &part.heaps)
		site_table__clear(&(*heap)->sites);
	vec_free(&part.heaps);
	free(heaps);
}
