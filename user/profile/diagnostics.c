/*
 * Each process has room of its own, so a noisy one pushes out only its own diagnostics. Wherever
 * room runs out, the oldest of the commonest code makes way, so that a rare one is never lost to a
 * flood, and a trace with no end has the latest.
 */
#include "profile/diagnostics.h"

#include "profile/profile.h"
#include "util/text.h"

#define MAX_OF_PROCESS 16
#define MAX_SHOWN 64 /* and the room of PID_GENERAL and of PID_FOLDED */
#define MAX_SENTENCES 1024
#define MAX_PIDS 4096 /* of one sentence; further ones become PID_FOLDED */
#define MAX_REMEMBERED 16384

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "info", "warning", "blind_spot" };

	return names[severity];
}

/* Where it is in the list, or would be. */
static size_t place_of_pid(const struct diagnostic *diagnostic, int pid)
{
	size_t low = 0, high = diagnostic->pids.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (diagnostic->pids.items[middle] < pid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool has_pid(const struct diagnostic *diagnostic, int pid)
{
	size_t place = place_of_pid(diagnostic, pid);

	return place < diagnostic->pids.count && diagnostic->pids.items[place] == pid;
}

static void add_pid(struct diagnostic *diagnostic, int pid)
{
	size_t place = place_of_pid(diagnostic, pid);
	size_t later = diagnostic->pids.count - place;

	vec_push(&diagnostic->pids, pid);
	memmove(&diagnostic->pids.items[place + 1], &diagnostic->pids.items[place],
		later * sizeof(pid));
	diagnostic->pids.items[place] = pid;
}

static void remove_sentence(struct diagnostics *all, struct diagnostic *diagnostic)
{
	free(diagnostic->text);
	free(diagnostic->runtime);
	vec_free(&diagnostic->pids);
	vec_remove(&all->list, (size_t)(diagnostic - all->list.items));
}

static void remove_pid(struct diagnostics *all, struct diagnostic *diagnostic, int pid)
{
	vec_remove(&diagnostic->pids, place_of_pid(diagnostic, pid));
	if (!diagnostic->pids.count)
		remove_sentence(all, diagnostic);
}

static size_t oldest_of_commonest_code(const diagnostic_refs *refs)
{
	uint32_t counts[MAX_DIAGNOSTIC_KINDS] = { 0 }, most = 0;
	size_t place = 0;

	vec_for_each(ref, refs) {
		counts[(*ref)->kind - diagnostic_kinds]++;
		most = MAX(most, counts[(*ref)->kind - diagnostic_kinds]);
	}
	while (counts[refs->items[place]->kind - diagnostic_kinds] < most)
		place++;
	return place;
}

/* The one that has to go if there are too many of `*pid`, or with no PID in all; or else NULL. */
static struct diagnostic *find_excess(struct diagnostics *all, const int *pid, size_t limit)
{
	const struct diagnostic *excess = NULL;
	diagnostic_refs refs = { 0 };

	if (all->list.count <= limit)
		return NULL;
	vec_for_each(diagnostic, &all->list) {
		if (!pid || has_pid(diagnostic, *pid))
			vec_push(&refs, diagnostic);
	}
	if (refs.count > limit)
		excess = refs.items[oldest_of_commonest_code(&refs)];
	vec_free(&refs);
	return (struct diagnostic *)excess;
}

static void keep_within_limits(struct profile *profile, int pid)
{
	struct diagnostics *all = &profile->diagnostics;
	struct diagnostic *excess;

	while ((excess = find_excess(all, &pid, pid > 0 ? MAX_OF_PROCESS : MAX_SHOWN))) {
		remove_pid(all, excess, pid);
		profile->lost.notes = saturating_add(profile->lost.notes, 1);
	}
	if ((excess = find_excess(all, NULL, MAX_SENTENCES))) {
		remove_sentence(all, excess);
		profile->lost.notes = saturating_add(profile->lost.notes, 1);
	}
}

static struct diagnostic *find_sentence(struct diagnostics *all, const char *text)
{
	vec_for_each(diagnostic, &all->list) {
		if (!strcmp(diagnostic->text, text))
			return diagnostic;
	}
	return NULL;
}

static void add(struct profile *profile, const struct diagnostic_kind *kind, int pid,
		const char *runtime, const char *text, bool is_raised)
{
	struct diagnostics *all = &profile->diagnostics;
	struct diagnostic *diagnostic = find_sentence(all, text);
	char name[PROFILE_TEXT_SIZE];

	if (diagnostic && has_pid(diagnostic, pid))
		return;
	all->counts[kind - diagnostic_kinds] += is_raised;
	if (!diagnostic) {
		if (is_raised && kind->severity == SEVERITY_BLIND_SPOT)
			profile->lost.blind_spots = saturating_add(profile->lost.blind_spots, 1);
		runtime = runtime ? text_clean(name, sizeof(name), runtime) : NULL;
		vec_push(&all->list, (struct diagnostic){ kind, xstrdup(text),
							  runtime ? xstrdup(runtime) : NULL,
							  .serial = ++all->last_serial });
		diagnostic = vec_last(&all->list);
	}
	if (diagnostic->pids.count >= MAX_PIDS && pid > 0)
		pid = PID_FOLDED;
	if (!has_pid(diagnostic, pid))
		add_pid(diagnostic, pid);
	keep_within_limits(profile, pid);
}

void diagnostics__keep(struct profile *profile, const struct diagnostic_kind *kind, int pid,
		       const char *runtime, const char *text)
{
	char clean[PROFILE_TEXT_SIZE];

	if (*text_clean(clean, sizeof(clean), text))
		add(profile, kind, pid, runtime, clean, false);
}

static uint64_t key_of(const char *text, int pid)
{
	return hash_bytes(text, strlen(text)) + (uint64_t)pid;
}

void diagnostics__raise(struct profile *profile, const struct diagnostic_kind *kind, int pid,
			const char *runtime, const char *text)
{
	struct hashmap *raised = &profile->diagnostics.raised;
	char clean[PROFILE_TEXT_SIZE];

	if (raised->count >= MAX_REMEMBERED)
		hashmap__clear(raised);
	if (*text_clean(clean, sizeof(clean), text) &&
	    !hashmap__insert(raised, key_of(clean, pid))->value++)
		add(profile, kind, pid, runtime, clean, true);
}

void diagnostics__merge(struct profile *into, const struct profile *from)
{
	vec_for_each(diagnostic, &from->diagnostics.list) {
		vec_for_each(pid, &diagnostic->pids)
			add(into, diagnostic->kind, *pid, diagnostic->runtime, diagnostic->text,
			    false);
	}
}

void diagnostics__move(struct profile *into, struct profile *from)
{
	vec_for_each(diagnostic, &from->diagnostics.list) {
		vec_for_each(pid, &diagnostic->pids)
			diagnostics__raise(into, diagnostic->kind, *pid, diagnostic->runtime,
					   diagnostic->text);
	}
	into->lost.notes = saturating_add(into->lost.notes, from->lost.notes);
	from->lost.notes = 0;
	diagnostics__clear(&from->diagnostics);
}

static bool is_listed(const struct profile *profile, int pid)
{
	vec_for_each(process, &profile->processes) {
		if (((*process)->pid ?: PID_FOLDED) == pid)
			return true;
	}
	return false;
}

void diagnostics__fold(struct profile *profile, int pid)
{
	/* What a process runs after an exec has the same PID. */
	if (pid <= 0 || is_listed(profile, pid))
		return;
	vec_for_each(diagnostic, &profile->diagnostics.list) {
		if (!has_pid(diagnostic, pid))
			continue;
		hashmap__remove(&profile->diagnostics.raised, key_of(diagnostic->text, pid));
		vec_remove(&diagnostic->pids, place_of_pid(diagnostic, pid));
		if (!has_pid(diagnostic, PID_FOLDED))
			add_pid(diagnostic, PID_FOLDED);
	}
	keep_within_limits(profile, PID_FOLDED);
}

void diagnostics__narrow(struct profile *profile)
{
	struct diagnostics *all = &profile->diagnostics;
	uint64_t possible_blind_spots = 0;
	bool has_fewer = false;

	for (size_t i = all->list.count; i--;) {
		struct diagnostic *diagnostic = &all->list.items[i];
		bool is_blind_spot = diagnostic->kind->severity == SEVERITY_BLIND_SPOT;
		size_t kept = 0;

		vec_for_each(pid, &diagnostic->pids) {
			if (*pid == PID_GENERAL || is_listed(profile, *pid))
				diagnostic->pids.items[kept++] = *pid;
		}
		diagnostic->pids.count = kept;
		if (kept) {
			possible_blind_spots +=
				is_blind_spot || diagnostic->kind == diagnostic_kind__find("other");
		} else {
			has_fewer |= is_blind_spot;
			remove_sentence(all, diagnostic);
		}
	}
	/* Whose those were that had to make way is not known. */
	if (has_fewer && !profile->lost.notes)
		profile->lost.blind_spots = MIN(profile->lost.blind_spots, possible_blind_spots);
}

void diagnostics__clear(struct diagnostics *diagnostics)
{
	while (diagnostics->list.count)
		remove_sentence(diagnostics, vec_last(&diagnostics->list));
	vec_free(&diagnostics->list);
	hashmap__clear(&diagnostics->raised);
}

void diagnostics__mark_unlisted(const struct profile *profile, diagnostic_marks *unlisted)
{
	struct hashmap listed = { 0 };

	vec_for_each(process, &profile->processes)
		hashmap__insert(&listed, (uint64_t)(*process)->pid);
	vec_for_each(diagnostic, &profile->diagnostics.list) {
		vec_push(unlisted, false);
		vec_for_each(pid, &diagnostic->pids)
			*vec_last(unlisted) |= !hashmap__find(&listed, (uint64_t)*pid);
	}
	hashmap__clear(&listed);
}

size_t diagnostics__select(const struct profile *profile, struct process_profile *const *processes,
			   size_t count, const diagnostic_marks *unlisted,
			   diagnostic_refs *selected)
{
	bool is_whole = !count || count == profile->processes.count;
	size_t others = 0;

	for (size_t row = 0; row < profile->diagnostics.list.count; row++) {
		const struct diagnostic *diagnostic = &profile->diagnostics.list.items[row];
		bool is_wanted = is_whole || has_pid(diagnostic, PID_GENERAL);

		/* An entry for several processes stands for whichever have none of their own. */
		for (size_t i = 0; !is_wanted && i < count; i++)
			is_wanted = processes[i]->pid ? has_pid(diagnostic, processes[i]->pid)
						      : unlisted->items[row];
		if (is_wanted)
			vec_push(selected, diagnostic);
		if (selected->count > MAX_SHOWN) {
			vec_remove(selected, oldest_of_commonest_code(selected));
			others++;
		}
	}
	return others;
}
