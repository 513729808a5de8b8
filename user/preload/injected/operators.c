/*
 * An allocator's own C++ operators. Those of a C++ library call malloc() and free() through its
 * GOT, and need no hook.
 *
 * No unwinder knows of this library, so no exception may pass through it: a sample is allocated by
 * the form that does not throw, and any other is only ever reached by a tail call.
 */
#include "preload/injected/hooks.h"
#include "preload/operator_forms.h"
#include "preload/sampler.h"

static void *(*nothrow_new)(size_t size, const void *tag);
static void *(*nothrow_aligned_new)(size_t size, size_t alignment, const void *tag);

static __attribute__((noinline)) void *new_sample(size_t size, size_t alignment)
{
	void *block = alignment ? nothrow_aligned_new(size, alignment, "") : nothrow_new(size, "");

	sampler__on_block(block, size);
	return block;
}

#define DEFINE_NEW(symbol, parameters, arguments, alignment)                                       \
	static void *(*real##symbol)parameters;                                                    \
	void *symbol parameters;                                                                   \
	void *symbol parameters                                                                    \
	{                                                                                          \
		void *block = sampler__skips(size) ? NULL : new_sample(size, alignment);           \
                                                                                                   \
		return block ?: real##symbol arguments;                                            \
	}

#define DEFINE_DELETE(symbol, parameters, arguments)                                               \
	static void(*real##symbol) parameters;                                                     \
	void symbol parameters;                                                                    \
	void symbol parameters                                                                     \
	{                                                                                          \
		if (block_set__may_hold(block))                                                    \
			sampler__on_free(block);                                                   \
		real##symbol arguments;                                                            \
	}

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)

#define HOOK(symbol, ...) real##symbol = add_hook(provider, #symbol, symbol);

static void *function_of(const struct provider *provider, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(provider->dynamic, provider->bias, name);

	return symbol ? (void *)(provider->bias + symbol->st_value) : NULL;
}

void add_operator_hooks(const struct provider *provider)
{
	nothrow_new = function_of(provider, "_ZnwmRKSt9nothrow_t");
	nothrow_aligned_new = function_of(provider, "_ZnwmSt11align_val_tRKSt9nothrow_t");
	EACH_DELETE(HOOK)
	if (nothrow_new &&
	    (nothrow_aligned_new || !function_of(provider, "_ZnwmSt11align_val_t"))) {
		EACH_NEW(HOOK)
	}
}
