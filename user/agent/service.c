/* Services: their labels, their number, and their pauses. */
#include "agent/counters.h"
#include "agent/exposition.h"
#include "profile/sites.h"
#include "util/text.h"

#define LATEST_PAUSES 128
#define OTHER_SERVICES "[other]"

struct identity {
	const char *comm;
	const char *where[WHERE_COUNT]; /* the lasting ones; or NULL */
	int pid;
};

static struct identity identify(const struct counters *counters,
				const struct process_profile *process)
{
	const struct profile *profile = counters->copier.from;
	struct identity identity = { .comm = profile__text(profile, process->comm),
				     .pid = counters->options.by_pid ? process->pid : 0 };

	for (size_t i = 0; i < ARRAY_SIZE(where_labels); i++)
		identity.where[where_labels[i]] =
			profile__text(profile, process->where.names[where_labels[i]]);
	/* A scope is named after a login, a run or a container's ID. */
	if (!text_ends_with(identity.where[WHERE_UNIT], ".service"))
		identity.where[WHERE_UNIT] = NULL;
	return identity;
}

static char *labels_of(const struct identity *identity)
{
	char *labels = add_label(NULL, "comm", *identity->comm ? identity->comm : "[unnamed]");
	char pid[16] = "";

	for (int i = 0; i < WHERE_COUNT; i++)
		labels = add_label(labels, where_keys[i], identity->where[i]);
	if (identity->pid)
		snprintf(pid, sizeof(pid), "%d", identity->pid);
	return add_label(labels, "pid", pid);
}

void service__free(struct service *service)
{
	vec_for_each(series, &service->series)
		series__free(*series);
	vec_free(&service->series);
	vec_free(&service->allocators);
	vec_free(&service->worst);
	timeline__clear(&service->latest);
	process_profile__free(service->entry);
	process_profile__free(service->departed);
	free(service->labels);
	free(service);
}

bool service__is_current(const struct service *service, const struct counters *counters)
{
	return service->running || now_ns() - service->entry->end_ns < counters->options.expiry_ns;
}

static void drop_service(struct counters *counters, size_t index)
{
	service__free(counters->services.items[index]);
	vec_remove(&counters->services, index);
}

static void forget_old_pauses(struct service *service)
{
	uint64_t now = now_ns();

	for (size_t i = service->worst.count; i--;) {
		if (now - service->worst.items[i].start_ns > WORST_PAUSES_NS)
			vec_remove(&service->worst, i);
	}
}

void counters__drop_expired(struct counters *counters)
{
	for (size_t i = counters->services.count; i--;) {
		struct service *service = counters->services.items[i];

		forget_old_pauses(service);
		if (!service->worst.count && !service__is_current(service, counters))
			drop_service(counters, i);
	}
}

/* At the cost of the worst pauses of the service that has been gone longest, if need be. */
static bool make_room(struct counters *counters)
{
	size_t count = counters->services.count, oldest = count;

	if (count < counters->options.max_services)
		return true;
	for (size_t i = 0; i < count; i++) {
		const struct service *service = counters->services.items[i];

		if (!service__is_current(service, counters) &&
		    (oldest == count ||
		     service->entry->end_ns < counters->services.items[oldest]->entry->end_ns))
			oldest = i;
	}
	if (oldest < count)
		drop_service(counters, oldest);
	return oldest < count;
}

static struct service *add_service(struct counters *counters, const struct identity *identity,
				   uint64_t start_ns)
{
	struct service *service = xcalloc(1, sizeof(*service));

	service->labels = labels_of(identity);
	service->entry = process_profile__new(profile__label(counters->profile, identity->comm));
	service->departed = process_profile__new(STRING_NONE);
	service->entry->pid = identity->pid;
	service->entry->start_ns = start_ns;
	for (int i = 0; i < WHERE_COUNT; i++)
		service->entry->where.names[i] =
			profile__label(counters->profile, identity->where[i]);
	service->latest = (struct timeline){ .recent_limit = LATEST_PAUSES, .longest_limit = 1 };
	vec_push(&counters->services, service);
	return service;
}

static struct service *find_service(const struct counters *counters,
				    const struct identity *identity)
{
	char *labels = labels_of(identity);
	struct service *found = NULL;

	vec_for_each(service, &counters->services) {
		if (!strcmp((*service)->labels, labels))
			found = *service;
	}
	free(labels);
	return found;
}

