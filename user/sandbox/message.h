/*
 * Bytes that cross the sandbox's boundary, taken out in the order in which they were put in. Taking
 * is safe whatever they are: past the end, or after any other failure, it gives zeroes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeroes is an empty one. */
struct message {
	char *bytes;
	size_t size;
	size_t capacity; /* 0 if the bytes are borrowed */
	size_t taken;
	bool has_failed;
};

static inline struct message message__borrow(const void *bytes, size_t size)
{
	return (struct message){ .bytes = (char *)bytes, .size = size };
}

void message__clear(struct message *message);

void message__put(struct message *message, const void *bytes, size_t size);
void message__put_number(struct message *message, uint64_t number);
/* It may be NULL, and is cut to MAX_MESSAGE_TEXT bytes. */
void message__put_text(struct message *message, const char *text);
void message__put_array(struct message *message, const void *items, size_t count, size_t item_size);

/* These return false, 0 or NULL on failure. */
bool message__take(struct message *message, void *to, size_t size);
uint64_t message__take_number(struct message *message);
/* A number that must be 0 or a negative errno. */
int message__take_error(struct message *message);
/* It lasts as long as the message. */
const char *message__take_text(struct message *message);
/* A copy of at most `most` items with a NUL after it, which the caller frees. */
void *message__take_array(struct message *message, size_t *count, size_t most, size_t item_size);

#define MAX_MESSAGE_TEXT 4095

#define message__put_vec(message, vec)                                                             \
	message__put_array(message, (vec)->items, (vec)->count, sizeof(*(vec)->items))
/* Into an empty vector. */
#define message__take_vec(message, vec, most)                                                      \
	((vec)->items = message__take_array(message, &(vec)->count, most, sizeof(*(vec)->items)),  \
	 (vec)->capacity = (vec)->count)

/* For one that was taken as part of a struct, and so may hold any byte. */
static inline void normalise_bool(bool *flag)
{
	*flag = *(const unsigned char *)flag != 0;
}
