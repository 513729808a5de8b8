/*
 * Go's reader. Each P allocates from one span for each size class, and the request that finds its
 * span full stands for all that went into it. A collection takes the spans away half full; those
 * bytes go to the next request of that class, or sizes that are seldom used would never be seen.
 */
#include "gctrace/runtime/go.h"
#include "reader.h"

#define GO_MAX_LEFTOVERS 8192
/* Up to 1.21, the runtime reads its clock before the first probe, by no more than this. */
#define GO_MAX_LEAD_NS 1000000000
#define GO_TEXT(a, b, c, d) ((a) | (b) << 8 | (c) << 16 | (d) << 24)

/* A stop begins and ends on one thread. */
struct go_kept {
	__u64 kind;
	__u64 began_ns; /* by the first probe, until the runtime's own time is known */
	__u64 stopped_ns;
};

struct go_leftover_key {
	__u64 run;
	__u64 slot; /* in mcache.alloc */
};

struct go_usage {
	__u64 bytes;
	__u64 size; /* of each object */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, GO_MAX_LEFTOVERS);
	__type(key, struct go_leftover_key);
	__type(value, struct go_usage);
} go_leftovers SEC(".maps");

/* From GO_SPAN_CLASS and its neighbours. */
struct go_span_tail {
	__u16 count;
	__u8 span_class;
	__u8 unread[3];
	__u16 count_before_cache;
	__u64 size;
};

_Static_assert(__builtin_offsetof(struct go_span_tail, span_class) == GO_SPAN_CLASS, "");
_Static_assert(__builtin_offsetof(struct go_span_tail, count_before_cache) ==
		       GO_SPAN_COUNT_BEFORE_CACHE,
	       "");
_Static_assert(__builtin_offsetof(struct go_span_tail, size) == GO_SPAN_ELEMSIZE, "");

static __always_inline __u64 go_slot(const struct reading *reading, const struct go_state *state,
				     __u64 span_class)
{
	return reading->registers[DWARF_RAX] + state->layout.cache_alloc +
	       span_class * sizeof(__u64);
}

/* False if the span makes no sense. The placeholder for none has a size of 0. */
static __always_inline bool go_read_span(const struct go_state *state, __u64 slot, __u64 span_class,
					 struct go_usage *usage)
{
	struct go_span_tail span;

	if (bpf_probe_read_user(&span, sizeof(span),
				(const void *)(read_word(slot) + state->layout.span_alloc_count)))
		return false;
	usage->size = span.size;
	usage->bytes = (__u64)(span.count - span.count_before_cache) * span.size;
	return !span.size || (span.span_class == span_class && span.size <= GO_MAX_SMALL_SIZE &&
			      span.count >= span.count_before_cache);
}

/* Global, as are the next, so that it is verified once. */
__noinline int go_keep_leftover(const struct reading *reading, const struct go_state *state,
				__u64 span_class)
{
	struct go_usage usage, *known;
	struct go_leftover_key key;

	if (!reading || !state)
		return 0;
	key = (struct go_leftover_key){ state->run, go_slot(reading, state, span_class) };
	if (!go_read_span(state, key.slot, span_class, &usage) || !usage.bytes)
		return 0;
	known = bpf_map_lookup_elem(&go_leftovers, &key);
	if (known)
		known->bytes = usage.bytes;
	else
		bpf_map_update_elem(&go_leftovers, &key, &usage, BPF_NOEXIST);
	return 0;
}

__noinline int go_refill(struct reading *reading, const struct go_state *state)
{
	struct go_usage usage, *leftover;
	struct go_leftover_key key;
	__u64 span_class;

	if (!reading || !state)
		return 0;
	span_class = (__u8)reading->registers[DWARF_RBX];
	key = (struct go_leftover_key){ state->run, go_slot(reading, state, span_class) };
	if (!go_read_span(state, key.slot, span_class, &usage)) {
		reading->found.flags = FOUND_NOTHING | FOUND_NONSENSE;
		return 0;
	}
	if (!usage.size && (leftover = bpf_map_lookup_elem(&go_leftovers, &key))) {
		usage = *leftover;
		/* Bursts miss most collections, so the last that was seen speaks for those. */
		if (!reading->in_burst)
			leftover->bytes = 0;
	}
	reading->found.flags = usage.bytes ? 0 : FOUND_NOTHING;
	reading->found.size = usage.size;
	reading->found.weight = usage.bytes;
	DETAILS(go, reading)->span_class = span_class;
	return 0;
}

