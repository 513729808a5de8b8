/*
 * An interpreter's frames, as its reader writes them down at the moment of a sample. They carry
 * their names and lines, since their code may be freed, and the process gone, before user space
 * gets to them.
 */
#pragma once

#include "gctrace/types.h"

#define FRAME_NOTES_SIZE 32768U
#define NOTE_SCRATCH_WORDS 28
/* A text of this size has been cut. */
#define MAX_NOTED_TEXT 512U
/* The most that a reader notes of its own for one frame. */
#define MAX_NOTED_WORDS 3

enum note_type {
	NOTE_NAME,	    /* a part of the next frame's; the value is a character to follow it */
	NOTE_FILE,	    /* of all frames from here on */
	NOTE_MORE_FILE,	    /* a further part of that */
	NOTE_FRAME,	    /* the value is its line, or 0 */
	NOTE_BUILTIN_FRAME, /* one that has no file */
	NOTE_JUST_ENTERED,  /* the next frame has run nothing since it was called or resumed */

	/* A word follows each of these. */
	NOTE_WORD, /* for the runtime's own use with the next frame */
	/* The frames since the last boundary were run by one native frame. The address is... */
	NOTE_STACK_BOUNDARY, /* ...within that frame */
	NOTE_CODE_BOUNDARY,  /* ...within its function */
};

/* Its bytes follow, padded to whole words. A text that could not be read has none. */
struct note {
	__u8 type;
	__u8 width; /* of each code point in bytes, or 0 for UTF-8 */
	__u16 size;
	__u32 value;
};

#define NOTE_ROOM(size) (sizeof(struct note) + (((size) + 7UL) & ~7UL))

struct frame_notes {
	__u32 size;
	__u16 is_whole;
	__u16 is_out_of_steps; /* so there may be frames even if none are noted */

	/* The kernel's own. */
	__u64 is_taken;
	__u64 start;
	__u64 last_file;
	__u64 nonsense;
	__u64 native_end; /* if that is on the thread's stack, nothing past it is of use */
	__u64 scratch[NOTE_SCRATCH_WORDS];

	__u8 bytes[FRAME_NOTES_SIZE - 48 - NOTE_SCRATCH_WORDS * 8]; /* innermost frame first */
};
