#include "runtime/plan_message.h"

#include <errno.h>

#include "target/elf_image.h"

#define MAX_IMPORTS 2048

void custom_runtimes__put(const custom_runtimes *customs, struct message *message)
{
	vec_for_each(custom, customs) {
		const struct runtime *runtime = &(*custom)->runtime;

		message__put_text(message, runtime->name);
		message__put_text(message, runtime->user_file);
		message__put_text(message, runtime->pause_kinds[0].name);
		message__put_number(message, (*custom)->points.count);
		vec_for_each(point, &(*custom)->points) {
			message__put_text(message, point->symbol);
			message__put_number(message, point->role);
			message__put_number(message, point->size);
		}
	}
}

void custom_runtimes__take(custom_runtimes *customs, struct message *message)
{
	for (const char *name; (name = message__take_text(message));) {
		struct custom_runtime *custom = xcalloc(1, sizeof(*custom));

		custom->runtime.name = name;
		custom->runtime.kind = RUNTIME_USER_DEFINED;
		custom->runtime.user_file = message__take_text(message);
		custom->runtime.pause_kinds[0].name = message__take_text(message);
		for (uint64_t left = message__take_number(message); left; left--) {
			struct probe_point point = { .symbol = message__take_text(message) };

			point.role = (enum probe_role)message__take_number(message);
			point.size = (uint8_t)message__take_number(message);
			vec_push(&custom->points, point);
		}
		custom->runtime.user_points = custom->points.items;
		vec_push(customs, custom);
	}
}

static size_t builtin_count(void)
{
	size_t count = 0;

	while (builtin_runtimes[count])
		count++;
	return count;
}

/* The built-in ones, and then the user's. NULL past them. */
static const struct runtime *runtime_at(const custom_runtimes *customs, uint64_t row)
{
	if (row < builtin_count())
		return builtin_runtimes[row];
	row -= builtin_count();
	return row < customs->count ? &customs->items[row]->runtime : NULL;
}

static uint64_t row_of(const custom_runtimes *customs, const struct runtime *runtime)
{
	uint64_t row = 0;

	while (runtime_at(customs, row) && runtime_at(customs, row) != runtime)
		row++;
	return row;
}

static void put_set(const struct probe_set *set, struct message *message)
{
	message__put(message, &set->code, sizeof(set->code));
	message__put_vec(message, &set->probes);
}

void file_plan__put(const file_plan *plans, const custom_runtimes *customs, struct message *message)
{
	message__put_number(message, plans->calls_own_names);
	vec_for_each(plan, plans) {
		message__put_number(message, row_of(customs, plan->runtime));
		message__put(message, &plan->facts, sizeof(plan->facts));
		message__put(message, plan->own_facts, plan->runtime->facts_size);
		put_set(&plan->pauses, message);
		put_set(&plan->allocs, message);
		put_set(&plan->direct, message);
		put_set(&plan->live, message);
		message__put_number(message, plan->escapes);
		message__put_number(message, plan->imports.count);
		vec_for_each(name, &plan->imports)
			message__put_text(message, *name);
	}
}

static void take_facts(struct runtime_facts *facts, struct message *message)
{
	message__take(message, facts, sizeof(*facts));
	facts->version[sizeof(facts->version) - 1] = '\0';
	facts->problem[sizeof(facts->problem) - 1] = '\0';
	normalise_bool(&facts->counts_bytes);
	normalise_bool(&facts->is_wrapper);
	normalise_bool(&facts->exports_malloc);
	normalise_bool(&facts->looks_up);
	normalise_bool(&facts->calls_itself);
}

/* We index tables by these. The operands are only for BPF, where the verifier has checked all use.
 */
static bool is_known_spec(const struct runtime_plan *plan, const struct probe_set *set,
			  const struct probe *probe)
{
	size_t index = probe->spec.index;

	switch (probe->spec.action) {
	case ACTION_ALLOC:
		if (set == &plan->live)
			return index < plan->allocs.probes.count;
		return set != &plan->pauses && probe == &set->probes.items[index];
	case ACTION_ALLOC_RETURN:
	case ACTION_FREE:
		return set == &plan->live && !index;
	case ACTION_PAUSE_BEGIN ... ACTION_PAUSE_STOPPED:
		return set == &plan->pauses && index < MAX_PAUSE_KINDS &&
		       plan->runtime->pause_kinds[index].name;
	case ACTION_OBSERVE:
		return set == &plan->pauses && index < MAX_PAUSE_KINDS;
	default:
		return false;
	}
}

static void take_set(struct runtime_plan *plan, struct probe_set *set, size_t most,
		     uint64_t file_size, struct message *message)
{
	message__take(message, &set->code, sizeof(set->code));
	message__take_vec(message, &set->probes, most);
	vec_for_each(probe, &set->probes) {
		normalise_bool(&probe->is_direct);
		message->has_failed |= !is_known_spec(plan, set, probe) ||
				       probe->offset >= file_size ||
				       probe->semaphore >= file_size || probe->echo >= file_size;
	}
}

static void take_plan(struct runtime_plan *plan, uint64_t file_size, struct message *message)
{
	const char *name;

	take_facts(&plan->facts, message);
	/* With a NUL after it, for a text in it that has none. */
	plan->own_facts = xcalloc(1, plan->runtime->facts_size + 1);
	message__take(message, plan->own_facts, plan->runtime->facts_size);
	take_set(plan, &plan->pauses, MAX_PAUSE_PROBES, file_size, message);
	take_set(plan, &plan->allocs, MAX_ENTRY_POINTS, file_size, message);
	take_set(plan, &plan->direct, MAX_ENTRY_POINTS, file_size, message);
	take_set(plan, &plan->live, MAX_LIVE_PROBES + MAX_ENTRY_POINTS, file_size, message);
	plan->escapes = message__take_number(message);
	for (uint64_t left = message__take_number(message);
	     left && (name = message__take_text(message)); left--) {
		message->has_failed |= plan->imports.count == MAX_IMPORTS;
		vec_push(&plan->imports, xstrdup(name));
	}
}

int file_plan__take(file_plan *plans, const custom_runtimes *customs, const struct elf_file *file,
		    struct message *message)
{
	plans->calls_own_names = message__take_number(message);
	for (uint64_t least = 0; message->taken < message->size && !message->has_failed;) {
		uint64_t row = message__take_number(message);
		struct runtime_plan plan = { .runtime = runtime_at(customs, row) };

		message->has_failed |= row < least || !plan.runtime;
		if (message->has_failed)
			break;
		least = row + 1;
		take_plan(&plan, elf_file__part(file, ELF_PART_MAIN)->size, message);
		vec_push(plans, plan);
		if (row >= builtin_count())
			customs->items[row - builtin_count()]->matched = true;
	}
	if (!message->has_failed)
		return 0;
	vec_for_each(plan, plans)
		runtime_plan__clear(plan);
	vec_free(plans);
	return -EFAULT;
}