static __always_inline void go_large(struct reading *reading)
{
	__u64 size = reading->registers[DWARF_RBX];

	reading->found.size = size >> 63 ? size : (size + GO_PAGE_SIZE - 1) & -GO_PAGE_SIZE;
	reading->found.weight = reading->found.size;
}

/* runtime.stwReason, in 1.21 to 1.26. */
static __always_inline __u32 go_kind_of_number(__u8 reason)
{
	switch (reason) {
	case 3:
		return GO_HEAP_DUMP;
	case 4:
	case 5:
		return GO_GOROUTINE_PROFILE;
	case 6:
		return GO_STACK_DUMP;
	case 7:
		return GO_READ_MEM_STATS;
	case 8:
		return GO_ALL_THREADS_SYSCALL;
	case 9:
		return GO_MAX_PROCS;
	case 10:
	case 11:
		return GO_TRACE;
	default:
		return GO_OTHER_STOP;
	}
}

/* By the first letters of the argument of stopTheWorld(). */
static __always_inline __u32 go_kind_of_text(__u32 letters)
{
	switch (letters) {
	case GO_TEXT('w', 'r', 'i', 't'):
		return GO_HEAP_DUMP;
	case GO_TEXT('p', 'r', 'o', 'f'):
		return GO_GOROUTINE_PROFILE;
	case GO_TEXT('s', 't', 'a', 'c'):
		return GO_STACK_DUMP;
	case GO_TEXT('r', 'e', 'a', 'd'):
		return GO_READ_MEM_STATS;
	case GO_TEXT('d', 'o', 'A', 'l'):
		return GO_ALL_THREADS_SYSCALL;
	case GO_TEXT('G', 'O', 'M', 'A'):
		return GO_MAX_PROCS;
	case GO_TEXT('s', 't', 'a', 'r'):
	case GO_TEXT('s', 't', 'o', 'p'):
		return GO_TRACE;
	default:
		return GO_OTHER_STOP;
	}
}

__noinline int go_stop(struct reading *reading, const struct go_state *state)
{
	__u32 kind = GO_OTHER_STOP;

	if (!reading || !state)
		return 0;
	if (state->layout.features & GO_REASON_IS_NUMBER) {
		kind = go_kind_of_number((__u8)reading->registers[DWARF_RAX]);
	} else if (state->layout.features & GO_REASON_IS_TEXT) {
		__u64 m = read_word(reading->registers[DWARF_R14] + GO_G_M);

		kind = go_kind_of_text((__u32)read_word(read_word(m + GO_M_PREEMPTOFF)));
	}
	KEPT(go, reading)->kind = kind;
	KEPT(go, reading)->began_ns = reading->time_ns;
	KEPT(go, reading)->stopped_ns = 0;
	return 0;
}

/*
 * Ends the pause, at the runtime's own time if that fits our clock. User space reads the total too,
 * but comes too late for a program's last bytes.
 */
__noinline int go_end(struct reading *reading, struct go_state *state, __u64 end_ns)
{
	struct found_values *found;
	__u64 total;

	if (!reading || !state)
		return 0;
	if (end_ns <= KEPT(go, reading)->began_ns || end_ns > reading->time_ns)
		end_ns = reading->time_ns;
	found = &reading->found;
	found->flags |= FOUND_KIND | FOUND_LENGTH;
	found->kind = (__u32)KEPT(go, reading)->kind;
	found->length_ns = end_ns - KEPT(go, reading)->began_ns;
	found->stop_ns = KEPT(go, reading)->stopped_ns - KEPT(go, reading)->began_ns;
	if (found->stop_ns <= found->length_ns)
		found->flags |= FOUND_STOP;
	total = read_word(state->layout.total_alloc);
	if (total > state->reported) {
		found->flags |= FOUND_ALLOCATED;
		found->allocated = total - state->reported;
		state->reported = total;
	}
	return 0;
}

/*
 * Returns when the stop began by the runtime's clock, or 0. That counts only if it fits ours: in a
 * time namespace, it does not.
 */
static __always_inline __u64 go_own_begin(const struct reading *reading,
					  const struct go_layout *layout, bool is_for_gc)
{
	__u64 probed = KEPT(go, reading)->began_ns, began;

	if (layout->features & GO_PASSES_TIMES) {
		began = reading->registers[DWARF_RCX];
		return began >= probed && began <= reading->time_ns ? began : 0;
	}
	began = is_for_gc ? read_word(layout->pause_start) : 0;
	return probed - began < GO_MAX_LEAD_NS ? began : 0;
}

