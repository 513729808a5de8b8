/* A growable array of any type. All zeroes is an empty one. Growing moves the items. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "util/alloc.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (needed <= *capacity)
		return items;
	*capacity = MAX(needed, MAX(*capacity * 2, 4));
	return xrealloc(items, *capacity * item_size);
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, needed)                                                                   \
	((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, vec_item_size(vec)))

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		vec_reserve(vec, (vec)->count + 1);                                                \
		(vec)->items[(vec)->count] = __VA_ARGS__;                                          \
		(vec)->count++;                                                                    \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* Keeps the order of the others. */
#define vec_remove(vec, index)                                                                     \
	do {                                                                                       \
		size_t at_ = (index);                                                              \
		memmove((vec)->items + at_, (vec)->items + at_ + 1,                                \
			(--(vec)->count - at_) * vec_item_size(vec));                              \
	} while (0)

#define vec_sort(vec, compare)                                                                     \
	do {                                                                                       \
		if ((vec)->count)                                                                  \
			qsort((vec)->items, (vec)->count, vec_item_size(vec), compare);            \
	} while (0)

/* Declares `item` as a pointer to each element in turn. */
#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_free(vec)                                                                              \
	do {                                                                                       \
		free((vec)->items);                                                                \
		*(vec) = (__typeof__(*(vec))){ 0 };                                                \
	} while (0)

/* For comparison functions: negative, zero or positive. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