struct service *counters__service_for(struct counters *counters, const struct interval *interval)
{
	struct identity identity = identify(counters, interval->process);
	struct service *service = find_service(counters, &identity);

	if (!service && !make_room(counters)) {
		counters->crowded_out++;
		identity = (struct identity){ .comm = OTHER_SERVICES };
		service = find_service(counters, &identity);
	}
	return service ?: add_service(counters, &identity, interval->start_ns);
}

/* Returns its place, or the count if the hour has none; and how many the hour has. */
static size_t shortest_of_hour(const struct service *service, size_t *count)
{
	const struct pause_record *worst = service->worst.items;
	size_t shortest = service->worst.count;

	*count = 0;
	for (size_t i = 0; i < service->worst.count; i++) {
		if ((worst[i].start_ns + worst[i].length_ns) / NS_PER_HOUR < service->worst_hour)
			continue;
		if (!(*count)++ || worst[i].length_ns < worst[shortest].length_ns)
			shortest = i;
	}
	return shortest;
}

static bool is_among_worst(struct service *service, const struct pause *pause)
{
	if (pause->end_ns / NS_PER_HOUR > service->worst_hour) {
		service->worst_hour = pause->end_ns / NS_PER_HOUR;
		service->worst_floor_ns = 0;
	}
	return pause->end_ns - pause->start_ns > service->worst_floor_ns;
}

static void add_to_worst(struct service *service, const struct pause_record *record)
{
	size_t count, shortest;

	vec_push(&service->worst, *record);
	shortest = shortest_of_hour(service, &count);
	if (count <= PROFILE_LONGEST_PAUSES)
		return;
	service->worst_floor_ns = service->worst.items[shortest].length_ns;
	vec_remove(&service->worst, shortest);
}

static void note_recent(struct service *service, const struct pause *pause)
{
	uint64_t minute = pause->end_ns / NS_PER_MINUTE;
	__typeof__(*service->recent) *slot = &service->recent[minute % ARRAY_SIZE(service->recent)];

	slot->max_ns = MAX(slot->minute == minute ? slot->max_ns : 0, pause->own_ns);
	slot->minute = minute;
}

uint64_t service__recent_max_ns(const struct service *service)
{
	uint64_t minute = now_ns() / NS_PER_MINUTE, max_ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(service->recent); i++) {
		if (minute - service->recent[i].minute <= RECENT_MINUTES)
			max_ns = MAX(max_ns, service->recent[i].max_ns);
	}
	return max_ns;
}

/* The room that is left when the counters are crowded goes to the worst pauses first. */
static void add_stack(struct service *service, struct counters *counters,
		      struct pause_profile *kind, struct pause pause)
{
	struct pause_record *worst = NULL;
	bool is_known = true;

	vec_for_each(record, &service->worst) {
		if (record->start_ns == pause.start_ns && record->kind == kind &&
		    record->tid == pause.tid)
			worst = record;
	}
	if (worst || counters__fullness(counters) < CROWDED)
		pause.stack = copier__stack(&counters->copier, pause.stack);
	else
		pause.stack = copier__known_part(&counters->copier, pause.stack, &is_known);
	if (is_known)
		profile__add_pause_stack(counters->profile, kind, &pause);
	if (worst)
		worst->stack = pause.stack;
}

static void add_without_stack(struct service *service, struct counters *counters,
			      struct pause_profile *kind, struct pause pause)
{
	struct pause_record record;

	pause.stack = STACK_NONE;
	record = pause__record(&pause, kind);
	profile__add_pause(counters->profile, service->entry, kind, &pause);
	timeline__add(&service->latest, &record);
	if (kind->is_gc && is_among_worst(service, &pause))
		add_to_worst(service, &record);
	if (kind->is_gc)
		note_recent(service, &pause);
}

void service__add_pause(struct service *service, struct counters *counters,
			const struct interval_pause *item)
{
	struct copier *copier = &counters->copier;
	struct pause_profile *kind =
		process_profile__kind(service->entry, copier__string(copier, item->kind->runtime),
				      copier__string(copier, item->kind->kind), item->kind->is_gc);
	struct pause pause = item->pause;

	/* The stack of a pause from before a window stands for none of the window's time. */
	if (item->is_late_stack && pause.end_ns < counters->opened_ns)
		return;
	pause.details = &item->details;
	if (!item->is_late_stack)
		add_without_stack(service, counters, kind, pause);
	if (pause.stack)
		add_stack(service, counters, kind, pause);
}