__noinline int go_start(struct reading *reading, struct go_state *state)
{
	const struct go_layout *layout;
	bool ends_marking, is_for_gc;
	__u64 caller, end_ns;

	if (!reading || !state)
		return 0;
	layout = &state->layout;
	caller = reading->operands[GO_STARTERS];
	ends_marking = caller == reading->operands[GO_AFTER_MARK_TERMINATION];
	is_for_gc = true;
	if (caller == reading->operands[GO_AFTER_SWEEP_TERMINATION])
		KEPT(go, reading)->kind = GO_SWEEP_TERMINATION;
	else if (ends_marking || caller == reading->operands[GO_AFTER_FALSE_END])
		KEPT(go, reading)->kind = GO_MARK_TERMINATION;
	else
		is_for_gc = false;
	KEPT(go, reading)->began_ns =
		go_own_begin(reading, layout, is_for_gc) ?: KEPT(go, reading)->began_ns;
	if (layout->features & GO_PASSES_STOPPED)
		KEPT(go, reading)->stopped_ns = reading->registers[DWARF_RDI];
	if (ends_marking) {
		/* As in Go's own account, this leaves out the waking of the other threads. */
		end_ns = layout->features & GO_PASSES_TIMES
				 ? reading->registers[DWARF_RAX]
				 : read_word(layout->pause_start - GO_WORK_END);
		reading->found.live = read_word(layout->heap_marked);
		reading->found.flags = reading->found.live ? FOUND_LIVE : 0;
		return go_end(reading, state, end_ns);
	}
	reading->found.flags = FOUND_NOTHING;
	return 0;
}

/* Outside Go code, as in a malloc() that cgo calls, only the thread's storage has it. */
static __always_inline __u64 go_current_g(const struct reading *reading,
					  const struct go_layout *layout)
{
	__u64 offset = layout->g_slot ? read_word(layout->g_slot) : (__u64)(__s64)layout->g_offset;

	return offset ? read_word(reading->thread_pointer + offset) : 0;
}

__noinline int go_find_stacks(struct reading *reading, const struct go_state *state)
{
	__u64 g, m, sp, top, goroutine;
	struct found_values *found;
	bool is_system_stack;

	if (!reading || !state)
		return 0;
	found = &reading->found;
	g = DETAILS(go, reading)->g ?: go_current_g(reading, &state->layout);
	m = read_word(g + GO_G_M);
	if (!g || !m)
		return 0;
	sp = reading->registers[REG_SP];
	top = read_word(g + GO_G_STACK_HI);
	is_system_stack = g == read_word(m + GO_M_G0);
	/* C code may have frames above what Go takes for the top of its system stack. */
	if ((DETAILS(go, reading)->g || !is_system_stack) && sp < top &&
	    sp >= read_word(g + GO_G_STACK_LO)) {
		found->flags |= FOUND_WHOLE_STACK;
		found->stacks[0] = (struct memory_range){ sp, top - 1 };
	}
	goroutine = read_word(m + state->layout.m_curg);
	if (!is_system_stack || goroutine == g || read_word(goroutine + GO_G_M) != m)
		return 0;
	DETAILS(go, reading)->sp = read_word(goroutine + GO_G_SCHED_SP);
	DETAILS(go, reading)->pc = read_word(goroutine + GO_G_SCHED_PC);
	found->stacks[1] = (struct memory_range){ DETAILS(go, reading)->sp,
						  read_word(goroutine + GO_G_STACK_HI) - 1 };
	return 0;
}

__noinline int go_read(struct reading *reading, struct go_state *state)
{
	if (!reading || !state)
		return 0;
	if (reading->probe_id == PROBE_ID_STACKS)
		return go_find_stacks(reading, state);
	DETAILS(go, reading)->g = reading->registers[DWARF_R14];
	switch (reading->probe_id) {
	case GO_STOP:
		return go_stop(reading, state);
	case GO_STOPPED:
		KEPT(go, reading)->stopped_ns = reading->time_ns;
		return 0;
	case GO_START:
		return go_start(reading, state);
	case GO_STARTED:
		return go_end(reading, state, reading->registers[DWARF_RAX]);
	case GO_REFILL:
		return go_refill(reading, state);
	case GO_LARGE:
		go_large(reading);
		return 0;
	default:
		reading->found.flags = FOUND_NOTHING;
#pragma clang loop unroll(disable)
		for (__u64 span_class = 0; span_class < GO_SPAN_CLASSES; span_class++)
			go_keep_leftover(reading, state, span_class);
		return 0;
	}
}

#define READER go
#include "handler.h"
