/* What the unit tests share: cmocka, and random numbers that are the same in every run. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

/* cmocka's own compares floats, which have too few digits for a count of bytes. */
#define assert_close(actual, expected, tolerance)                                                  \
	do {                                                                                       \
		double actual_ = (actual), expected_ = (expected);                                 \
		if (!(fabs(actual_ - expected_) <= fabs(expected_) * (tolerance)))                 \
			fail_msg("%s is %.17g, not %.17g", #actual, actual_, expected_);           \
	} while (0)

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	*seed = *seed * UINT64_C(6364136223846793005) + 1;
	return (uint64_t)(((unsigned __int128)*seed * bound) >> 64);
}

/* Every order of magnitude between the two is as likely. */
static inline double random_magnitude(uint64_t *seed, double low, double high)
{
	return low * pow(high / low, (double)random_below(seed, 1 << 30) / (1 << 30));
}
