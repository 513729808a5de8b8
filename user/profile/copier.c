#include "profile/copier.h"

void copier__clear(struct copier *copier)
{
	vec_free(&copier->strings);
	vec_free(&copier->frames);
	vec_free(&copier->stacks);
}

static bool keeps_numbers(const struct copier *copier)
{
	return !copier->into || copier->into == copier->from;
}

static uint32_t *slot(renumbering *numbers, uint32_t id)
{
	while (numbers->count <= id)
		vec_push(numbers, 0);
	return &numbers->items[id];
}

static uint32_t copy_string(struct copier *copier, uint32_t string,
			    uint32_t (*add)(struct profile *profile, const char *bytes))
{
	uint32_t *copy = slot(&copier->strings, string);

	if (*copy <= STRING_OVERFLOW)
		*copy = add(copier->into, profile__text(copier->from, string));
	return *copy;
}

uint32_t copier__string(struct copier *copier, uint32_t string)
{
	return !string || keeps_numbers(copier) ? string
						: copy_string(copier, string, profile__label);
}

/* 0 when the table is full. */
static uint32_t copy_frame(struct copier *copier, uint32_t id)
{
	struct frame frame = *profile__frame_at(copier->from, id);
	const struct module *module = profile__module_at(copier->from, frame.module);
	uint32_t *copy = slot(&copier->frames, id);

	if (*copy)
		return *copy;
	if (frame.module)
		frame.module =
			profile__module(copier->into, profile__text(copier->from, module->path),
					profile__text(copier->from, module->build_id));
	frame.name = copy_string(copier, frame.name, profile__string);
	frame.file = copy_string(copier, frame.file, profile__string);
	return *copy = profile__frame(copier->into, &frame);
}

static uint32_t find_frame(struct copier *copier, uint32_t id)
{
	uint32_t known = *slot(&copier->frames, id);

	return known ?: profile__find_frame(copier->into, copier->from, id);
}

/* From the root down, for as long as `step` has a stack to go on with. */
static uint32_t descend(struct copier *copier, uint32_t stack, bool *is_whole,
			uint32_t (*step)(struct copier *copier, uint32_t parent, uint32_t frame))
{
	uint32_t path[PROFILE_DEPTH_MAX], copy;
	size_t depth = 0;

	/* Every profile has the stand-ins, under the same numbers. */
	for (;
	     stack > STACK_UNSAMPLED && !*slot(&copier->stacks, stack) && depth < ARRAY_SIZE(path);
	     stack = profile__stack_at(copier->from, stack)->parent)
		path[depth++] = stack;
	if (stack <= STACK_UNSAMPLED)
		*slot(&copier->stacks, stack) = stack;
	for (copy = *slot(&copier->stacks, stack); depth; depth--) {
		uint32_t deeper =
			step(copier, copy, profile__stack_at(copier->from, path[depth - 1])->frame);

		if (!deeper)
			break;
		*slot(&copier->stacks, path[depth - 1]) = copy = deeper;
	}
	*is_whole = !depth;
	return copy;
}

static uint32_t add_step(struct copier *copier, uint32_t parent, uint32_t frame)
{
	return profile__push_frame(copier->into, parent, copy_frame(copier, frame));
}

static uint32_t find_step(struct copier *copier, uint32_t parent, uint32_t frame)
{
	struct stack_node node = { parent, find_frame(copier, frame) };
	uint32_t id = interner__find(&copier->into->stacks, &node, sizeof(node));

	return node.frame && id != INTERNER_ABSENT ? id : STACK_NONE;
}

uint32_t copier__stack(struct copier *copier, uint32_t stack)
{
	bool is_whole;

	return keeps_numbers(copier) ? stack : descend(copier, stack, &is_whole, add_step);
}

uint32_t copier__known_part(struct copier *copier, uint32_t stack, bool *is_whole)
{
	return descend(copier, stack, is_whole, find_step);
}

static void relabel(struct copier *copier, uint32_t *label)
{
	*label = copier__string(copier, *label);
}

void copier__relabel(struct copier *copier, struct process_profile *process)
{
	relabel(copier, &process->comm);
	for (int i = 0; i < WHERE_COUNT; i++)
		relabel(copier, &process->where.names[i]);
	vec_for_each(runtime, &process->runtimes) {
		relabel(copier, &runtime->name);
		relabel(copier, &runtime->version);
	}
	vec_for_each(heap, &process->heaps) {
		relabel(copier, &(*heap)->runtime);
		relabel(copier, &(*heap)->leaves_out);
	}
	vec_for_each(kind, &process->pauses) {
		relabel(copier, &(*kind)->runtime);
		relabel(copier, &(*kind)->kind);
	}
}
