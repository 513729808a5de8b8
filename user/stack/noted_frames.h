/* Reads the frames that an interpreter's reader wrote down. Their texts are the target's choice. */
#pragma once

#include "gctrace/frame_notes.h"
#include "stack/language.h"
#include "util/recoder.h"

/* A byte of a text takes two in UTF-8 at most, and a name may have several parts. */
#define NOTED_TEXT_SIZE (4 * MAX_NOTED_TEXT)

struct note_reader {
	const struct frame_notes *notes;
	struct recoder *recoder;
	size_t at;

	/* Of the last frame. */
	char name[NOTED_TEXT_SIZE];
	char file[NOTED_TEXT_SIZE];
	uint64_t words[MAX_NOTED_WORDS];
};

/* Frames that one native frame ran. */
struct frame_run {
	size_t frame_count;
	enum note_type boundary; /* NOTE_FRAME if the notes end without one */
	uint64_t address;
	size_t end;
};

void note_reader__open(struct note_reader *reader, const struct frame_notes *notes,
		       struct recoder *recoder);
/* Looks ahead, past any boundaries that have no frames. False if no frame is left. */
bool note_reader__next_run(const struct note_reader *reader, struct frame_run *run);
/*
 * False at the end of the run. The texts last until the next call. A name of which a part could not
 * be read is UNKNOWN_FRAME_NAME.
 */
bool note_reader__next_frame(struct note_reader *reader, const struct frame_run *run,
			     struct named_frame *frame);

/* As the reader does with each part. What is left out becomes an ellipsis. */
void noted_text__append(char text[NOTED_TEXT_SIZE], struct recoder *recoder,
			struct encoded_text part);

/* Whether the innermost frame has run nothing since it was entered, and has a caller. */
bool frame_notes__leaf_is_just_entered(const struct frame_notes *notes);
