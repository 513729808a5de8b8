/*
 * What a borrowed thread runs. Its signals are blocked and its registers saved, and it goes on to
 * the end whether or not gctrace is still there.
 */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "gctrace/otel_memory.h"
#include "gctrace/sampler_library.h"
#include "preload/injected/hooks.h"
#include "preload/injected/system.h"
#include "preload/malloc.h"
#include "preload/sampler.h"

#define RETRY_NS 200000
#define RETRIES_FOR_FORKS 20
#define RETRIES_FOR_LOCK 20
#define RETRIES_IN_FORK 2000
#define SYSCALL_SIZE 2

/* As the kernel has it. */
struct signal_action {
	uintptr_t handler;
	uint64_t flags;
	uintptr_t restorer;
	uint64_t mask;
};

void gctrace_enter(const struct injection_request *request);

EXPORTED struct injection_state gctrace_injection;
uintptr_t gctrace_wraps;
_Alignas(PAGE) struct thread_slot thread_slots[1 << THREAD_SLOT_BITS];

static int *(*errno_location)(void);
static bool is_busy;
static int forks_under_way;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): what `errno` calls. */
int *__errno_location(void)
{
	return errno_location();
}

/* A child that was forked while we held the linker's lock would have it locked for ever. */
static void before_fork(void)
{
	__atomic_add_fetch(&forks_under_way, 1, __ATOMIC_SEQ_CST);
	for (int retries = 0;
	     retries < RETRIES_IN_FORK && __atomic_load_n(&is_busy, __ATOMIC_SEQ_CST); retries++) {
		__atomic_sub_fetch(&forks_under_way, 1, __ATOMIC_SEQ_CST);
		sleep_for(RETRY_NS);
		__atomic_add_fetch(&forks_under_way, 1, __ATOMIC_SEQ_CST);
	}
}

static void in_parent(void)
{
	__atomic_sub_fetch(&forks_under_way, 1, __ATOMIC_SEQ_CST);
}

static void in_child(void)
{
	forks_under_way = 0;
	is_busy = false;
	sampler__reseed((uint64_t)system_call(SYS_getpid, 0, 0, 0, 0, 0, 0));
}

static bool forks_have_ended(void)
{
	for (int retries = 0; retries < RETRIES_FOR_FORKS; retries++) {
		if (!__atomic_load_n(&forks_under_way, __ATOMIC_SEQ_CST))
			return true;
		sleep_for(RETRY_NS);
	}
	return false;
}

static void set_up(const struct injection_request *request)
{
	int (*register_atfork)(void (*)(void), void (*)(void), void (*)(void), void *) =
		(void *)request->register_atfork;

	if (!register_atfork(before_fork, in_parent, in_child, NULL))
		gctrace_injection.version = INJECTION_VERSION;
}

static void zero_pages(void *start, size_t size)
{
	system_call(SYS_mmap, (uintptr_t)start, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, (uint64_t)-1, 0);
}

static void switch_over(const struct injection_request *request)
{
	/* Whoever else is tracing must not lose samples. */
	bool is_traced = otel_memory_is_traced();

	gctrace_injection.other_tracers = is_traced && request->command == INJECTION_RESTORE;
	if (gctrace_injection.other_tracers)
		return;
	if (!is_traced) {
		sampler__set_interval(request->interval);
		block_set__clear(zero_pages);
		zero_pages(thread_slots, sizeof(thread_slots));
	}
	switch_entries(request, &gctrace_injection);
	gctrace_wraps = gctrace_injection.is_redirected ? (uintptr_t)next.malloc : SAMPLER_BYPASSED;
}

/*
 * The lock's holder may be waiting for a lock of the program's that this thread holds, so it is
 * only tried. It is recursive, and dl_iterate_phdr() takes it again.
 */
static void switch_over_if_unlocked(const struct injection_request *request)
{
	int (*try_lock)(uint64_t mutex) = (void *)request->try_lock;
	int (*unlock)(uint64_t mutex) = (void *)request->unlock;

	for (int retries = 0; try_lock && try_lock(request->objects_lock); retries++) {
		if (retries == RETRIES_FOR_LOCK)
			return;
		sleep_for(RETRY_NS);
	}
	switch_over(request);
	if (try_lock)
		unlock(request->objects_lock);
}

/* Whether a signal that has come meanwhile would have ended the thread's sleep. */
static bool call_is_interrupted(const struct injection_request *request)
{
	uint64_t pending = 0;

	if (request->restart == CALL_GOES_ON)
		return false;
	system_call(SYS_rt_sigpending, (uintptr_t)&pending, sizeof(pending), 0, 0, 0, 0);
	for (pending &= ~request->signal_mask; pending; pending &= pending - 1) {
		struct signal_action action = { 0 };

		system_call(SYS_rt_sigaction, (uint64_t)__builtin_ctzll(pending) + 1, 0,
			    (uintptr_t)&action, sizeof(pending), 0, 0);
		if (action.handler > (uintptr_t)SIG_IGN &&
		    (request->restart == CALL_FAILS || !(action.flags & SA_RESTART)))
			return true;
	}
	return false;
}

void gctrace_enter(const struct injection_request *request)
{
	struct resume_registers *resume = (void *)request->resume;
	int own_errno;

	errno_location = (void *)request->errno_location;
	own_errno = errno;
	gctrace_injection.other_tracers = false;
	if (request->command == INJECTION_SET_UP) {
		gctrace_wraps = SAMPLER_BYPASSED;
		set_up(request);
	} else if (!__atomic_exchange_n(&is_busy, true, __ATOMIC_SEQ_CST)) {
		if (forks_have_ended())
			switch_over_if_unlocked(request);
		__atomic_store_n(&is_busy, false, __ATOMIC_SEQ_CST);
	}
	errno = own_errno;
	__atomic_store_n(&gctrace_injection.ticket, request->ticket, __ATOMIC_SEQ_CST);
	if (call_is_interrupted(request)) {
		resume->rax = (uint64_t)-EINTR;
		resume->rip += SYSCALL_SIZE;
	}
}
