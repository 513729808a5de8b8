/*
 * An interpreter's frames, as its reader writes them down at the moment of a sample. They carry
 * their names, since their code may be freed, and the process gone, before user space gets to it.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define FRAME_NOTES_SIZE 32768U
#define MAX_NOTED_FRAMES 1024
#define MAX_NOTED_TEXT 512U

enum noted_text_flags {
	TEXT_IS_CUT = 1 << 0,
	TEXT_AS_BEFORE = 1 << 1, /* the file of the frame before */
};

struct noted_text {
	__u16 size; /* in bytes; 0 if it could not be read */
	__u8 width; /* of each code point in bytes, or 0 for UTF-8 */
	__u8 flags;
};

/*
 * Its name and its file follow, each padded to whole words. A record with no code is a boundary:
 * the frames since the last one were run by the native frame that holds the address in `identity`.
 */
struct noted_frame {
	__u64 code;
	__u64 identity; /* tells this code from other code that later takes its address */
	__u64 position; /* in the code */
	struct noted_text name;
	struct noted_text file;
};

#define NOTED_TEXT_ROOM(size) (((size) + 7U) & ~7U)
#define MAX_NOTED_RECORD (sizeof(struct noted_frame) + 2UL * MAX_NOTED_TEXT)

/* Innermost first. */
struct frame_notes {
	__u32 size;
	__u32 is_whole;
	__u64 last_file; /* the reader's scratch */
	__u8 records[FRAME_NOTES_SIZE - 16];
};
