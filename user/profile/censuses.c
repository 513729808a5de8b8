#include "profile/censuses.h"

#include "profile/diagnose.h"

bool process_profile__is_census(const struct process_profile *process)
{
	return process->census && !process->pauses.count && !process->heaps.count &&
	       !process->faults;
}

bool profile__is_census(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		if (!process_profile__is_census(*process))
			return false;
	}
	return profile->processes.count;
}

size_t profile__count_censuses(const struct profile *profile)
{
	size_t count = 0;

	vec_for_each(process, &profile->processes)
		count += (*process)->census != NULL;
	return count;
}

const struct census *process_profile__current_census(const struct process_profile *process)
{
	return process->census && !process->census->is_superseded ? process->census : NULL;
}

void profile__supersede_censuses(struct profile *profile)
{
	struct interner places = { .key_size = 3 * sizeof(uint32_t) };
	VEC(struct census *) latest = { 0 };

	vec_for_each(entry, &profile->processes) {
		const struct process_profile *process = *entry;
		uint32_t identity[] = { (uint32_t)process->pid, process->comm,
					process->where.names[WHERE_CONTAINER_ID] };
		struct census *census = process->census;
		size_t place;

		if (!census)
			continue;
		census->is_superseded = false;
		place = interner__add(&places, identity, sizeof(identity), SIZE_MAX);
		if (place >= latest.count) {
			vec_push(&latest, census);
		} else if (census->time_ns < latest.items[place]->time_ns) {
			census->is_superseded = true;
		} else {
			latest.items[place]->is_superseded = true;
			latest.items[place] = census;
		}
	}
	if (latest.count < profile__count_censuses(profile))
		diagnose_censuses_superseded(about_trace(profile));
	interner__clear(&places);
	vec_free(&latest);
}
