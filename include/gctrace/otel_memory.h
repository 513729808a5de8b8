/*
 * For authors of allocators and runtimes: the USDT probes otel_memory:alloc and otel_memory:free,
 * and the arithmetic for choosing samples. Copy this file; it needs GCC or Clang, C or C++, and
 * 64-bit Linux. A probe is one nop until a tracer attaches.
 *
 *	OTEL_MEMORY_DEFINE_SEMAPHORES;		// in one file of the program or library
 *
 *	if (size < thread->countdown) {		// on each request
 *		thread->countdown -= size;
 *	} else {
 *		thread->countdown = otel_memory_gap(MEAN, random_32_bits());
 *		if (block && otel_memory_is_traced()) {
 *			mark_as_sampled(block);
 *			otel_memory_alloc(block, size, otel_memory_weight(MEAN, size));
 *		}
 *	}
 *
 *	if (is_sampled(block))			// on each free, before it can be reused
 *		otel_memory_free(block);
 *
 * A thread's first countdown is a gap too. Tracers ignore the free of a block that they don't know.
 */
#ifndef OTEL_MEMORY_H
#define OTEL_MEMORY_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kernel counts a probe's tracers in its semaphore, which must be backed by the file. */
#define OTEL_MEMORY_SEMAPHORE(name)                                                                \
	__attribute__((section(".probes"), used, visibility("hidden"))) volatile uint16_t name = 0

#define OTEL_MEMORY_DEFINE_SEMAPHORES                                                              \
	OTEL_MEMORY_SEMAPHORE(otel_memory_alloc_semaphore);                                        \
	OTEL_MEMORY_SEMAPHORE(otel_memory_free_semaphore)

extern __attribute__((visibility("hidden"))) volatile uint16_t otel_memory_alloc_semaphore,
	otel_memory_free_semaphore;

/* A nop, and the SystemTap note (version 3) that says where it and its arguments are. */
#define OTEL_MEMORY_PROBE(provider, name, arguments, ...)                                          \
	__asm__ volatile(                                                                          \
		"990: nop\n"                                                                       \
		".pushsection .note.stapsdt, \"?\", \"note\"\n"                                    \
		".balign 4\n"                                                                      \
		".4byte 8, 992f - 991f, 3\n"                                                       \
		".asciz \"stapsdt\"\n"                                                             \
		"991: .8byte 990b, _.stapsdt.base, " #provider "_" #name "_semaphore\n"            \
		".asciz \"" #provider "\", \"" #name "\", \"" arguments "\"\n"                     \
		"992: .balign 4\n"                                                                 \
		".popsection\n"                                                                    \
		".ifndef _.stapsdt.base\n"                                                         \
		".pushsection .stapsdt.base, \"aG\", \"progbits\", .stapsdt.base, comdat\n"        \
		".weak _.stapsdt.base\n"                                                           \
		".hidden _.stapsdt.base\n"                                                         \
		"_.stapsdt.base: .space 1\n"                                                       \
		".popsection\n"                                                                    \
		".endif\n"                                                                         \
		:                                                                                  \
		: __VA_ARGS__                                                                      \
		: "memory")

static inline int otel_memory_is_traced(void)
{
	return otel_memory_alloc_semaphore != 0;
}

/* `weighted_bytes` is how much allocation this sample stands for, itself included. */
#define otel_memory_alloc(block, size, weighted_bytes)                                             \
	OTEL_MEMORY_PROBE(otel_memory, alloc, "8@%0 8@%1 8@%2", "r"((const void *)(block)),        \
			  "r"((uint64_t)(size)), "r"((uint64_t)(weighted_bytes)))

#define otel_memory_free(block)                                                                    \
	OTEL_MEMORY_PROBE(otel_memory, free, "8@%0", "r"((const void *)(block)))

/* The rest is in fixed point, so it needs no libm and leaves the floating-point state alone. */
#define OTEL_MEMORY_BITS 26
#define OTEL_MEMORY_MAX_MEAN (UINT64_C(1) << 32)

/* The bytes up to and including the next sampled one: exponential, so no loop can alias with it. */
static inline uint64_t otel_memory_gap(uint64_t mean, uint32_t random_bits)
{
	const uint64_t ln2 = 46516320;
	int zeros = __builtin_clz(random_bits | 1);
	uint64_t mantissa = (uint64_t)(random_bits | 1) << zeros; /* 1 to 2, with 31 bits */
	uint64_t minus_log2 = (uint64_t)(zeros + 1) << OTEL_MEMORY_BITS;

	/* Each squaring brings out one more bit of the logarithm. */
	for (int bit = OTEL_MEMORY_BITS - 1; bit >= 0; bit--) {
		uint64_t square = mantissa * mantissa;
		uint64_t carry = square >> 63;

		mantissa = square >> (31 + carry);
		minus_log2 -= carry << bit;
	}
	return ((minus_log2 * ln2 >> OTEL_MEMORY_BITS) * mean >> OTEL_MEMORY_BITS) + 1;
}

/* size / (1 - exp(-size / mean)), for the mean that the gap was drawn with. */
static inline uint64_t otel_memory_weight(uint64_t mean, uint64_t size)
{
	const uint64_t one = UINT64_C(1) << OTEL_MEMORY_BITS;
	uint64_t x, g, weight;
	int halvings = 0;

	if (size / 16 >= mean)
		return size;
	/*
	 * g(x) = (1 - exp(-x)) / x: by its series near 0, and then
	 * g(2x) = g(x) (1 - x g(x) / 2).
	 */
	x = (size << OTEL_MEMORY_BITS) / mean;
	while (x >> halvings > one / 64)
		halvings++;
	g = one - (x >> halvings) / 2 + (x >> halvings) * (x >> halvings) / one / 6;
	for (; halvings; halvings--)
		g = g * (one - (x >> halvings) * g / one / 2) / one;
	weight = ((mean << OTEL_MEMORY_BITS) + g / 2) / g;
	return weight > size ? weight : size;
}

#ifdef __cplusplus
}
#endif

#endif
