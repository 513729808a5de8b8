/*
 * Whether the live bytes of one stack keep rising. Its history is kept in up to 32 epochs. Those
 * are counted in samples of the whole heap, so that an idle stretch neither hides a leak nor ends
 * one, and they are joined in pairs as the trace goes on.
 */
#pragma once

#include "profile/profile.h"

#define MAX_EPOCHS 32

struct live_clock {
	uint64_t samples; /* so far, of the whole heap */
	uint64_t epoch_samples;
	uint64_t first_ns;
};

struct live_trend {
	struct weight now;
	uint32_t born[MAX_EPOCHS]; /* its live samples, by when they were allocated */
	float highs[MAX_EPOCHS];
	uint64_t longest_life; /* of a block that was freed, in samples; 0 if none was */
	uint64_t first_ns;
	double record;
	uint64_t rose_ns;	  /* when it last set a record */
	uint64_t longest_rest_ns; /* between two records */
};

enum trend {
	TREND_STEADY,
	TREND_UNSURE, /* it rose, but too briefly, too little or ever more slowly */
	TREND_RISING,
};

/* That of the latest sample. */
unsigned int live_clock__epoch(const struct live_clock *clock);

/* Once `now` has changed for a block with that place among the samples. */
void live_trend__add(struct live_trend *trend, const struct live_clock *clock, uint64_t time_ns);
void live_trend__remove(struct live_trend *trend, const struct live_clock *clock, uint64_t serial);
/* Before a sample opens that epoch; with `join`, the earlier ones are first joined in pairs. */
void live_trend__start_epoch(struct live_trend *trend, unsigned int epoch, bool join);

/* If it is rising, `share` is the part of its live bytes that is growth. */
enum trend live_trend__judge(const struct live_trend *trend, const struct live_clock *clock,
			     uint64_t now_ns, double *share);
