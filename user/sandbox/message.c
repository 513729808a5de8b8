#include "sandbox/message.h"

#include <errno.h>

#include "util/vec.h"

#define MAX_ERRNO 4095

void message__clear(struct message *message)
{
	if (message->capacity)
		free(message->bytes);
	*message = (struct message){ 0 };
}

void message__put(struct message *message, const void *bytes, size_t size)
{
	if (!size)
		return;
	message->bytes = vec_grow(message->bytes, &message->capacity, message->size + size, 1);
	memcpy(message->bytes + message->size, bytes, size);
	message->size += size;
}

void message__put_number(struct message *message, uint64_t number)
{
	message__put(message, &number, sizeof(number));
}

void message__put_text(struct message *message, const char *text)
{
	size_t length = text ? strnlen(text, MAX_MESSAGE_TEXT) : 0;

	message__put_number(message, text ? length + 1 : 0);
	message__put(message, text, length);
	message__put(message, "", text != NULL);
}

void message__put_array(struct message *message, const void *items, size_t count, size_t item_size)
{
	message__put_number(message, count);
	message__put(message, items, count * item_size);
}

/* NULL if there are not so many, or none were asked for. */
static const char *take_bytes(struct message *message, size_t size)
{
	message->has_failed |= size > message->size - message->taken;
	if (message->has_failed || !size)
		return NULL;
	message->taken += size;
	return message->bytes + message->taken - size;
}

bool message__take(struct message *message, void *to, size_t size)
{
	const char *bytes = take_bytes(message, size);

	if (bytes)
		memcpy(to, bytes, size);
	else if (size)
		memset(to, 0, size);
	return !message->has_failed;
}

uint64_t message__take_number(struct message *message)
{
	uint64_t number;

	message__take(message, &number, sizeof(number));
	return number;
}

int message__take_error(struct message *message)
{
	uint64_t code = -message__take_number(message);

	return code > MAX_ERRNO ? -EINVAL : -(int)code;
}

const char *message__take_text(struct message *message)
{
	uint64_t size = message__take_number(message);
	const char *text = take_bytes(message, size);

	message->has_failed |= text && (size > MAX_MESSAGE_TEXT + 1 || text[size - 1]);
	return message->has_failed ? NULL : text;
}

void *message__take_array(struct message *message, size_t *count, size_t most, size_t item_size)
{
	uint64_t claimed = message__take_number(message);
	const char *items;

	message->has_failed |= claimed > MIN(most, message->size / item_size);
	items = take_bytes(message, claimed * item_size);
	*count = items ? claimed : 0;
	return items ? xmemdup(items, claimed * item_size, claimed * item_size + 1) : NULL;
}
