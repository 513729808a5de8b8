/* The life of a profile, and its tables of strings, modules, frames and stacks. */
#include "profile/profile.h"

#include <math.h>
#include <stdio.h>

#include "profile/process.h"
#include "util/text.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define LABEL_RESERVE (256 * KIB)
/* What the index spends on a string, so that many short ones cannot outgrow the limit. */
#define STRING_OVERHEAD 12

const struct profile_limits tracing_limits = {
	.string_bytes = 2 * MIB,
	.frames = 64 * KIB,
	.stacks = 640 * KIB,
	.sites = 128 * KIB,
	.processes = 512,
	.programs = 256,
	.recent_pauses = 16 * KIB,
	.longest_pauses = 1 * KIB,
	.history_rows = 32 * KIB,
};

const struct profile_limits reading_limits = {
	.string_bytes = 32 * MIB,
	.frames = 512 * KIB,
	.stacks = 4 * MIB,
	.sites = 1 * MIB,
	.processes = 16 * KIB,
	.programs = 1 * KIB,
	.recent_pauses = 1 * MIB,
	.longest_pauses = 16 * KIB,
	.history_rows = 256 * KIB,
};

const struct counter_field loss_fields[] = {
	{ "pauses", offsetof(struct losses, pauses) },
	{ "samples", offsetof(struct losses, samples) },
	{ "truncated_stacks", offsetof(struct losses, truncated_stacks) },
	{ "frees", offsetof(struct losses, frees) },
	{ "overflowed_samples", offsetof(struct losses, overflowed_samples) },
	{ "impossible_requests", offsetof(struct losses, impossible_requests) },
	{ "late_processes", offsetof(struct losses, late_processes) },
	{ "missed_processes", offsetof(struct losses, missed_processes) },
	{ "process_events", offsetof(struct losses, process_events) },
	{ "names", offsetof(struct losses, names) },
	{ "notes", offsetof(struct losses, notes) },
	{ "blind_spots", offsetof(struct losses, blind_spots) },
	{ 0 },
};
_Static_assert(ARRAY_SIZE(loss_fields) - 1 == sizeof(struct losses) / sizeof(uint64_t),
	       "each loss needs a row here, and a sentence in digest/caveats.c");

const struct counter_field pause_detail_fields[] = {
	{ "cpu_ns", offsetof(struct pause_details, cpu_ns) },
	{ "throttled_ns", offsetof(struct pause_details, throttled_ns) },
	{ "stop_ns", offsetof(struct pause_details, stop_ns) },
	{ "copied_bytes", offsetof(struct pause_details, copied_bytes) },
	{ "live_bytes", offsetof(struct pause_details, live_bytes) },
	{ "collected_objects", offsetof(struct pause_details, collected_objects) },
	{ 0 },
};

const struct counter_field burst_sum_fields[] = {
	{ "direct_bytes", offsetof(struct burst_sums, direct_bytes) },
	{ "direct_objects", offsetof(struct burst_sums, direct_objects) },
	{ "window_bytes", offsetof(struct burst_sums, window_bytes) },
	{ "window_objects", offsetof(struct burst_sums, window_objects) },
	{ "window_cpu_ns", offsetof(struct burst_sums, window_cpu_ns) },
	{ "unwatched_cpu_ns", offsetof(struct burst_sums, unwatched_cpu_ns) },
	{ 0 },
};

void burst_sums__add(struct burst_sums *sums, const struct burst_sums *more, double times)
{
	for (const struct counter_field *field = burst_sum_fields; field->key; field++)
		*figure_at(sums, field->offset) += times * *figure_at(more, field->offset);
}

const struct counter_field overhead_fields[] = {
	{ "tracer_ns", offsetof(struct overhead, tracer_ns) },
	{ "alloc_probe_ns", offsetof(struct overhead, alloc_probe_ns) },
	{ "pause_probe_ns", offsetof(struct overhead, pause_probe_ns) },
	{ "start_ns", offsetof(struct overhead, start_ns) },
	{ "budget_ns", offsetof(struct overhead, budget_ns) },
	{ "target_ns", offsetof(struct overhead, target_ns) },
	{ 0 },
};
_Static_assert(ARRAY_SIZE(overhead_fields) - 1 == sizeof(struct overhead) / sizeof(uint64_t),
	       "each cost needs a row here");

