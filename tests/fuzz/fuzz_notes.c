/* The frames that an interpreter's reader notes, whose texts and sizes come from the target. */
#include "fuzz.h"
#include "stack/noted_frames.h"

FUZZ(input)
{
	static struct recoder recoder;
	struct frame_notes *notes = xcalloc(1, sizeof(*notes));
	struct note_reader *reader = xmalloc(sizeof(*reader));
	struct named_frame frame;
	struct frame_run run;

	notes->size = input.size;
	input__take(&input, notes->bytes, sizeof(notes->bytes));
	frame_notes__leaf_is_just_entered(notes);
	note_reader__open(reader, notes, &recoder);
	while (note_reader__next_run(reader, &run)) {
		while (note_reader__next_frame(reader, &run, &frame)) {
			assert(strlen(frame.name) < NOTED_TEXT_SIZE);
			assert(strlen(frame.file ?: "") < NOTED_TEXT_SIZE);
			run.frame_count--;
		}
		assert(!run.frame_count);
	}
	free(reader);
	free(notes);
}
