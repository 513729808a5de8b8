/*
 * Julia's reader. Small objects come from pools, one for each size and thread, which move from page
 * to page: through the gaps that the last sweep left, and then through fresh pages. The object at
 * which a pool turns to another page stands for all the free slots of that page.
 */
#include "gctrace/runtime/julia.h"
#include "reader.h"

#define JULIA_HEADER 8
#define JULIA_BIG_HEADER 64 /* bigval_t, in src/gc-stock.h of 1.12 */
#define JULIA_BIG_ALIGNMENT 64
#define JULIA_MIN_MALLOC 24 /* Julia counts what malloc_usable_size() says */

/* In jl_task_t, src/julia_threads.h of 1.12 */
#define JULIA_TASK_GCSTACK 152
#define JULIA_TASK_PTLS 168
#define JULIA_TASK_STKBUF 200
#define JULIA_TASK_BUFSZ 208

struct julia_kept {
	__u64 pauses;
	__u64 full_sweeps;
};

static __always_inline void julia_weigh_page(struct found_values *found, __u64 slots, __u64 size)
{
	found->size = size;
	found->weight = slots * size;
	if (!size || size % JULIA_HEADER || size > JULIA_MAX_POOLED + JULIA_HEADER ||
	    found->weight > JULIA_PAGE_SIZE)
		found->flags |= FOUND_NONSENSE | FOUND_NOTHING;
	else if (!slots)
		found->flags |= FOUND_NOTHING;
}

static __always_inline void julia_fresh_page(struct found_values *found, __u64 address)
{
	struct julia_pool pool;
	__u64 size = load_user(&pool, address) ? pool.osize : 0;

	julia_weigh_page(found, size ? (JULIA_PAGE_SIZE - JULIA_HEADER) / size : 0, size);
}

/* The page that is left behind has been marked as full already, so it cannot give the weight. */
static __always_inline void julia_next_page(struct found_values *found,
					    const struct julia_state *state, __u64 metadata)
{
	struct julia_page page;
	struct julia_pool pool;
	__u64 thread, start;

	if (!load_user(&page, metadata))
		goto nonsense;
	thread = read_word(read_word(state->all_tls_states) + page.thread_n * sizeof(__u64));
	if (!load_user(&pool, thread + JULIA_THREAD_POOLS + page.pool_n * sizeof(pool)) ||
	    pool.osize != page.osize)
		goto nonsense;
	start = pool.freelist & ~(__u64)(JULIA_PAGE_SIZE - 1);
	if (start && (!load_user(&page, read_word(start)) || page.data != start))
		goto nonsense;
	julia_weigh_page(found, start ? page.nfree : 0, pool.osize);
	return;
nonsense:
	found->flags |= FOUND_NONSENSE | FOUND_NOTHING;
}

static __always_inline void julia_weigh_block(struct found_values *found, __u64 size,
					      __u64 alignment)
{
	found->size = found->weight = (size + alignment - 1) & -alignment;
}

/* A task has a stack of its own, whose top the kernel does not know. */
static __always_inline void julia_find_stack(struct reading *reading,
					     const struct julia_state *state)
{
	__u64 gcstack = read_word(reading->thread_pointer + read_word(state->tls_offset));
	__u64 task = gcstack - JULIA_TASK_GCSTACK;
	__u64 bottom = read_word(task + JULIA_TASK_STKBUF);
	__u64 size = read_word(task + JULIA_TASK_BUFSZ);
	__u64 sp = reading->registers[REG_SP];

	if (sp - bottom >= size ||
	    task == read_word(read_word(task + JULIA_TASK_PTLS) + JULIA_THREAD_ROOT_TASK))
		return;
	reading->found.stacks[0] = (struct memory_range){ sp, bottom + size - 1 };
	reading->found.flags |= FOUND_WHOLE_STACK;
}

static __always_inline void julia_pause(struct reading *reading, const struct julia_state *state)
{
	struct found_values *found = &reading->found;
	__u32 pauses, full_sweeps;
	struct julia_gc_num now;

	if (!load_user(&now, state->gc_num)) {
		found->flags |= FOUND_NONSENSE;
		return;
	}
	pauses = now.pause - KEPT(julia, reading)->pauses;
	full_sweeps = now.full_sweep - KEPT(julia, reading)->full_sweeps;
	KEPT(julia, reading)->pauses = now.pause;
	KEPT(julia, reading)->full_sweeps = now.full_sweep;
	/* More than one if the probes were set during this pause, which is then not reported. */
	if (reading->probe_id == JULIA_STOPPING || pauses > 1)
		return;
	/* The collector was disabled while the threads were stopping. */
	if (!pauses) {
		found->flags |= FOUND_NOTHING;
		return;
	}
	found->kind = full_sweeps ? JULIA_FULL : JULIA_INCREMENTAL;
	found->stop_ns = now.time_to_safepoint;
	found->live = read_word(state->live_bytes);
	found->flags |= FOUND_KIND | FOUND_STOP | ((__s64)found->live > 0 ? FOUND_LIVE : 0);
}

__noinline int julia_read(struct reading *reading, struct julia_state *state)
{
	struct found_values *found;
	__u64 first, second, caller;

	if (!reading || !state || !state->gc_num)
		return 0;
	found = &reading->found;
	first = reading->operands[0];
	second = reading->operands[1];
	switch (reading->probe_id) {
	case JULIA_FRESH_PAGE:
		julia_fresh_page(found, first);
		DETAILS(julia, reading)->type = second;
		break;
	case JULIA_NEXT_PAGE:
		julia_next_page(found, state, first);
		DETAILS(julia, reading)->type = second;
		break;
	case JULIA_BIG_OBJECT:
		julia_weigh_block(found, first + JULIA_BIG_HEADER, JULIA_BIG_ALIGNMENT);
		DETAILS(julia, reading)->type = second;
		break;
	case JULIA_BUFFER:
		julia_weigh_block(found, first, JULIA_BIG_ALIGNMENT);
		caller = read_word(reading->frame);
		if (caller > state->memory_allocator.start && caller <= state->memory_allocator.end)
			DETAILS(julia, reading)->type = second;
		break;
	case JULIA_MALLOC:
		first *= second ?: 1;
		julia_weigh_block(found, first < JULIA_MIN_MALLOC ? JULIA_MIN_MALLOC : first, 8);
		break;
	case JULIA_REALLOC:
		julia_weigh_block(found, first - second, 1);
		found->flags |= first > second ? 0 : FOUND_NOTHING;
		break;
	case PROBE_ID_STACKS:
		julia_find_stack(reading, state);
		break;
	default:
		julia_pause(reading, state);
	}
	return 0;
}

#define READER julia
#include "handler.h"
