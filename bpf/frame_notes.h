/* Writing an interpreter's frames down, straight into the ring. */
#pragma once

#include "gctrace/frame_notes.h"
#include "maps.h"

/* A string in the target. */
struct text_source {
	__u64 address;
	__u64 length; /* in units of its width */
	__u64 width;
};

/* What a reader has found out about one frame. */
struct frame_source {
	__u64 code;
	__u64 identity;
	__u64 position;
	struct text_source name;
	struct text_source file;
};

/* Global, as is the next, so that it is verified once. */
__noinline int note_text(struct frame_notes *notes, const struct text_source *source,
			 struct noted_text *text)
{
	__u64 size, at;

	if (!notes || !source || !text)
		return 0;
	at = notes->size;
	size = source->length * (source->width ?: 1);
	*text = (struct noted_text){ .width = source->width };
	if (size > MAX_NOTED_TEXT) {
		size = MAX_NOTED_TEXT;
		text->flags = TEXT_IS_CUT;
	}
	if (at > sizeof(notes->records) - MAX_NOTED_TEXT ||
	    bpf_probe_read_user(notes->records + at, size, (const void *)source->address))
		return 0;
	text->size = size;
	notes->size += NOTED_TEXT_ROOM(size);
	return 0;
}

/* False once the notes are full. */
__noinline int note_frame(struct frame_notes *notes, const struct frame_source *source)
{
	struct noted_frame *frame;
	__u64 at;

	if (!notes || !source)
		return false;
	at = notes->size;
	if (at > sizeof(notes->records) - MAX_NOTED_RECORD)
		return false;
	frame = (struct noted_frame *)(notes->records + (at & ~7ULL));
	*frame = (struct noted_frame){ .code = source->code,
				       .identity = source->identity,
				       .position = source->position };
	notes->size += sizeof(*frame);
	if (!source->code)
		return true;
	note_text(notes, &source->name, &frame->name);
	if (source->file.address && source->file.address == notes->last_file)
		frame->file.flags = TEXT_AS_BEFORE;
	else
		note_text(notes, &source->file, &frame->file);
	notes->last_file = source->file.address;
	return true;
}

/* `source` is scratch. */
static __always_inline bool note_boundary(struct frame_notes *notes, struct frame_source *source,
					  __u64 on_native_stack)
{
	source->code = source->position = 0;
	source->identity = on_native_stack;
	return note_frame(notes, source);
}
