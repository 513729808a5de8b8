#include "digest/digest.h"

#include <math.h>
#include <stdio.h>

#include "profile/censuses.h"
#include "profile/process.h"

#define LEADING_PROGRAMS 3

static const struct process_profile *add_up(const struct scope *scope)
{
	struct copier same = { .from = scope->profile };
	struct process_profile *sum;

	if (scope->members.count == 1)
		return scope->members.items[0];
	sum = process_profile__new(scope->members.count ? scope->members.items[0]->comm : 0);
	vec_for_each(member, &scope->members)
		process_profile__absorb(sum, *member, &same);
	return sum;
}

/* Its processes may have run in turn, at once, or days apart. */
static uint64_t wall_ns(const struct profile *profile, const struct process_profile *sum)
{
	uint64_t traced_ns = process_profile__traced_ns(sum, profile);

	if (sum->instances <= 1)
		return traced_ns;
	/* In a part of a trace, the processes keep their own starts and ends. */
	traced_ns = MIN(traced_ns, profile->duration_ns);
	if (profile->recordings > 1)
		return traced_ns;
	return MIN(traced_ns, process_profile__end_ns(sum, profile) - sum->start_ns);
}

static double touched_bytes(const struct scope *scope)
{
	return scope->sum->faults ? scope->sum->faults->touched.bytes : 0;
}

/* Once it has all its members. */
static void measure(struct scope *scope)
{
	scope->sum = add_up(scope);
	scope->wall_ns = (double)(scope->members.count ? wall_ns(scope->profile, scope->sum)
						       : scope->profile->duration_ns);
	vec_for_each(heap, &scope->sum->heaps) {
		struct range total = heap_profile__total(*heap);

		if (!heap_profile__saw_anything(*heap))
			continue;
		scope->is_active = true;
		scope->is_estimated |= (*heap)->estimated;
		scope->has_unknown_total |= isnan(total.value);
		scope->allocated.low += total.low;
		scope->allocated.value += isnan(total.value) ? total.low : total.value;
	}
	scope->is_active |= touched_bytes(scope) > 0;
	vec_for_each(kind, &scope->sum->pauses)
		scope->is_active |= (*kind)->lengths.count > 0;
}

void scope__of_process(struct scope *scope, const struct profile *profile,
		       const struct process_profile *process)
{
	*scope = (struct scope){ .profile = profile };
	vec_push(&scope->members, process);
	measure(scope);
}

void scope__of_all(struct scope *scope, const struct profile *profile)
{
	*scope = (struct scope){ .profile = profile };
	vec_for_each(process, &profile->processes) {
		if (!process_profile__is_census(*process))
			vec_push(&scope->members, *process);
	}
	measure(scope);
}

void scope__clear(struct scope *scope)
{
	if (scope->members.count != 1)
		process_profile__free((struct process_profile *)scope->sum);
	vec_free(&scope->members);
}

static int by_importance(const void *left, const void *right)
{
	const struct scope *a = left, *b = right;

	return COMPARE(b->is_active, a->is_active) ?: COMPARE(b->importance, a->importance) ?: strcmp(profile__text(a->profile, a->sum->comm), profile__text(b->profile, b->sum->comm));
}

/* A program matters by its shares of all allocation, all new memory and all time stopped. */
static void rank(struct digest *digest)
{
	double allocated = 1, touched = 1, stopped_ns = 1;

	vec_for_each(program, &digest->programs) {
		allocated += program->allocated.value;
		touched += touched_bytes(program);
		stopped_ns += (double)program->sum->stopped_ns;
	}
	vec_for_each(program, &digest->programs) {
		program->importance = program->allocated.value / allocated +
				      touched_bytes(program) / touched +
				      (double)program->sum->stopped_ns / stopped_ns;
		digest->leading += program->is_active || digest->programs.count == 1;
	}
	digest->leading = MIN(digest->leading, LEADING_PROGRAMS);
	vec_sort(&digest->programs, by_importance);
}

void digest__init(struct digest *digest, const struct profile *profile)
{
	struct interner places = { .key_size = sizeof(uint32_t) };

	*digest = (struct digest){ 0 };
	vec_for_each(process, &profile->processes) {
		size_t place;

		if (process_profile__is_census(*process))
			continue;
		place = interner__add(&places, &(*process)->comm, sizeof(uint32_t), SIZE_MAX);
		if (place >= digest->programs.count)
			vec_push(&digest->programs, (struct scope){ .profile = profile });
		vec_push(&digest->programs.items[place].members, *process);
	}
	interner__clear(&places);
	vec_for_each(program, &digest->programs)
		measure(program);
	rank(digest);
}

void digest__clear(struct digest *digest)
{
	vec_for_each(program, &digest->programs)
		scope__clear(program);
	vec_free(&digest->programs);
}

struct figure scope__which(const struct scope *scope)
{
	if (scope->sum->instances > 1)
		return format_figure("%s processes", format_count(scope->sum->instances).text);
	return scope->sum->pid ? format_figure("pid %d", scope->sum->pid) : (struct figure){ "" };
}

struct figure scope__stopped(const struct scope *scope)
{
	const struct process_profile *sum = scope->sum;

	if (!sum->stopped_ns)
		return format_figure(sum->has_unseen_pauses ? "unknown" : "-");
	return format_figure("%s%s", sum->has_unseen_pauses ? "≥ " : "",
			     format_duration((double)sum->stopped_ns).text);
}

struct figure scope__allocated(const struct scope *scope)
{
	const struct range *bytes = &scope->allocated;
	bool is_late = scope->sum->late_ns;

	if (scope->has_unknown_total && !bytes->value)
		return format_figure("unknown");
	if (scope->has_unknown_total || (scope->is_estimated && is_late))
		return format_figure("at least %s", format_rough_size(bytes->low).text);
	if (scope->is_estimated)
		return format_figure("about %s", format_rough_size(bytes->value).text);
	if (!scope->sum->heaps.count)
		return format_figure("-");
	return format_figure("%s%s", is_late ? "at least " : "", format_size(bytes->value).text);
}
