/*
 * Merely opening a device or a FIFO can block, or have effects. So a path that another user chose
 * is opened with O_PATH, looked at, and only then opened for reading: by descriptor, not by name.
 */
#pragma once

#include <fcntl.h>
#include <stdio.h>

/* Without O_NONBLOCK, the holder of a lease could make it wait. */
static inline int reopen_for_reading(int handle)
{
	char link[48];

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", handle);
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