const char *const where_keys[WHERE_COUNT] = {
	[WHERE_CGROUP] = "cgroup",
	[WHERE_UNIT] = "unit",
	[WHERE_CONTAINER_ID] = "container_id",
	[WHERE_CONTAINER] = "container",
	[WHERE_NAMESPACE] = "namespace",
	[WHERE_POD_UID] = "pod_uid",
};

const enum where where_labels[] = { WHERE_UNIT, WHERE_NAMESPACE, WHERE_CONTAINER };

const struct method_traits method_traits[] = {
	[METHOD_EVERY_CALL] = { "every-call", .rank = 0, .probes_entries = true },
	[METHOD_PRELOAD] = { "preload", .rank = 1, .has_sampled_total = true },
	/* Slow paths favour some sizes of block. */
	[METHOD_REFILL] = { "refill", .rank = 2, .has_counted_total = true, .infers_objects = true,
			    .bias = 0.06 },
	[METHOD_BURST] = { "burst", .rank = 3, .probes_entries = true },
};

bool method_from_name(const char *name, enum method *method)
{
	for (size_t i = 0; i < ARRAY_SIZE(method_traits); i++) {
		if (!strcmp(name, method_traits[i].name)) {
			*method = (enum method)i;
			return true;
		}
	}
	return false;
}

/* Starts a table with its entry 0, which is all zeroes. */
static void start_table(struct interner *table, uint32_t key_size)
{
	static const struct frame zeroes;

	table->key_size = key_size;
	interner__add(table, &zeroes, key_size, 1);
}

struct profile *profile__new_with(const struct profile_limits *limits)
{
	/* In the order of STACK_OVERFLOW and its kin. */
	static const char *const stand_ins[] = { "[too many stacks]", "[lost samples]",
						 "[not sampled]" };
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->recordings = 1;
	profile->limits = *limits;
	profile->timeline.recent_limit = limits->recent_pauses;
	profile->timeline.longest_limit = limits->longest_pauses;
	interner__add(&profile->strings, "", 1, 1);
	profile__label(profile, "[too many names]");
	start_table(&profile->modules, sizeof(struct module));
	start_table(&profile->frames, sizeof(struct frame));
	start_table(&profile->stacks, sizeof(struct stack_node));
	for (size_t i = 0; i < ARRAY_SIZE(stand_ins); i++) {
		struct frame frame = { .name = profile__label(profile, stand_ins[i]) };

		profile__push_frame(profile, STACK_NONE, profile__frame(profile, &frame));
	}
	return profile;
}

struct profile *profile__new(void)
{
	return profile__new_with(&tracing_limits);
}

void profile__free(struct profile *profile)
{
	if (!profile)
		return;
	vec_for_each(process, &profile->processes)
		process_profile__free(*process);
	vec_free(&profile->processes);
	vec_free(&profile->programs);
	diagnostics__clear(&profile->diagnostics);
	timeline__clear(&profile->timeline);
	interner__clear(&profile->strings);
	interner__clear(&profile->modules);
	interner__clear(&profile->frames);
	interner__clear(&profile->stacks);
	free(profile);
}

static size_t string_bytes(const struct interner *strings)
{
	return strings->bytes.count + (size_t)strings->count * STRING_OVERHEAD;
}

static uint32_t add_string(struct profile *profile, const char *bytes, size_t limit)
{
	struct interner *strings = &profile->strings;
	char text[PROFILE_TEXT_SIZE];
	size_t size, needed;
	uint32_t id;

	size = strlen(text_clean(text, sizeof(text), bytes ? bytes : "")) + 1;
	needed = string_bytes(strings) + size + STRING_OVERHEAD;
	id = interner__add(strings, text, size, needed <= limit ? SIZE_MAX : 0);
	if (id != INTERNER_ABSENT)
		return id;
	profile->lost.names = saturating_add(profile->lost.names, 1);
	return STRING_OVERFLOW;
}

uint32_t profile__string(struct profile *profile, const char *bytes)
{
	return add_string(profile, bytes, profile->limits.string_bytes);
}

