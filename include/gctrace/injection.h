/*
 * What gctrace and the injected build of the sampler library agree on. The library stays in a
 * process for good, and a later gctrace reuses it: any change here needs a new INJECTION_VERSION.
 */
#pragma once

#include <stdint.h>

#define INJECTION_VERSION 2
#define INJECTION_STATE_SYMBOL "gctrace_injection"
#define INJECTION_MISSED_NAMES 4
#define INJECTION_FREE_PROBE "otel_memory:free"

/* A table among the library's code, which gctrace fills in before the first redirection. */
#define INJECTION_DETOURS_SYMBOL "gctrace_detours"
#define INJECTION_DETOURS 14

/* What to call in place of one of the allocator's functions, to pass by a probe at its entry. */
struct injection_detour {
	uint8_t code[184];
	uint64_t function; /* 0 if it is unused */
};

enum injection_command {
	INJECTION_SET_UP,
	INJECTION_REDIRECT,
	INJECTION_RESTORE,
};

/* What a signal's handler would have done to the call that the thread was asleep in. */
enum call_restart {
	CALL_GOES_ON, /* or it was in none */
	CALL_FAILS_WITHOUT_SA_RESTART,
	CALL_FAILS,
};

/* What the borrowed thread pops as it leaves. It lies just below the red zone. */
struct resume_registers {
	uint64_t r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax, flags,
		rip;
};

/* The argument of the library's entry point. */
struct injection_request {
	uint64_t ticket;
	uint32_t command;
	uint32_t restart;
	uint64_t signal_mask; /* the thread's own */
	uint64_t resume;      /* the address of its registers */

	uint64_t interval;
	uint64_t may_change_code; /* whether mprotect() may make executable pages writable */

	/* Functions of the C library. */
	uint64_t iterate_objects;
	uint64_t register_atfork;
	uint64_t errno_location;
	uint64_t try_lock; /* 0 if the process has no threads */
	uint64_t unlock;

	uint64_t objects_lock; /* the mutex that iterate_objects takes */
};

struct injection_state {
	uint64_t version; /* 0 until it is set up */
	uint64_t ticket;  /* of the request that was last served, or turned down for now */
	uint32_t is_redirected;
	uint32_t other_tracers; /* kept that request from restoring the entries */

	/* Of the last pass over the objects. */
	uint32_t changed_entries;
	uint32_t unfinished_objects; /* that were still being loaded */
	uint32_t misses_later_objects;
	uint32_t missed_objects; /* whose entries could not be changed */
	char missed_names[INJECTION_MISSED_NAMES][64];
};
