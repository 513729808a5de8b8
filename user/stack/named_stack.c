#include "stack/named_stack.h"

/* Longer than the profile keeps, so that it marks the cut. */
#define MAX_TEXT (PROFILE_TEXT_SIZE + 8)
/* What malloc and the index spend on each. */
#define ENTRY_OVERHEAD 48

/* A text or a frame. */
struct entry {
	uint32_t size;
	uint32_t number; /* of a frame, in the profile that it was last added to */
	_Alignas(struct stack_frame) char bytes[];
};

struct frame_pool {
	size_t references;
	struct hashmap entries; /* by hash, or the next key that was free */
	size_t memory;
};

struct frame_pool *frame_pool__new(void)
{
	struct frame_pool *pool = xcalloc(1, sizeof(*pool));

	pool->references = 1;
	return pool;
}

void frame_pool__put(struct frame_pool *pool)
{
	if (__atomic_sub_fetch(&pool->references, 1, __ATOMIC_ACQ_REL))
		return;
	hashmap_for_each(entry, &pool->entries)
		free(entry->pointer);
	hashmap__clear(&pool->entries);
	free(pool);
}

/* The copy ends with a NUL. */
static const void *intern(struct frame_pool *pool, const void *bytes, size_t size)
{
	uint64_t key = hash_bytes(bytes, size);
	struct entry *entry;

	for (; (entry = hashmap__pointer(&pool->entries, key)); key++) {
		if (entry->size == size && !memcmp(entry->bytes, bytes, size))
			return entry->bytes;
	}
	entry = xcalloc(1, sizeof(*entry) + size + 1);
	entry->size = (uint32_t)size;
	hashmap__insert(&pool->entries, key)->pointer = entry;
	pool->memory += size + ENTRY_OVERHEAD;
	return memcpy(entry->bytes, bytes, size);
}

static const char *intern_text(struct frame_pool *pool, const char *text)
{
	return text ? intern(pool, text, strnlen(text, MAX_TEXT)) : NULL;
}

const struct stack_frame *frame_pool__add(struct frame_pool *pool, struct stack_frame frame)
{
	frame.name = intern_text(pool, frame.name ?: "");
	frame.file = intern_text(pool, frame.file);
	frame.module = intern_text(pool, frame.module);
	frame.build_id = intern_text(pool, frame.build_id);
	return intern(pool, &frame, sizeof(frame));
}

size_t frame_pool__memory(const struct frame_pool *pool)
{
	return pool->memory;
}

struct named_stack *named_stack__new(struct frame_pool *pool,
				     const struct stack_frame *const *frames, size_t depth)
{
	size_t size = depth * sizeof(struct stack_frame *);
	struct named_stack *stack = xmalloc(sizeof(*stack) + size);

	*stack = (struct named_stack){ .pool = pool, .depth = depth };
	memcpy(stack->frames, frames, size);
	__atomic_fetch_add(&pool->references, 1, __ATOMIC_RELAXED);
	return stack;
}

void named_stack__free(struct named_stack *stack)
{
	if (stack)
		frame_pool__put(stack->pool);
	free(stack);
}

static bool has_text(const struct profile *profile, uint32_t string, const char *text)
{
	return text ? !strcmp(profile__text(profile, string), text) : !string;
}

static bool has_number(const struct stack_frame *frame, const struct profile *profile,
		       uint32_t number)
{
	const struct module *module;
	const struct frame *known;

	if (!number || number >= profile->frames.count)
		return false;
	known = profile__frame_at(profile, number);
	module = profile__module_at(profile, known->module);
	return known->address == frame->address && known->line == frame->line &&
	       known->inlined == frame->inlined && known->is_type == frame->is_type &&
	       has_text(profile, known->name, frame->name) &&
	       has_text(profile, known->file, frame->file) &&
	       has_text(profile, module->path, frame->module) &&
	       has_text(profile, module->build_id, frame->build_id);
}

/* Checking the last number is far cheaper than a search, and holds whatever became of the profile.
 */
static uint32_t add_frame(const struct stack_frame *frame, struct profile *profile)
{
	struct entry *entry = (struct entry *)((char *)frame - offsetof(struct entry, bytes));
	struct frame added = { .address = frame->address,
			       .line = frame->line,
			       .inlined = frame->inlined,
			       .is_type = frame->is_type };

	if (has_number(frame, profile, entry->number))
		return entry->number;
	if (frame->module)
		added.module = profile__module(profile, frame->module, frame->build_id);
	/* A table that is full of names must still show which stacks are whole. */
	added.name = strcmp(frame->name, TRUNCATED_FRAME_NAME)
			     ? profile__string(profile, frame->name)
			     : profile__label(profile, frame->name);
	added.file = profile__string(profile, frame->file);
	return entry->number = profile__frame(profile, &added);
}

uint32_t named_stack__add(const struct named_stack *stack, struct profile *profile)
{
	uint32_t number = STACK_NONE;

	profile->lost.truncated_stacks += stack->is_truncated;
	for (size_t i = stack->depth; i--;)
		number = profile__push_frame(profile, number, add_frame(stack->frames[i], profile));
	return number;
}
