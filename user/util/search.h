/* Sorting and searching a VEC by a uint64_t field of its items. */
#pragma once

#include <stddef.h>

/* Stable, and several times faster than qsort() on the 100,000 symbols of a large program. */
void radix_sort(void *items, size_t count, size_t item_size, size_t key_offset);

#define vec_sort_by(vec, field)                                                                    \
	radix_sort((vec)->items, (vec)->count, sizeof(*(vec)->items),                              \
		   offsetof(__typeof__(*(vec)->items), field))

/* How many items have a `field` of at most `key`, in a vector that is sorted by that field. */
#define count_up_to(vec, field, key)                                                               \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((vec)->items[middle_].field <= (key))                                  \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})
