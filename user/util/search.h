/* Binary search in a VEC. */
#pragma once

#include <stddef.h>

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
