/* The largest sites of one heap. Two heaps are never ranked together: one may hold the other. */
#pragma once

#include "digest/metric.h"
#include "util/units.h"

#define SITE_NAMES 3

/* A site is known by its first few names above the allocator. */
struct site_names {
	uint32_t names[SITE_NAMES];
	uint32_t count;
};

struct rank {
	struct site_names site;
	double value;
	double share;
	struct figure figure; /* "84%", or "+1.8 MiB/min" */
	struct figure range;  /* empty unless it is wide enough to matter */
};

struct ranking {
	char *title;	    /* or NULL */
	enum metric metric; /* METRIC_DEFAULT in a ranking of types */
	VEC(struct rank) ranks;
	size_t others; /* how many sites are left out */
	struct rank rest;
};

/* The stack above its leaf function, and above whatever was inlined into that function. */
uint32_t stack__caller(const struct profile *profile, uint32_t stack);
/* The part of an allocating stack whose leaf is the code that asked. */
uint32_t stack__above_allocator(const struct profile *profile, uint32_t stack);
struct site_names stack__site_names(const struct profile *profile, uint32_t stack,
				    enum metric metric);

/* By a metric of bytes. With `is_asked`, sites that are too small to matter are listed too. */
struct ranking rank_sites(const struct profile *profile, const struct heap_profile *heap,
			  enum metric metric, size_t limit, bool is_asked);
/* For runtimes that name a block's type or size. */
struct ranking rank_types(const struct profile *profile, const struct heap_profile *heap,
			  size_t limit);
void ranking__clear(struct ranking *ranking);
