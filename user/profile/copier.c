#include "profile/copier.h"

#include "profile/census.h"
#include "profile/live.h"
#include "profile/sites.h"

void copier__clear(struct copier *copier)
{
	vec_free(&copier->strings);
	vec_free(&copier->frames);
	vec_free(&copier->stacks);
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
	return copy_string(copier, string, profile__label);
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

	return descend(copier, stack, &is_whole, add_step);
}

uint32_t copier__known_part(struct copier *copier, uint32_t stack, bool *is_whole)
{
	return descend(copier, stack, is_whole, find_step);
}

static void for_each_label(struct copier *copier, struct process_profile *process,
			   void (*act)(struct copier *copier, uint32_t *label))
{
	act(copier, &process->comm);
	for (int i = 0; i < WHERE_COUNT; i++)
		act(copier, &process->where.names[i]);
	vec_for_each(runtime, &process->runtimes) {
		act(copier, &runtime->name);
		act(copier, &runtime->version);
	}
	vec_for_each(heap, &process->heaps) {
		act(copier, &(*heap)->runtime);
		act(copier, &(*heap)->leaves_out);
	}
	vec_for_each(kind, &process->pauses) {
		act(copier, &(*kind)->runtime);
		act(copier, &(*kind)->kind);
	}
}

static void copy_label(struct copier *copier, uint32_t *label)
{
	copier__string(copier, *label);
}

static void renumber_label(struct copier *copier, uint32_t *label)
{
	*label = copier__string(copier, *label);
}

void copier__relabel(struct copier *copier, struct process_profile *process)
{
	struct census *census = process->census;

	for_each_label(copier, process, renumber_label);
	if (census)
		process->census = census__copy(census, copier->from, copier->into);
	census__free(census);
}

static void copy_sites(struct copier *copier, const struct site_table *table)
{
	struct site_iter sites = site_table__sites(table);
	struct site site;

	while (site_iter__next(&sites, &site))
		copier__stack(copier, site.stack);
}

static void copy_heap(struct copier *copier, const struct heap_profile *heap)
{
	copy_sites(copier, &heap->sites);
	for (int table = 0; heap->live && table < LIVE_TABLE_COUNT; table++)
		copy_sites(copier, &heap->live->tables[table]);
}

/* Of what has been copied so far. */
static struct translation translation_of(struct copier *copier)
{
	copier__string(copier, STRING_NONE);
	for (uint32_t stack = STACK_NONE; stack <= STACK_UNSAMPLED; stack++)
		copier__stack(copier, stack);
	return (struct translation){ copier->from, copier->into, copier->strings.items,
				     copier->stacks.items, 0 };
}

void copier__absorb(struct copier *copier, struct process_profile *into,
		    const struct process_profile *from)
{
	struct translation translation;

	for_each_label(copier, (struct process_profile *)from, copy_label);
	vec_for_each(heap, &from->heaps)
		copy_heap(copier, *heap);
	if (from->faults)
		copy_heap(copier, &from->faults->touched);
	vec_for_each(kind, &from->pauses)
		copy_sites(copier, &(*kind)->sites);
	vec_for_each(record, &from->longest)
		copier__stack(copier, record->stack);
	translation = translation_of(copier);
	process_profile__absorb(into, from, &translation);
}

struct process_profile *copier__process(struct copier *copier, const struct process_profile *from)
{
	struct process_profile *copy = process_profile__new(copier__string(copier, from->comm));

	copy->pid = from->pid;
	vec_push(&copier->into->processes, copy);
	copier__absorb(copier, copy, from);
	return copy;
}

struct pause_record copier__pause(struct copier *copier, const struct pause_record *record,
				  struct process_profile *into)
{
	struct translation translation;

	copier__stack(copier, record->stack);
	translation = translation_of(copier);
	return pause_record__translate(record, into, &translation);
}

void copier__heading(struct copier *copier)
{
	const struct profile *from = copier->from;
	struct profile *into = copier->into;

	into->start_ns = from->start_ns;
	into->start_unix_ns = from->start_unix_ns;
	into->duration_ns = from->duration_ns;
	into->lost = from->lost;
	into->overhead = from->overhead;
	vec_for_each(note, &from->notes)
		profile__note(into, profile__text(from, *note));
}
