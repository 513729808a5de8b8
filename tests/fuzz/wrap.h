/*
 * WRAP(f), on a line of its own, sends other files' calls of f() to wrap_f(), which may call
 * real_f(). fuzz.mk finds those lines and tells the linker.
 */
#pragma once

#define WRAP(name)                                                                                 \
	__typeof__(name) wrap_##name __asm__("__wrap_" #name), real_##name __asm__("__real_" #name)
