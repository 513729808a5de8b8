#include "target/throttling.h"

#include <math.h>

#include "target/cgroup.h"
#include "util/clock.h"

static bool has_quota(const char *directory)
{
	return cgroup__number(directory, "cpu.max", "") > 0 ||
	       cgroup__number(directory, "cpu.cfs_quota_us", "") > 0;
}

/* A cgroup that is gone has stopped counting. */
static uint64_t read_counter(const struct throttling *throttling)
{
	double ns =
		cgroup__number(throttling->directory, "cpu.stat", "throttled_usec ") * NS_PER_US;

	if (isnan(ns))
		ns = cgroup__number(throttling->directory, "cpu.stat", "throttled_time ");
	return (uint64_t)fmax(ns, (double)throttling->polls[0].throttled_ns);
}

void throttling__open(struct throttling *throttling, const struct process *process)
{
	char *directory = cgroup__directory(process->pid, "cpu");

	while (directory && !has_quota(directory)) {
		if (!cgroup__ascend(directory)) {
			free(directory);
			directory = NULL;
		}
	}
	*throttling = (struct throttling){ .directory = directory };
	if (!directory)
		return;
	throttling->first_ns = read_counter(throttling);
	for (int i = 0; i < THROTTLING_HISTORY; i++)
		throttling->polls[i] = (struct throttling_poll){ now_ns(), throttling->first_ns };
}

void throttling__close(struct throttling *throttling)
{
	free(throttling->directory);
}

double throttling__poll(struct throttling *throttling)
{
	struct throttling_poll *polls = throttling->polls;

	if (!throttling->directory)
		return NAN;
	memmove(polls + 1, polls, sizeof(throttling->polls) - sizeof(*polls));
	polls[0] = (struct throttling_poll){ now_ns(), read_counter(throttling) };
	return (double)(polls[0].throttled_ns - throttling->first_ns);
}

double throttling__since(const struct throttling *throttling, uint64_t time_ns)
{
	int before = 0;

	if (!throttling->directory)
		return NAN;
	while (before + 1 < THROTTLING_HISTORY && throttling->polls[before].time_ns > time_ns)
		before++;
	return (double)(read_counter(throttling) - throttling->polls[before].throttled_ns);
}
