/*
 * System calls, made directly: the C library's wrappers set errno, and are places where a thread
 * can be cancelled. user/inject/seccomp.c must list each call that is made.
 */
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define PAGE UINT64_C(4096)

static inline long system_call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
			       uint64_t e, uint64_t f)
{
	register uint64_t r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* Unlike nanosleep, this leaves alone what the kernel keeps for restarting an interrupted call. */
static inline void sleep_for(long ns)
{
	struct timespec length = { 0, ns };
	uint32_t never_woken = 0;

	system_call(SYS_futex, (uintptr_t)&never_woken, FUTEX_WAIT_PRIVATE, 0, (uintptr_t)&length,
		    0, 0);
}
