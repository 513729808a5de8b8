/* How a runtime's own frames and types get into a stack. Every hook is optional. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_space;
struct elf_file;
struct process;
struct recoder;
struct snapshot;
struct stack_builder;

/* The strings are copied and cleaned; `file` may be NULL. */
struct named_frame {
	const char *name;
	const char *file;
	uint32_t line;
	bool inlined; /* into the next frame towards the root */
};

/* Takes the frames of one address, innermost first. */
struct frame_sink {
	void (*add)(struct frame_sink *sink, const struct named_frame *frame);
};

/* The runtime in one process, as the thread that names its stacks sees it. */
struct language_target {
	const struct process *process;
	const struct address_space *space;
	struct elf_file *file;
	uint64_t bias;	   /* what the process adds to the file's addresses */
	const void *facts; /* the runtime's own, about that file */
};

struct language {
	/*
	 * Makes the other hooks' context, which `target` outlives. Without it, the context is the
	 * target itself.
	 */
	void *(*open)(const struct language_target *target);
	void (*close)(void *context);

	/*
	 * For code in a file: `address` is as the file numbers it, and lies within the call for a
	 * return address. `usual` is the outermost frame as it would be, with the raw symbol or
	 * NULL for its name. Adding nothing keeps the usual frames. The result is cached for the
	 * file.
	 */
	void (*name_code)(void *context, struct elf_file *file, uint64_t address,
			  const struct named_frame *usual, struct frame_sink *sink);
	/* The same, from tables of its own. It is asked first, so that no DWARF need be read. */
	void (*name_from_tables)(void *context, struct elf_file *file, uint64_t address,
				 struct frame_sink *sink);
	/* For the usual frames, inlined ones too. False if the name is not one of its own. */
	bool (*demangle)(const char *symbol, char *name, size_t size);
	/* For code outside any file. It is asked each time. */
	void (*name_generated)(void *context, uint64_t ip, struct frame_sink *sink);
	/* In place of stack_builder__unwind(). Returns whether it reached the root. */
	bool (*walk)(void *context, const struct snapshot *snapshot, struct stack_builder *builder);
	/*
	 * Whether the file's code that has no unwind table is the runtime's, with frame pointers.
	 */
	bool (*links_frames)(void *context, const struct elf_file *file);
	/* A stack that ends in it is whole, though its unwind rule does not say so. */
	const char *root_function;

	/* For samples of the runtime's own heap: its frames are dropped from the leaf end... */
	bool (*is_internal)(const char *name);
	/* ...and this, the type or size of the block, becomes the leaf. */
	void (*name_type)(void *context, const struct snapshot *snapshot, char *name, size_t size);
};

static inline void *language__open(const struct language *language, struct language_target *target)
{
	return language->open ? language->open(target) : target;
}

static inline void language__close(const struct language *language, void *context)
{
	if (language->close)
		language->close(context);
}

/* A frame of the thread's own stack. */
struct native_frame {
	struct elf_file *file; /* or NULL */
	bool is_linked;	 /* generated, or of links_frames(): it was left by its frame pointer */
	bool is_guessed; /* no unwind table says where its caller is */
	uint64_t ip;
	uint64_t address; /* of the call, as the file numbers it */
	uint64_t stack_start;
	uint64_t stack_end; /* its caller's stack pointer; 0 if there is no caller to be found */
};

enum frame_action {
	KEEP_FRAME,
	SKIP_FRAME,
	END_STACK, /* without this frame, and as a whole one */
};

/* For walk(), leaf first. They return false once the stack is too deep. */
bool stack_builder__add(struct stack_builder *builder, const struct named_frame *frame);
/* To take back the frames that were added since it had some depth. */
size_t stack_builder__depth(const struct stack_builder *builder);
void stack_builder__cut(struct stack_builder *builder, size_t depth);
/* The frames of an instruction in the process, named as when unwinding. */
bool stack_builder__add_code(struct stack_builder *builder, uint64_t ip);
/* Unwinds the thread's stack, and asks about each frame first. `judge` may add frames itself. */
bool stack_builder__visit(struct stack_builder *builder,
			  enum frame_action (*judge)(void *context,
						     const struct native_frame *frame),
			  void *context);
/* Unwinds the thread's stack, and returns whether that reached the root. */
bool stack_builder__unwind(struct stack_builder *builder);
/* The same, without the frames up to and including the one that is at `ip`, unless that is 0. */
bool stack_builder__unwind_past(struct stack_builder *builder, uint64_t ip);
/* The same, but it also ends, and returns true, after the frame whose registers `is_last` takes. */
bool stack_builder__unwind_until(struct stack_builder *builder,
				 bool (*is_last)(void *context, const uint64_t *registers),
				 void *context);

struct recoder *stack_builder__recoder(struct stack_builder *builder);

/* For name_type(), where blocks have none: "minor, 24 B", or "large, 64-128 KiB". */
void name_size_class(const char *place, uint64_t bytes, char *name, size_t size);
