/* How the handler calls the reader that it is built with, if it has one. */
#pragma once

#include "gctrace/frame_notes.h"
#include "maps.h"

#define JOIN(first, second) first##second
#define OF_READER(reader, suffix) JOIN(reader, suffix)

#ifdef READER
typedef struct OF_READER(READER, _state) own_state;
_Static_assert(sizeof(own_state) <= sizeof(struct reader_state), "the state is too large");

/* Global, so that it is verified once. */
__noinline int call_reader(struct thread *thread, struct channel *channel, __u32 probe_id)
{
	struct kept_by_reader *own;

	if (!thread || !channel)
		return 0;
	/* One thread may run the code of several runtimes. */
	own = &thread->readers[channel->reader % MAX_READERS];
	if (own->exec_id != thread->exec_id)
		*own = (struct kept_by_reader){ .exec_id = thread->exec_id };
	thread->reading.kept = own->kept;
	thread->reading.probe_id = probe_id;
	OF_READER(READER, _read)(&thread->reading, (own_state *)&channel->reader_state);
	own->kept = thread->reading.kept;
	return 0;
}
#else
#define call_reader(thread, channel, probe_id)
#endif

#ifdef READER_NOTES_FRAMES
_Static_assert(sizeof(struct OF_READER(READER, _walk)) <= NOTE_SCRATCH_WORDS * sizeof(__u64),
	       "the walk is too large");

/* Two loops of this many turns make the most steps that an interpreter gets for a sample. */
#define NOTE_TURNS 64

/* How large a sample is going to be is not known until they are written. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct frame_notes);
} note_pads SEC(".maps");

__noinline int take_steps(struct frame_notes *notes, own_state *state)
{
#pragma clang loop unroll(disable)
	for (int i = 0; i < NOTE_TURNS; i++) {
		if (!OF_READER(READER, _step)(notes, state))
			return false;
	}
	return true;
}

/* The caller clears `is_taken`. NULL if a thread that was preempted has this CPU's notes. */
static __always_inline struct frame_notes *note_frames(struct channel *channel, __u64 start)
{
	struct frame_notes *notes = array_at(&note_pads, 0);

	if (!notes || __sync_lock_test_and_set(&notes->is_taken, true))
		return NULL;
	notes->size = notes->is_whole = notes->last_file = notes->nonsense = notes->native_end = 0;
	__builtin_memset(notes->scratch, 0, sizeof(notes->scratch));
	notes->start = start;
	notes->is_out_of_steps = true;
#pragma clang loop unroll(disable)
	for (int i = 0; i < NOTE_TURNS; i++) {
		if (!take_steps(notes, (own_state *)&channel->reader_state)) {
			notes->is_out_of_steps = false;
			break;
		}
	}
	add(&channel->nonsense, notes->nonsense);
	return notes;
}
#else
#define note_frames(channel, start) NULL
#endif