uint32_t profile__label(struct profile *profile, const char *bytes)
{
	return add_string(profile, bytes, profile->limits.string_bytes + LABEL_RESERVE);
}

const char *profile__text(const struct profile *profile, uint32_t string)
{
	return interner__key(&profile->strings, string);
}

uint32_t profile__module(struct profile *profile, const char *path, const char *build_id)
{
	struct module module = { .path = profile__string(profile, path) };
	uint32_t id;

	module.build_id = profile__string(profile, build_id);
	id = interner__add(&profile->modules, &module, sizeof(module), profile->limits.frames);
	return id == INTERNER_ABSENT ? 0 : id;
}

uint32_t profile__frame(struct profile *profile, const struct frame *frame)
{
	struct frame key;
	uint32_t id;

	/* The padding is part of the key. */
	memset(&key, 0, sizeof(key));
	memcpy(&key, frame, offsetof(struct frame, is_type) + sizeof(frame->is_type));
	if (!key.name)
		key.name = profile__label(profile, "[unknown]");
	id = interner__add(&profile->frames, &key, sizeof(key), profile->limits.frames);
	return id == INTERNER_ABSENT ? 0 : id;
}

static uint32_t find_string(const struct profile *profile, const struct profile *other,
			    uint32_t string)
{
	const char *text = profile__text(other, string);

	return interner__find(&profile->strings, text, strlen(text) + 1);
}

uint32_t profile__find_frame(const struct profile *profile, const struct profile *other,
			     uint32_t frame)
{
	struct frame key = *profile__frame_at(other, frame);
	struct module module = *profile__module_at(other, key.module);
	uint32_t id;

	module.path = find_string(profile, other, module.path);
	module.build_id = find_string(profile, other, module.build_id);
	key.module = interner__find(&profile->modules, &module, sizeof(module));
	key.name = find_string(profile, other, key.name);
	key.file = find_string(profile, other, key.file);
	id = interner__find(&profile->frames, &key, sizeof(key));
	return id == INTERNER_ABSENT ? 0 : id;
}

uint32_t profile__push_frame(struct profile *profile, uint32_t parent, uint32_t frame)
{
	struct stack_node node = { parent, frame };
	uint32_t id;

	if (!frame || parent == STACK_OVERFLOW)
		return STACK_OVERFLOW;
	id = interner__add(&profile->stacks, &node, sizeof(node),
			   profile->refuses_new_stacks ? 0 : profile->limits.stacks);
	return id == INTERNER_ABSENT ? STACK_OVERFLOW : id;
}

uint32_t profile__stack(struct profile *profile, const uint32_t *frames, size_t count)
{
	uint32_t stack = STACK_NONE;

	if (count > PROFILE_DEPTH_MAX) {
		struct frame root = { .name = profile__label(profile, TRUNCATED_FRAME_NAME) };

		stack = profile__push_frame(profile, stack, profile__frame(profile, &root));
		count = PROFILE_DEPTH_MAX - 1;
		profile->lost.truncated_stacks++;
	}
	while (count--)
		stack = profile__push_frame(profile, stack, frames[count]);
	return stack;
}

const char *where_names__service(const struct where_names *where, const struct profile *profile)
{
	const char *unit = profile__text(profile, where->names[WHERE_UNIT]);

	if (where->names[WHERE_CONTAINER])
		return profile__text(profile, where->names[WHERE_CONTAINER]);
	return text_ends_with(unit, ".service") ? unit : "";
}

double profile__fullness(const struct profile *profile)
{
	const struct profile_limits *limits = &profile->limits;

	return fmax(fmax((double)string_bytes(&profile->strings) / (double)limits->string_bytes,
			 (double)profile->frames.count / (double)limits->frames),
		    fmax((double)profile->stacks.count / (double)limits->stacks,
			 (double)profile->site_count / (double)limits->sites));
}

static void take_tables(struct profile *into, const struct profile *from)
{
	into->strings = from->strings;
	into->modules = from->modules;
	into->frames = from->frames;
	into->stacks = from->stacks;
}

void profile__swap_tables(struct profile *a, struct profile *b)
{
	struct profile before = *a;

	take_tables(a, b);
	take_tables(b, &before);
}
