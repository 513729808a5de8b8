/*
 * V8's reader. Each space hands out a linear area, which generated code and C++ alike fill by
 * moving a pointer. The object that no longer fits stands for all that the area was filled with.
 */
#include "runtime/v8_frames.h"

#define V8_PAGE_SIZE (256U << 10)
#define V8_SPACE_HEAP 8 /* BaseSpace::heap_, in src/heap/base-space.h up to 11.3 */

/* src/common/globals.h */
#define V8_MARK_COMPACTOR 1 /* GarbageCollector; the others are for the young generation */
#define V8_LAST_COLLECTOR 2
#define V8_ORIGIN_GC 2 /* AllocationOrigin */

/* LinearAllocationArea, in src/heap/linear-allocation-area.h */
struct v8_area {
	__u64 start, top, limit;
};

/* An area as a thread last saw it. */
struct v8_account {
	__u64 area;
	__u32 start; /* the low halves */
	__u32 top;
	__s64 balance; /* the bytes that no hit has stood for yet */
};

struct v8_kept {
	struct v8_account young, old;
	__u64 kind;
};

/* Returns how many bytes the area holds, or -1 if it is none. */
__noinline int v8_update_account(struct v8_account *account)
{
	struct v8_area area;
	__u32 from;

	if (!account || bpf_probe_read_user(&area, sizeof(area), (const void *)account->area) ||
	    area.start > area.top || area.top > area.limit ||
	    area.limit - area.start > V8_PAGE_SIZE)
		return -1;
	from = account->start == (__u32)area.start ? account->top : (__u32)area.start;
	/* The last object may have been taken back. */
	account->balance += (__s32)((__u32)area.top - from);
	account->start = area.start;
	account->top = area.top;
	return (int)(area.top - area.start);
}

/* Survivors are copied through the same allocators. */
static __always_inline bool v8_is_for_collector(const struct reading *reading,
						const struct v8_state *state)
{
	if ((__u8)reading->operands[2] == V8_ORIGIN_GC)
		return true;
	return state->gc_state_offset &&
	       (__u32)read_word(read_word(reading->operands[0] + V8_SPACE_HEAP) +
				state->gc_state_offset);
}

static __always_inline void v8_refill(struct reading *reading, const struct v8_state *state)
{
	struct v8_kept *thread = KEPT(v8, reading);
	bool is_young = reading->probe_id == V8_YOUNG;
	struct v8_account *account = is_young ? &thread->young : &thread->old;
	struct found_values *found = &reading->found;
	__u64 area = reading->operands[0];
	__s64 size = (__u32)reading->operands[1];
	int filled;

	found->flags |= FOUND_NOTHING;
	if (v8_is_for_collector(reading, state))
		return;
	if (state->allocator_offset)
		area = read_word(area + state->allocator_offset);
	area = read_word(area + state->area_offset);
	/* A young generation made of pages goes on to the old one's allocator. */
	if (!is_young && area == thread->young.area)
		return;
	/* Code and bytecode have spaces of their own. Between bursts, hits go unseen. */
	if (reading->in_burst || (area != account->area && account->balance > 0))
		account->balance = 0;
	account->area = area;
	filled = v8_update_account(account);
	if (filled < 0 || size > V8_PAGE_SIZE) {
		found->flags |= FOUND_NONSENSE;
		return;
	}
	/*
	 * The first object after a collection is not picked for its size. Old ones are too few to
	 * wait for another.
	 */
	if (is_young && !filled)
		return;
	/* This object will be in the next area, and is paid for now. */
	if (reading->in_burst)
		size = 0;
	if (account->balance + size <= 0)
		return;
	found->size = (__u32)reading->operands[1];
	found->weight = account->balance + size;
	found->flags &= ~FOUND_NOTHING;
	account->balance = -size;
}

static __always_inline __u32 v8_kind_of(const struct v8_state *state, __u8 collector)
{
	if (!state->is_known || collector > V8_LAST_COLLECTOR)
		return V8_COLLECTION;
	return collector == V8_MARK_COMPACTOR ? V8_MAJOR : V8_MINOR;
}

__noinline int v8_read(struct reading *reading, struct v8_state *state)
{
	struct v8_kept *thread;
	struct found_values *found;

	if (!reading || !state)
		return 0;
	thread = KEPT(v8, reading);
	found = &reading->found;
	switch (reading->probe_id) {
	case V8_YOUNG:
	case V8_OLD:
		v8_refill(reading, state);
		break;
	case V8_LARGE:
		found->size = found->weight = reading->operands[0];
		break;
	case V8_STOPPING:
		/* The collection gives up the areas, however little they hold. */
		v8_update_account(&thread->young);
		v8_update_account(&thread->old);
		thread->kind = V8_COLLECTION;
		break;
	case V8_COLLECTING:
		thread->kind = v8_kind_of(state, reading->operands[0]);
		break;
	case V8_RESUMING:
		found->kind = thread->kind;
		found->flags |= FOUND_KIND;
		break;
	case V8_RESUMING_FROM:
		found->kind = v8_kind_of(state, reading->operands[0]);
		found->flags |= FOUND_KIND;
		break;
	case PROBE_ID_STACKS:
		if (state->has_layout)
			v8_find_frames(reading, state);
		break;
	default:
		break;
	}
	return 0;
}

#define READER v8
#include "handler.h"
