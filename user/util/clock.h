/* Time as nanoseconds in a uint64_t. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)

/* 0 if the clock cannot be read, as with the CPU clock of a process that is gone. */
static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		return 0;
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/*
 * The kernel's own CLOCK_MONOTONIC, with which BPF and perf stamp their events. In a time
 * namespace, clock_gettime() is off from that by a constant.
 */
uint64_t now_ns(void);
/* For a call that waits until a time on CLOCK_MONOTONIC: so long from now. */
struct timespec deadline_after(uint64_t ns);

/* For a length of time. */
static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}
