/* What the sampler keeps for each thread. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(hidden)

struct sampler_thread {
	uint64_t countdown;  /* bytes to the next sample; 0 at first, so that none is skipped */
	uint64_t drawn_with; /* the countdown's interval; 0 before the first */
	uint64_t random_state;
};

#ifdef INJECTED

/* The dynamic linker gives an injected library no thread-local storage, so threads are hashed. */
#define THREADS_MAY_SHARE 1
#define THREAD_SLOT_BITS 14

extern struct thread_slot {
	_Alignas(64) struct sampler_thread thread;
} thread_slots[1 << THREAD_SLOT_BITS];

static inline struct sampler_thread *sampler_thread(void)
{
	uint32_t page = (uint32_t)((uintptr_t)__builtin_thread_pointer() >> 12);

	return &thread_slots[page * 0x9e3779b1 >> (32 - THREAD_SLOT_BITS)].thread;
}

#else

#define THREADS_MAY_SHARE 0

/* Initial-exec, since the other models allocate. So little fits in the reserve for dlopen(). */
extern __thread __attribute__((tls_model("initial-exec"))) struct sampler_thread own_thread;

static inline struct sampler_thread *sampler_thread(void)
{
	return &own_thread;
}

#endif

#pragma GCC visibility pop
