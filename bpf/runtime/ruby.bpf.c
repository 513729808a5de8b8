/* Ruby's reader. What a pause was is told by the object space before it and after it. */
#include "runtime/ruby_frames.h"

/* enum gc_mode, the lowest bits of the object space's flags */
#define RUBY_MODE_MASK 3
#define RUBY_MODE_MARKING 1

struct ruby_kept {
	__u64 count;
	__u64 mode;
	__u64 freed;
};

static __always_inline __u64 ruby_find_objspace(const struct ruby_objspace *way)
{
	__u64 address = way->root;

	for (__u32 i = 0; i < RUBY_MAX_HOPS && i < way->hop_count; i++)
		address = read_word(address + way->hops[i]);
	return address;
}

static __always_inline __u64 ruby_count_freed(const struct ruby_layout *layout, __u64 objspace)
{
	__u64 freed = 0;

	for (__u64 i = 0; i < RUBY_HEAPS && i < layout->freed_counters; i++)
		freed += read_word(objspace + layout->freed + i * layout->freed_stride);
	return freed;
}

static __always_inline void ruby_pause(struct reading *reading, const struct ruby_state *state)
{
	__u64 objspace = ruby_find_objspace(&state->objspace);
	__u64 flags = read_word(objspace + state->objspace.flags);
	__u64 count = read_word(objspace + state->objspace.count);
	__u64 freed = ruby_count_freed(&state->layout, objspace);
	struct found_values *found = &reading->found;
	struct ruby_kept *kept = KEPT(ruby, reading);

	if (reading->probe_id == RUBY_ENTERING) {
		kept->count = count;
		kept->mode = flags & RUBY_MODE_MASK;
		kept->freed = freed;
		return;
	}
	found->collected = freed - kept->freed;
	found->flags |= FOUND_KIND | (state->layout.freed_counters ? FOUND_COLLECTED : 0);
	if (count != kept->count)
		found->kind = flags & state->layout.minor_flag ? RUBY_MINOR : RUBY_MAJOR;
	else if (kept->mode)
		found->kind = kept->mode == RUBY_MODE_MARKING ? RUBY_MARK : RUBY_SWEEP;
	else /* with no collection under way, there was nothing to continue */
		found->kind = NO_PAUSE;
}

__noinline int ruby_read(struct reading *reading, struct ruby_state *state)
{
	if (!reading || !state || !state->layout.frame_size)
		return 0;
	if (reading->probe_id == PROBE_ID_STACKS) {
		reading->found.frames = reading->thread_pointer;
		reading->found.flags |= FOUND_SHORT_STACK;
	} else if (state->objspace.count) {
		ruby_pause(reading, state);
	}
	return 0;
}

#define READER ruby
#include "handler.h"
