/* Made-up profiles, for the tests of the model and of the recording. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "profile/sites.h"
#include "unit.h"

/* One of 3^6 stacks, under the allocator. */
static inline uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
	uint32_t frames[6];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
		struct frame frame = { .line = (uint32_t)random_below(seed, 3) };
		char name[32];

		snprintf(name, sizeof(name), "f%zu_%u", i, frame.line);
		frame.name = profile__string(profile, name);
		frame.file = profile__string(profile, "main.c");
		frame.module = profile__module(profile, "/bin/app", "00ff");
		frame.address = UINT64_MAX - frame.line;
		frames[i] = profile__frame(profile, &frame);
	}
	return profile__stack(profile, frames, ARRAY_SIZE(frames));
}

/* It allocates 1,000,000 bytes in 5,000 objects, and has 100 pauses. */
static inline struct process_profile *add_random_process(struct profile *profile, int pid,
							 const char *comm, uint64_t *seed)
{
	struct process_profile *process =
		profile__add_process(profile, pid, comm, profile->start_ns);
	struct pause_profile *kind = profile__pause_kind(profile, process, "toy", "minor");
	struct heap_profile *heap = profile__heap(profile, process, "toy");
	struct pause pause = { .end_ns = profile->start_ns, .tid = pid, .stands_for = 1 };

	profile__add_runtime(profile, process, "toy", "1.0");
	heap->bytes = 1000000;
	heap->objects = 5000;
	heap->effective_samples = 75;
	heap->coverage = 1;
	for (int i = 0; i < 100; i++) {
		struct weight weight = { 1 + (double)random_below(seed, 9999) / 7, 1.5, 1, 9000 };

		profile__add_allocation(profile, heap, random_stack(profile, seed), weight);
		pause.start_ns = pause.end_ns + 1000;
		pause.own_ns = 1 + random_below(seed, 1000000);
		pause.end_ns = pause.start_ns + pause.own_ns;
		pause.stack = i % 4 ? STACK_NONE : random_stack(profile, seed);
		profile__add_pause(profile, process, kind, &pause);
	}
	process->end_ns = pause.end_ns;
	return process;
}

/* Its clocks are beyond 2^53, as on a host that has been up for a year. */
static inline struct profile *random_profile(const struct profile_limits *limits, uint64_t seed)
{
	struct profile *profile = profile__new_with(limits);

	profile->start_ns = UINT64_C(31536000000000001) + random_below(&seed, 1000000000000);
	profile->start_unix_ns = UINT64_C(1700000000000000001) + random_below(&seed, 1000000000000);
	profile->duration_ns = 1000000000;
	add_random_process(profile, 1, "first", &seed);
	add_random_process(profile, 2, "second", &seed);
	return profile;
}

/* Of one stack, or with STACK_NONE of all. */
static inline struct weight weight_of(struct site_iter iter, uint32_t stack)
{
	struct weight sum = { 0 };
	struct site site;

	while (site_iter__next(&iter, &site)) {
		if (!stack || site.stack == stack)
			weight__add(&sum, site.weight);
	}
	return sum;
}
