/*
 * Writing an interpreter's frames down.
 *
 * The verifier goes through every turn of a loop, so an interpreter has none of its own. It has
 *
 *	__noinline int NAME_step(struct frame_notes *notes, struct NAME_state *state);
 *
 * which does a little, and is called until it returns false. It keeps its place in the notes'
 * scratch, which starts out as zeroes.
 */
#pragma once

#include "gctrace/frame_notes.h"
#include "reader.h"

#define READER_NOTES_FRAMES

/* Room for three parts of a name, a file, the frame itself, its words and a boundary. */
#define MAX_FRAME_ROOM                                                                             \
	(4 * NOTE_ROOM(MAX_NOTED_TEXT) + NOTE_ROOM(0) +                                            \
	 (MAX_NOTED_WORDS + 1) * NOTE_ROOM(sizeof(__u64)))

static __always_inline bool has_room_for_frame(const struct frame_notes *notes)
{
	return notes->size <= sizeof(notes->bytes) - MAX_FRAME_ROOM;
}

/* Global, as is the next, so that it is verified once. */
__noinline int note_value(struct frame_notes *notes, __u32 type, __u64 value)
{
	__u64 size = type >= NOTE_WORD ? sizeof(value) : 0;
	struct note *note;
	__u64 at;

	if (!notes)
		return 0;
	at = notes->size & ~7ULL;
	if (at > sizeof(notes->bytes) - NOTE_ROOM(sizeof(value)))
		return 0;
	note = (struct note *)(notes->bytes + at);
	*note = (struct note){ .type = type, .size = size, .value = value };
	*(__u64 *)(note + 1) = value;
	notes->size += NOTE_ROOM(size);
	return 0;
}

/* A string in the target. */
struct text_source {
	__u64 address;
	__u64 length; /* in code points, or in bytes for UTF-8 */
	__u64 width;
};

__noinline int note_text(struct frame_notes *notes, __u32 type, const struct text_source *text,
			 __u32 value)
{
	struct note *note;
	__u64 size, at;

	if (!notes || !text)
		return 0;
	at = notes->size & ~7ULL;
	if (at > sizeof(notes->bytes) - NOTE_ROOM(MAX_NOTED_TEXT))
		return 0;
	size = text->length * (text->width ?: 1);
	if (size > MAX_NOTED_TEXT)
		size = MAX_NOTED_TEXT;
	note = (struct note *)(notes->bytes + at);
	if (bpf_probe_read_user(note + 1, size, (const void *)text->address))
		size = 0;
	*note = (struct note){ type, text->width, size, value };
	notes->size += NOTE_ROOM(size);
	return 0;
}

/* Whether that object is another than the last frame's file. It is the last from now on. */
static __always_inline bool is_new_file(struct frame_notes *notes, __u64 file)
{
	bool is_new = file != notes->last_file;

	notes->last_file = file;
	return is_new;
}

/* These are for a step to return. */

static __always_inline bool end_at_root(struct frame_notes *notes)
{
	notes->is_whole = true;
	return false;
}

static __always_inline bool end_in_nonsense(struct frame_notes *notes)
{
	notes->nonsense = true;
	return false;
}
