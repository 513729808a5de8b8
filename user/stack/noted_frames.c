#include "stack/noted_frames.h"

#include <string.h>

#include "stack/stack.h"

#define ELLIPSIS "…"

void note_reader__open(struct note_reader *reader, const struct frame_notes *notes,
		       struct recoder *recoder)
{
	reader->notes = notes;
	reader->recoder = recoder;
	reader->at = 0;
	reader->file[0] = '\0';
}

/* Returns its bytes, or NULL at the end. */
static const uint8_t *take_note(const struct frame_notes *notes, size_t *at, struct note *note)
{
	size_t size = MIN(notes->size, sizeof(notes->bytes));
	const uint8_t *bytes = notes->bytes + *at;

	if (size - *at < sizeof(*note))
		return NULL;
	memcpy(note, bytes, sizeof(*note));
	if (size - *at < NOTE_ROOM(note->size))
		return NULL;
	*at += NOTE_ROOM(note->size);
	return bytes + sizeof(*note);
}

static bool is_frame(const struct note *note)
{
	return note->type == NOTE_FRAME || note->type == NOTE_BUILTIN_FRAME;
}

bool note_reader__next_run(const struct note_reader *reader, struct frame_run *run)
{
	const uint8_t *bytes;
	struct note note;

	*run = (struct frame_run){ .boundary = NOTE_FRAME, .end = reader->at };
	while ((bytes = take_note(reader->notes, &run->end, &note))) {
		run->frame_count += is_frame(&note);
		if (run->frame_count && note.size == sizeof(run->address) &&
		    (note.type == NOTE_STACK_BOUNDARY || note.type == NOTE_CODE_BOUNDARY)) {
			run->boundary = note.type;
			memcpy(&run->address, bytes, sizeof(run->address));
			break;
		}
	}
	return run->frame_count;
}

bool frame_notes__leaf_is_just_entered(const struct frame_notes *notes)
{
	bool is_just_entered = false;
	size_t at = 0, frames = 0;
	struct note note;

	while (frames < 2 && take_note(notes, &at, &note)) {
		is_just_entered |= !frames && note.type == NOTE_JUST_ENTERED;
		frames += is_frame(&note);
	}
	return is_just_entered && frames == 2;
}

void noted_text__append(char text[NOTED_TEXT_SIZE], struct recoder *recoder,
			struct encoded_text part)
{
	/* With room for the ellipsis, and for the character that may follow a part. */
	size_t size = NOTED_TEXT_SIZE - sizeof(ELLIPSIS);

	if (strlen(text) < size &&
	    (recoder__append(recoder, text, size, part) < part.size || part.size == MAX_NOTED_TEXT))
		memcpy(text + strlen(text), ELLIPSIS, sizeof(ELLIPSIS));
}

static void append_part(struct note_reader *reader, char *text, const struct note *note,
			const uint8_t *bytes)
{
	size_t length;

	noted_text__append(text, reader->recoder,
			   (struct encoded_text){ bytes, note->size, note->width });
	length = strlen(text);
	if (note->value && length + 1 < NOTED_TEXT_SIZE) {
		text[length] = (char)note->value;
		text[length + 1] = '\0';
	}
}

bool note_reader__next_frame(struct note_reader *reader, const struct frame_run *run,
			     struct named_frame *frame)
{
	bool lacks_part = false, has_file;
	size_t word_count = 0;
	const uint8_t *bytes;
	struct note note;

	reader->name[0] = '\0';
	memset(reader->words, 0, sizeof(reader->words));
	while (reader->at < run->end && (bytes = take_note(reader->notes, &reader->at, &note))) {
		switch (note.type) {
		case NOTE_NAME:
			lacks_part |= !note.size;
			append_part(reader, reader->name, &note, bytes);
			break;
		case NOTE_FILE:
		case NOTE_MORE_FILE:
			if (note.type == NOTE_FILE || !note.size)
				reader->file[0] = '\0';
			if (note.type == NOTE_FILE || reader->file[0])
				append_part(reader, reader->file, &note, bytes);
			break;
		case NOTE_WORD:
			if (word_count < MAX_NOTED_WORDS && note.size == sizeof(*reader->words))
				memcpy(&reader->words[word_count++], bytes, note.size);
			break;
		case NOTE_FRAME:
		case NOTE_BUILTIN_FRAME:
			has_file = note.type == NOTE_FRAME && reader->file[0];
			*frame = (struct named_frame){
				.name = lacks_part ? UNKNOWN_FRAME_NAME : reader->name,
				.file = has_file ? reader->file : NULL,
				.line = has_file ? note.value : 0,
			};
			return true;
		default:
			break;
		}
	}
	return false;
}
