/* Ruby's strings, arrays, symbols and classes. The offsets hold from 3.1 to 4.0. */
#pragma once

#include "frame_notes.h"
#include "gctrace/runtime/ruby.h"

/* enum ruby_value_type, the lowest bits of an object's flags */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_T_CLASS 0x02
#define RUBY_T_MODULE 0x03
#define RUBY_T_STRING 0x05
#define RUBY_T_ARRAY 0x07
#define RUBY_IMMEDIATE_MASK 7

/* RSTRING_NOEMBED, and RARRAY_EMBED_FLAG */
#define RUBY_FL_USER1 (1 << 13)
#define RUBY_BASIC_SIZE 16
#define RUBY_STRING_PTR 24
#define RUBY_STRING_LENGTH_SHIFT 14
#define RUBY_ARRAY_PTR 32
#define RUBY_ARRAY_LENGTH_SHIFT 15

/* symbol.c: a serial number's string is in an array of arrays of pairs. */
#define RUBY_ID_SCOPE_SHIFT 4
#define RUBY_ID_ENTRY_UNIT 512
/* Operators are their own serial numbers. No other ID is as low as this. */
#define RUBY_OPERATOR_IDS 256

/* In 3.1: RClass.ptr, rb_classext_t.iv_tbl, st_table.entries, and st_table_entry. */
#define RUBY_CLASS_EXTENSION 24
#define RUBY_EXTENSION_IV_TABLE 8
#define RUBY_TABLE_ENTRIES 48
#define RUBY_ENTRY_KEY 8
#define RUBY_ENTRY_RECORD 16
#define RUBY_CLASSPATH_KEY 0x707373616c635f5fULL /* "__classp" */
#define RUBY_ATTACHED_KEY 0x6863617474615f5fULL	 /* "__attach" */

struct ruby_walk {
	__u64 depth; /* of the search for the execution context */
	__u64 frame; /* the next */
	__u64 stack_end;

	/* What the functions below find: a global one returns no more than an int. */
	__u64 value;
	struct text_source text;
};

static __always_inline struct ruby_walk *ruby_walk_of(struct frame_notes *notes)
{
	return (struct ruby_walk *)notes->scratch;
}

/* 0 for what is not on the heap. */
static __always_inline __u64 ruby_flags_of(__u64 object)
{
	return object & RUBY_IMMEDIATE_MASK ? 0 : read_word(object);
}

/* Into the walk's text, which is empty if it is no string. */
__noinline int ruby_find_text(struct ruby_walk *walk, const struct ruby_state *state, __u64 string)
{
	__u64 flags = ruby_flags_of(string);
	struct text_source *text;

	if (!walk || !state)
		return 0;
	text = &walk->text;
	text->length = read_word(string + RUBY_BASIC_SIZE);
	text->address = string + RUBY_STRING_PTR;
	if ((flags & RUBY_TYPE_MASK) != RUBY_T_STRING) {
		text->address = text->length = 0;
	} else if (flags & RUBY_FL_USER1) {
		text->address = read_word(text->address);
	} else if (state->layout.has_narrow_slots) {
		text->address = string + RUBY_BASIC_SIZE;
		text->length = flags >> RUBY_STRING_LENGTH_SHIFT & 0x1f;
	}
	return 0;
}

/* Replaces the walk's value, an array, with that element or with 0. */
__noinline int ruby_take_element(struct ruby_walk *walk, const struct ruby_state *state,
				 __u64 index)
{
	__u64 flags, length, elements;

	if (!walk || !state)
		return 0;
	flags = ruby_flags_of(walk->value);
	elements = walk->value + RUBY_BASIC_SIZE;
	if (flags & RUBY_FL_USER1) {
		length = flags >> RUBY_ARRAY_LENGTH_SHIFT &
			 (state->layout.has_narrow_slots ? 3 : 0x7f);
	} else {
		length = read_word(elements);
		elements = read_word(walk->value + RUBY_ARRAY_PTR);
	}
	walk->value = (flags & RUBY_TYPE_MASK) == RUBY_T_ARRAY && index < length
			      ? read_word(elements + index * sizeof(__u64))
			      : 0;
	return 0;
}

static __always_inline void ruby_find_id_text(struct ruby_walk *walk,
					      const struct ruby_state *state, __u64 id)
{
	__u64 serial = id < RUBY_OPERATOR_IDS ? id : id >> RUBY_ID_SCOPE_SHIFT;

	walk->value = read_word(state->symbol_ids);
	ruby_take_element(walk, state, serial / RUBY_ID_ENTRY_UNIT);
	ruby_take_element(walk, state, serial % RUBY_ID_ENTRY_UNIT * 2);
	ruby_find_text(walk, state, walk->value);
}

/* Replaces the walk's value, a class, with its name, or a singleton class with its object; or 0. */
__noinline int ruby_take_identity(struct ruby_walk *walk, const struct ruby_state *state,
				  int is_singleton)
{
	__u64 class, type, offset, entry;

	if (!walk || !state)
		return 0;
	class = walk->value;
	walk->value = 0;
	type = ruby_flags_of(class) & RUBY_TYPE_MASK;
	if (type != RUBY_T_CLASS && type != RUBY_T_MODULE)
		return 0;
	offset = is_singleton ? state->layout.attached_object : state->layout.classpath;
	if (!state->layout.has_iv_table) {
		walk->value = offset ? read_word(class + offset) : 0;
		return 0;
	}
	/* It is the first, unless the class was given variables while it was anonymous. */
	entry = read_word(read_word(class + RUBY_CLASS_EXTENSION) + RUBY_EXTENSION_IV_TABLE);
	entry = read_word(entry + RUBY_TABLE_ENTRIES);
	ruby_find_id_text(walk, state, read_word(entry + RUBY_ENTRY_KEY));
	walk->value = read_word(walk->text.address) ==
				      (is_singleton ? RUBY_ATTACHED_KEY : RUBY_CLASSPATH_KEY)
			      ? read_word(entry + RUBY_ENTRY_RECORD)
			      : 0;
	return 0;
}

/* "Class#" or "Class.", or nothing if it has no name. */
static __always_inline void ruby_note_owner(struct frame_notes *notes,
					    const struct ruby_state *state, __u64 owner)
{
	struct ruby_walk *walk = ruby_walk_of(notes);
	__u64 singleton = RUBY_T_CLASS | state->layout.singleton_flag;
	bool is_singleton = (ruby_flags_of(owner) & (RUBY_TYPE_MASK | singleton)) == singleton;

	walk->value = owner;
	if (is_singleton)
		ruby_take_identity(walk, state, true);
	ruby_take_identity(walk, state, false);
	ruby_find_text(walk, state, walk->value);
	if (walk->text.length)
		note_text(notes, NOTE_NAME, &walk->text, is_singleton ? '.' : '#');
}
