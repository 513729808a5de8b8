/* Where the collector would call a program's GC_on_collection_event, whether or not it has one. */
#pragma once

#include "arch/x86_64/decoder.h"

/* Of GC_EventType, from 7.6 on. */
enum boehm_event {
	EVENT_MARK_START = 1,
	EVENT_MARK_END = 2,
	EVENT_PRE_STOP_WORLD = 6,
	EVENT_POST_STOP_WORLD = 7,
	EVENT_POST_START_WORLD = 9,
};

struct event_point {
	uint64_t address;
	int event;
};

typedef VEC(struct event_point) event_points;

/* The caller frees it. */
event_points boehm_find_events(struct elf_file *file);
