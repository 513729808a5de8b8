/* Sets the library up, where the dynamic linker has put it in front of the allocator. */
#include <unistd.h>

#include "gctrace/otel_memory.h"
#include "gctrace/sampler_library.h"
#include "preload/linked/symbols.h"
#include "preload/malloc.h"
#include "preload/sampler.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): others chose these names. */
EXPORTED const char *__asan_default_options(void);
/* What pthread_atfork() calls. Weak, so that a descendant that uses musl still starts. */
__attribute__((weak)) int __register_atfork(void (*prepare)(void), void (*parent)(void),
					    void (*child)(void), void *object);
/* NOLINTEND(bugprone-reserved-identifier) */

uintptr_t gctrace_wraps;
__thread __attribute__((tls_model("initial-exec"))) struct sampler_thread own_thread;

static void first_free(void *block)
{
	resolve_next();
	next.free(block);
}

/* Only free needs a stand-in: a thread's first request takes the slow path, which fills these. */
struct allocator next = { .free = first_free };

static void read_environment(void)
{
	const char *text = secure_getenv(SAMPLER_INTERVAL_VARIABLE);
	uint64_t interval = 0;

	for (; text && *text >= '0' && *text <= '9'; text++) {
		interval = interval * 10 + (uint64_t)(*text - '0');
		if (interval > OTEL_MEMORY_MAX_MEAN)
			interval = OTEL_MEMORY_MAX_MEAN;
	}
	if (text && !*text)
		sampler__set_interval(interval);
}

#define FIND(name)                                                                                 \
	__atomic_store_n(&next.name, find_next_definition(#name).function, __ATOMIC_RELEASE);

/* Other libraries' constructors may allocate before ours has run. Racing threads agree. */
void resolve_next(void)
{
	if (__atomic_load_n(&next.malloc, __ATOMIC_ACQUIRE))
		return;
	EACH_NEXT(FIND)
	read_environment();
}

static void after_fork(void)
{
	sampler__reseed((uint64_t)getpid());
}

static __attribute__((constructor)) void start(void)
{
	resolve_next();
	/* The first request may have come before the C library had the environment. */
	read_environment();
	if (__register_atfork)
		__register_atfork(NULL, NULL, after_fork, NULL);
	gctrace_wraps = find_next_definition("malloc").is_preempted ? SAMPLER_BYPASSED
								    : (uintptr_t)next.malloc;
}

/* Or a descendant that is built with AddressSanitizer would refuse to start behind this library. */
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
