/*
 * Kills gctrace unless it is fed in time. A tracer that is stopped or stuck would leave its tracees
 * stopped too, and only its death frees them.
 */
#pragma once

#include <errno.h>
#include <signal.h>

#include "util/clock.h"

struct watchdog {
	timer_t timer;
};

static inline int watchdog__open(struct watchdog *watchdog)
{
	struct sigevent death = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };

	return timer_create(CLOCK_MONOTONIC, &death, &watchdog->timer) ? -errno : 0;
}

static inline void watchdog__feed(struct watchdog *watchdog, uint64_t lasts_ns)
{
	timer_settime(watchdog->timer, 0, &(struct itimerspec){ .it_value = to_timespec(lasts_ns) },
		      NULL);
}

static inline void watchdog__close(struct watchdog *watchdog)
{
	timer_delete(watchdog->timer);
}
