/*
 * What an object that misses its thread's TLAB stands for. The reader runs this at each hit.
 *
 * Think of the thread's objects as one stream of bytes, with marks in it. The object that covers a
 * mark is a fair draw, and stands for the bytes since the mark before. Its own size must not change
 * that weight, or large objects would gain. The end of each TLAB is a mark. If much room is left
 * there, HotSpot keeps the TLAB and puts the object outside it, as it does all that follow and do
 * not fit. Those are seen because of their size, so they count only if they cover one of the marks
 * that go on from there, a TLAB's length apart.
 */
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#endif

#include "gctrace/runtime/jvm.h"

/* FastAllocateSizeLimit: compiled code leaves each such array to the runtime. */
#define JVM_ALWAYS_SLOW_SIZE (1 << 20)

struct jvm_request {
	__u64 size;
	__u64 allocated; /* by the thread, with this object */
	__u64 start;	 /* of the thread's TLAB now */
	__u64 used;
	__u64 room;
	bool has_refilled;
	bool in_burst;
	bool shares_eden; /* the threads have no TLABs, and use eden as one */
	bool has_filled_eden;
};

/* Of one thread, after its last hit. */
struct jvm_marks {
	__u64 allocated;
	__u64 start;
	__u64 room;
	__u64 stride;	 /* an object that is larger is always seen, and is no part of the stream */
	__u64 behind;	 /* the bytes since the last mark */
	__u64 ahead;	 /* and those to the next */
	__u64 owed;	 /* by marks that fell on objects which fitted, and so were not seen */
	__u64 owed_size; /* none of those was larger */
};

static inline void jvm_marks__pass_unseen(struct jvm_marks *marks, __u64 bytes)
{
	if (bytes <= marks->ahead) {
		marks->behind += bytes;
		marks->ahead -= bytes;
		return;
	}
	marks->owed += marks->behind + marks->ahead;
	marks->owed_size = marks->room;
	marks->behind = bytes - marks->ahead;
	marks->ahead = marks->stride > marks->behind ? marks->stride - marks->behind : 0;
}

static inline __u64 jvm_marks__pass_object(struct jvm_marks *marks, __u64 size)
{
	__u64 weight = 0;

	if (size > marks->ahead) {
		weight = marks->behind + marks->ahead;
		marks->behind = size - marks->ahead;
		marks->ahead = marks->stride - marks->behind;
	} else {
		marks->behind += size;
		marks->ahead -= size;
	}
	if (size <= marks->owed_size) {
		weight += marks->owed;
		marks->owed = 0;
	}
	return weight;
}

/* The end of eden is the only mark. Other hits are objects that the runtime itself makes. */
static inline __u64 jvm_marks__weigh_in_eden(struct jvm_marks *marks,
					     const struct jvm_request *request)
{
	__u64 weight = request->size;

	if (marks->allocated)
		marks->behind += request->allocated - marks->allocated - request->size;
	if (request->has_filled_eden && request->size < JVM_ALWAYS_SLOW_SIZE) {
		weight += marks->behind;
		marks->behind = 0;
	}
	marks->allocated = request->allocated;
	return weight;
}

/* 0 if the object stands for nothing. */
static inline __u64 jvm_marks__weigh(struct jvm_marks *marks, const struct jvm_request *request)
{
	__u64 between = request->allocated - marks->allocated - request->size;
	__u64 length = request->used + request->room, weight = request->size;
	bool has_missed_hits = between > marks->room;

	if (request->shares_eden)
		return jvm_marks__weigh_in_eden(marks, request);
	if (has_missed_hits) {
		marks->behind = marks->owed = 0;
		marks->ahead = marks->stride;
	}
	/* Only refills are missed, as they are in bursts, so this is the TLAB's first hit. */
	if (has_missed_hits && !request->has_refilled && request->start != marks->start) {
		marks->room = marks->stride = marks->ahead = length;
		between = request->used;
		has_missed_hits = false;
	}
	if (has_missed_hits) {
		if (request->in_burst && request->has_refilled)
			weight = length;
	} else if (request->has_refilled || !request->in_burst) {
		jvm_marks__pass_unseen(marks, between);
		/* One that would have fitted has found its TLAB taken by a collection: no draw. */
		if (request->size <= marks->stride && request->size > marks->room - between)
			weight = jvm_marks__pass_object(marks, request->size);
	}
	if (request->has_refilled) {
		/* A mark too soon after the last would depend on it, so a short TLAB has none. */
		marks->stride =
			request->room > marks->stride / 2 ? request->room : marks->stride / 2;
		marks->ahead = marks->stride;
	}
	marks->allocated = request->allocated;
	marks->start = request->start;
	marks->room = request->room;
	return weight;
}
