/*
 * C++'s operators. Those of a C++ library end in malloc() and free(), and calls are passed on to
 * them. An allocator's own would go round the wrappers, so their work is done here with malloc()
 * and free(). A request that fails always goes to the real operator, which knows how to call the
 * new-handler and to throw.
 */
#include <stdlib.h>

#include "preload/linked/symbols.h"
#include "preload/operator_forms.h"

#define AS_ENUMERATOR(symbol, ...) FORM##symbol,
#define AS_NAME(symbol, ...) #symbol,

enum form {
	EACH_NEW(AS_ENUMERATOR) EACH_DELETE(AS_ENUMERATOR) FORM_COUNT
};

static const char *const names[] = { EACH_NEW(AS_NAME) EACH_DELETE(AS_NAME) };
static void *real[FORM_COUNT];
static enum {
	UNDECIDED,
	PASS_ON,
	USE_MALLOC
} route;

static __attribute__((noinline)) void decide(void)
{
	const void *allocator = find_next_definition("malloc").object;
	bool is_replaced = false, is_allocators_own = false;

	for (int form = 0; form < FORM_COUNT; form++) {
		struct definition found = find_next_definition(names[form]);

		__atomic_store_n(&real[form], found.function, __ATOMIC_RELAXED);
		is_replaced |= found.is_preempted;
		if (form == FORM_Znwm)
			is_allocators_own = !found.function || found.object == allocator;
	}
	/* If the program has replaced some forms, the others must still reach those. */
	__atomic_store_n(&route, is_allocators_own && !is_replaced ? USE_MALLOC : PASS_ON,
			 __ATOMIC_RELEASE);
}

/* In a program that has no operators, ours would go before those that a plugin brings along. */
static __attribute__((constructor)) void start(void)
{
	decide();
	if (!real[FORM_Znwm])
		withdraw_definitions(names, FORM_COUNT);
}

static inline bool uses_malloc(void)
{
	if (__builtin_expect(__atomic_load_n(&route, __ATOMIC_ACQUIRE) == UNDECIDED, 0))
		decide();
	return route == USE_MALLOC;
}

/* One that was loaded later is not remembered, since it may be unloaded. */
static inline void *real_operator(enum form form)
{
	void *function = real[form] ?: find_next_definition(names[form]).function;

	if (!function)
		abort();
	return function;
}

static inline void *allocate(size_t size, size_t alignment)
{
	void *block;

	if (alignment <= sizeof(void *))
		return malloc(size);
	return posix_memalign(&block, alignment, size) ? NULL : block;
}

#define DEFINE_NEW(symbol, parameters, arguments, alignment)                                       \
	EXPORTED void *symbol parameters;                                                          \
	void *symbol parameters                                                                    \
	{                                                                                          \
		void *block = uses_malloc() ? allocate(size, alignment) : NULL;                    \
                                                                                                   \
		return block ?: ((__typeof__(&symbol))real_operator(FORM##symbol))arguments;       \
	}

#define DEFINE_DELETE(symbol, parameters, arguments)                                               \
	EXPORTED void symbol parameters;                                                           \
	void symbol parameters                                                                     \
	{                                                                                          \
		if (uses_malloc())                                                                 \
			free(block);                                                               \
		else                                                                               \
			((__typeof__(&symbol))real_operator(FORM##symbol)) arguments;              \
	}

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
