/*
 * The reader of Boehm's collector. A thread takes its smallest objects in batches, each the free
 * slots of one block, and the request that finds its list empty stands for the next batch. Other
 * requests take the collector's lock, and each is seen by itself.
 */
#include "gctrace/runtime/boehm.h"
#include "reader.h"

#define BOEHM_MAX_BATCH (BOEHM_BLOCK_SIZE / BOEHM_GRANULE)
#define BOEHM_LINKS_CHECKED 12

struct boehm_kept {
	__u64 list;
	__u64 size;
	__u64 kind;
	__u64 burst;
	__u64 total;
};

/* 0 for none, and until the dynamic linker has filled in the GOT. */
static __always_inline __u64 boehm_address(const struct boehm_global *global)
{
	__u64 base = global->slot ? read_word(global->slot) : 0;

	return global->slot && !base ? 0 : base + global->offset;
}

static __always_inline __u64 boehm_total(const struct boehm_state *state)
{
	__u64 total = 0;

	for (int i = 0; i < BOEHM_TOTAL_PARTS; i++)
		total += read_word(boehm_address(&state->total[i]));
	return total;
}

/* As the collector counts it. Global, as is the next, so that it is verified once. */
__noinline int boehm_request(struct reading *reading, const struct boehm_state *state,
			     __u64 is_small)
{
	__u64 size, map, granules = 0;

	if (!reading || !state)
		return 0;
	size = reading->operands[0];
	map = boehm_address(&state->size_map);
	if (is_small && map)
		granules = read_word(map + size * sizeof(__u64));
	/* The map is filled in as sizes are first asked for. */
	if (granules * BOEHM_GRANULE >= size && granules &&
	    granules <= BOEHM_MAX_SMALL_SIZE / BOEHM_GRANULE)
		size = granules * BOEHM_GRANULE;
	else if (!(size >> 63))
		size = (size + (read_word(boehm_address(&state->extra_bytes)) & 1) + BOEHM_GRANULE -
			1) &
		       -BOEHM_GRANULE;
	reading->found.flags = 0;
	reading->found.size = reading->found.weight = size;
	DETAILS(boehm, reading)->kind = (__u32)reading->operands[1];
	return 0;
}

/*
 * How many objects a batch has. To follow a fresh block's list would cost more than the trap, so
 * one is known by its first links and by the growth of the collector's total. That growth alone
 * would not do: other threads add to it, and a sweep's part may be added late.
 */
__noinline int boehm_count_batch(__u64 first, __u64 size, __u64 growth)
{
	__u64 at = first, capacity;
	int count;

	if (!first || !size)
		return 0;
	capacity = BOEHM_BLOCK_SIZE / size;
	for (count = 0; at && count < BOEHM_LINKS_CHECKED; count++)
		at = read_word(at);
	if (at && growth == capacity * size && first % BOEHM_BLOCK_SIZE == growth - size &&
	    first - at == BOEHM_LINKS_CHECKED * size)
		return (int)capacity;
	for (; at && count < BOEHM_MAX_BATCH; count++)
		at = read_word(at);
	return count;
}

static __always_inline void boehm_batch_done(struct reading *reading,
					     const struct boehm_state *state)
{
	struct boehm_kept *kept = KEPT(boehm, reading);
	__u64 list = kept->list, size = kept->size;
	struct found_values *found = &reading->found;

	kept->list = 0;
	/* A call may pass several of these probes, or have begun before they were set. */
	if (!list || kept->burst != reading->in_burst || size >= BOEHM_MAX_SMALL_SIZE)
		return;
	found->size = size;
	found->weight =
		(__u32)boehm_count_batch(read_word(list), size, boehm_total(state) - kept->total) *
		size;
	DETAILS(boehm, reading)->kind = kept->kind;
	found->flags = found->weight ? 0 : FOUND_NOTHING;
}

static __always_inline bool boehm_is_counted(const struct reading *reading,
					     const struct boehm_state *state)
{
	__u64 caller = read_word(reading->frame);
	__u32 kind = (__u32)reading->operands[1];

	for (int i = 0; i < BOEHM_INNER_CALLERS; i++) {
		if (caller > state->inner_callers[i].start && caller <= state->inner_callers[i].end)
			return true;
	}
	return kind == BOEHM_KIND_UNCOLLECTABLE || kind == BOEHM_KIND_ATOMIC_UNCOLLECTABLE;
}

/* User space reads the total too, but comes too late for a program's last bytes. */
static __always_inline void boehm_end(struct reading *reading, struct boehm_state *state)
{
	struct found_values *found = &reading->found;
	__u64 total = boehm_total(state);

	found->flags = FOUND_KIND;
	found->kind = (__u32)read_word(boehm_address(&state->is_incremental)) ? BOEHM_INCREMENTAL
									      : BOEHM_FULL;
	if (total > state->reported) {
		found->flags |= FOUND_ALLOCATED;
		found->allocated = total - state->reported;
		state->reported = total;
	}
}

__noinline int boehm_read(struct reading *reading, struct boehm_state *state)
{
	bool is_small;

	if (!reading || !state || reading->probe_id == PROBE_ID_STACKS)
		return 0;
	reading->found.flags = FOUND_NOTHING;
	is_small = reading->operands[0] < BOEHM_MAX_SMALL_SIZE;
	switch (reading->probe_id) {
	case BOEHM_END:
		boehm_end(reading, state);
		return 0;
	case BOEHM_BATCH:
		KEPT(boehm, reading)->size = reading->operands[0];
		KEPT(boehm, reading)->kind = (__u32)reading->operands[1];
		KEPT(boehm, reading)->list = reading->operands[2];
		KEPT(boehm, reading)->burst = reading->in_burst;
		KEPT(boehm, reading)->total = boehm_total(state);
		return 0;
	case BOEHM_BATCH_DONE:
		boehm_batch_done(reading, state);
		return 0;
	case BOEHM_UNCOLLECTABLE:
		/* Such an object needs no byte past its end. */
		if (is_small && reading->operands[0])
			reading->operands[0] -= read_word(boehm_address(&state->extra_bytes)) & 1;
		return is_small ? boehm_request(reading, state, true) : 0;
	case BOEHM_SMALL:
		return is_small ? boehm_request(reading, state, true) : 0;
	case BOEHM_GENERIC:
		if (is_small && boehm_is_counted(reading, state))
			return 0;
		return boehm_request(reading, state, is_small);
	default:
		return is_small ? 0 : boehm_request(reading, state, false);
	}
}

#define READER boehm
#include "handler.h"
