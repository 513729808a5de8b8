/*
 * All that is known of an address, its unwind rule and its named frames, is worked out once and
 * kept as a location. Locations belong to files rather than processes, so the 200 compilers of a
 * build share them, and a warm frame costs two lookups and a few loads.
 */
#include "stack/stack.h"

#include "profile/diagnose.h"
#include "stack/cfi.h"
#include "stack/code_pattern.h"
#include "stack/namer.h"
#include "util/clock.h"
#include "util/hashmap.h"
#include "util/recoder.h"

/* The locations take about 4 MiB. Past either limit all are dropped, and those in use come back. */
#define MAX_LOCATIONS 24000
#define MAX_FRAME_MEMORY (8 << 20)
#define RETRY_NS (10 * NS_PER_S)
#define MAX_TYPE_NAME 512
#define MAX_VISITED_FRAMES (4 * STACK_MAX_DEPTH)

struct location {
	uint64_t file_id;
	uint64_t offset;
	uint64_t address; /* of the next instruction, as the file numbers it */
	struct rule rule;
	bool has_rule; /* not until it is unwound from: a runtime may only want its names */
	enum {
		CALL_UNCHECKED,
		CALL_PRECEDES,
		CALL_ABSENT,
	} call;
	uint32_t frame_count;
	/* Not until it is shown: an interpreter's own frames seldom are. */
	const struct stack_frame **frames;
};

struct stack_resolver {
	struct profile *profile; /* for diagnostics alone */
	struct frame_pool *pool;
	struct perf_maps *perf_maps;
	struct recoder recoder;
	struct hashmap locations;
	bool is_provisional; /* one of them, for a reason that may pass */
	uint64_t dropped_ns;
	/* Of the sample that is being resolved. */
	const struct snapshot *snapshot;
	const struct address_space *space;
	/* With room for a type before, and a mark after. */
	const struct stack_frame *frames[STACK_MAX_DEPTH + 2];
};

struct stack_builder {
	struct stack_resolver *resolver;
	const struct stack_frame **frames;
	size_t depth;
};

/* One frame of a walk. */
struct cursor {
	struct machine machine;
	const struct mapping *mapping; /* or NULL */
	struct location *location;     /* NULL outside any file */
};

struct stack_resolver *stack_resolver__new(struct profile *profile)
{
	struct stack_resolver *resolver = xcalloc(1, sizeof(*resolver));

	resolver->profile = profile;
	resolver->pool = frame_pool__new();
	resolver->perf_maps = perf_maps__new(profile);
	return resolver;
}

static void drop_locations(struct stack_resolver *resolver)
{
	hashmap_for_each(entry, &resolver->locations) {
		struct location *location = entry->pointer;

		rule__clear(&location->rule);
		free(location->frames);
		free(location);
	}
	hashmap__clear(&resolver->locations);
	frame_pool__put(resolver->pool);
}

void stack_resolver__free(struct stack_resolver *resolver)
{
	if (!resolver)
		return;
	drop_locations(resolver);
	perf_maps__free(resolver->perf_maps);
	recoder__clear(&resolver->recoder);
	free(resolver);
}

static struct elf_file *file_of(const struct cursor *cursor)
{
	return cursor->mapping ? cursor->mapping->file : NULL;
}

static void name_location(struct stack_resolver *resolver, const struct cursor *cursor)
{
	struct location *location = cursor->location;
	/* Nothing called a signal trampoline: a handler returns to its very start. */
	bool follows_call = !cursor->machine.is_interrupted && !location->rule.is_signal_frame;
	const struct stack_frame *frames[MAX_INLINE_DEPTH];
	size_t count = namer__frames(resolver->profile, resolver->pool, resolver->snapshot,
				     file_of(cursor), location->address - follows_call, frames,
				     &resolver->is_provisional);

	location->frame_count = (uint32_t)count;
	location->frames = xcalloc(count, sizeof(struct stack_frame *));
	memcpy(location->frames, frames, count * sizeof(struct stack_frame *));
}

static struct location *find_location(struct stack_resolver *resolver, struct elf_file *file,
				      uint64_t offset, bool is_return_address)
{
	uint64_t file_id = elf_file__id(file);
	uint64_t key = hash_u64(file_id) + offset * 2 + is_return_address;
	struct location *location;
	uint64_t address;

	/* They are only ever dropped all at once, so one whose key is taken can use the next. */
	for (; (location = hashmap__pointer(&resolver->locations, key)); key += 2) {
		if (location->file_id == file_id && location->offset == offset)
			return location;
	}
	if (!elf_file__address_of(file, offset, &address))
		return NULL;
	location = xmalloc(sizeof(*location));
	*location = (struct location){ file_id, offset, .address = address + is_return_address };
	hashmap__insert(&resolver->locations, key)->pointer = location;
	return location;
}

static void find_names(struct stack_resolver *resolver, struct cursor *cursor)
{
	const struct machine *machine = &cursor->machine;
	bool is_return_address = !machine->is_interrupted;
	/* A call may be the last instruction of its function, or of its line. */
	uint64_t ip = machine->registers[REG_IP] - is_return_address;
	const struct mapping *mapping =
		address_space__find(resolver->space, ip, machine->snapshot->time_ns);

	cursor->mapping = mapping;
	cursor->location = NULL;
	if (mapping && mapping->file)
		cursor->location =
			find_location(resolver, mapping->file,
				      ip - mapping->start + mapping->offset, is_return_address);
}

static void locate(struct stack_resolver *resolver, struct cursor *cursor)
{
	struct location *location;
	int err;

	find_names(resolver, cursor);
	location = cursor->location;
	if (!location || location->has_rule)
		return;
	location->has_rule = true;
	err = unwind_rule_find(file_of(cursor), location->address, !cursor->machine.is_interrupted,
			       &location->rule);
	resolver->is_provisional |= error_may_pass(err);
	if (err)
		diagnose_unwind_table_unread(about_trace(resolver->profile),
					     elf_file__path(file_of(cursor)), err);
}

/* The frame in which the sample was taken. */
static struct cursor first_cursor(struct stack_resolver *resolver)
{
	struct cursor first = { .machine = { .snapshot = resolver->snapshot,
					     .known = ALL_REGISTERS,
					     .is_interrupted = true } };

	memcpy(first.machine.registers, resolver->snapshot->registers,
	       sizeof(first.machine.registers));
	locate(resolver, &first);
	return first;
}

/* Whether a function could really return there. */
static bool is_plausible_caller(const struct cursor *cursor)
{
	struct location *location = cursor->location;

	if (!location)
		return cursor->mapping && !cursor->mapping->file;
	if (location->call == CALL_UNCHECKED)
		location->call = code_follows_call(cursor->mapping->file, location->address)
					 ? CALL_PRECEDES
					 : CALL_ABSENT;
	return location->call == CALL_PRECEDES || location->rule.is_signal_frame;
}

static bool step_by(struct stack_resolver *resolver, const struct rule *rule,
		    const struct cursor *callee, struct cursor *caller)
{
	if (!rule__apply(rule, &callee->machine, &caller->machine) ||
	    !caller->machine.registers[REG_IP])
		return false;
	locate(resolver, caller);
	return (!rule->is_inferred && !callee->machine.has_loose_sp) || is_plausible_caller(caller);
}

static bool is_linked(const struct cursor *cursor)
{
	const struct snapshot *snapshot = cursor->machine.snapshot;
	const struct language *language = snapshot->language;
	const struct location *location = cursor->location;

	if (!location)
		return cursor->mapping && !cursor->mapping->file;
	return (location->rule.kind == RULE_NONE || location->rule.is_inferred) && language &&
	       language->links_frames &&
	       language->links_frames(snapshot->context, cursor->mapping->file);
}

static bool step(struct stack_resolver *resolver, const struct cursor *callee,
		 struct cursor *caller)
{
	const struct rule *rule = callee->location ? &callee->location->rule : NULL;

	if (rule && rule->kind != RULE_NONE && !is_linked(callee)) {
		if (step_by(resolver, rule, callee, caller))
			return true;
		if (!rule->is_inferred)
			return false;
	}
	return callee->mapping && step_by(resolver, &frame_pointer_rule, callee, caller);
}

static const struct stack_frame *bare_frame(struct stack_resolver *resolver, const char *name)
{
	return frame_pool__add(resolver->pool, (struct stack_frame){ .name = name });
}

static bool add_frames(struct stack_builder *builder, const struct stack_frame *const *frames,
		       size_t count)
{
	size_t fitting = MIN(count, STACK_MAX_DEPTH - builder->depth);

	memcpy(builder->frames + builder->depth, frames, fitting * sizeof(struct stack_frame *));
	builder->depth += fitting;
	return fitting == count;
}

static const struct stack_frame *frame_by_perf_map(struct stack_resolver *resolver, uint64_t ip)
{
	const struct perf_map_user *jit = &resolver->snapshot->jit;
	const char *name = jit->process ? perf_maps__find(resolver->perf_maps, jit, ip) : NULL;

	return bare_frame(resolver, name ?: UNKNOWN_FRAME_NAME);
}

static bool add_cursor(struct stack_builder *builder, const struct cursor *cursor)
{
	uint64_t ip = cursor->machine.registers[REG_IP] - !cursor->machine.is_interrupted;
	struct stack_resolver *resolver = builder->resolver;
	const struct stack_frame *frames[MAX_INLINE_DEPTH];
	size_t count;

	if (cursor->location && !cursor->location->frames)
		name_location(resolver, cursor);
	if (cursor->location)
		return add_frames(builder, cursor->location->frames, cursor->location->frame_count);
	count = namer__generated_frames(resolver->pool, resolver->snapshot, ip, frames);
	if (!count)
		frames[count++] = frame_by_perf_map(resolver, ip);
	return add_frames(builder, frames, count);
}

bool stack_builder__add(struct stack_builder *builder, const struct named_frame *frame)
{
	const struct stack_frame *added =
		frame_pool__add(builder->resolver->pool, stack_frame__from(frame));

	return add_frames(builder, &added, 1);
}

struct recoder *stack_builder__recoder(struct stack_builder *builder)
{
	return &builder->resolver->recoder;
}

size_t stack_builder__depth(const struct stack_builder *builder)
{
	return builder->depth;
}

void stack_builder__cut(struct stack_builder *builder, size_t depth)
{
	builder->depth = MIN(builder->depth, depth);
}

bool stack_builder__visit(struct stack_builder *builder,
			  enum frame_action (*judge)(void *context,
						     const struct native_frame *frame),
			  void *context)
{
	struct stack_resolver *resolver = builder->resolver;
	struct cursor caller, at = first_cursor(resolver);

	for (int steps = 0; steps < MAX_VISITED_FRAMES; steps++, at = caller) {
		bool is_root =
			at.location && at.location->rule.kind == RULE_ROOT && !is_linked(&at);
		bool has_caller = !is_root && step(resolver, &at, &caller);
		struct native_frame frame = {
			.file = file_of(&at),
			.is_linked = is_linked(&at),
			.is_guessed = !at.location || at.location->rule.kind == RULE_NONE ||
				      at.location->rule.is_inferred,
			.ip = at.machine.registers[REG_IP],
			.address =
				at.location ? at.location->address - !at.machine.is_interrupted : 0,
			.stack_start = at.machine.registers[REG_SP],
			.stack_end = has_caller ? caller.machine.registers[REG_SP] : 0,
		};
		enum frame_action action = judge(context, &frame);

		if (action == END_STACK)
			return true;
		if (action == KEEP_FRAME && !add_cursor(builder, &at))
			break;
		if (!has_caller)
			return is_root;
	}
	return false;
}

bool stack_builder__add_code(struct stack_builder *builder, uint64_t ip)
{
	struct cursor cursor = { .machine = { .snapshot = builder->resolver->snapshot,
					      .registers[REG_IP] = ip,
					      .is_interrupted = true } };

	find_names(builder->resolver, &cursor);
	return add_cursor(builder, &cursor);
}

static bool unwind(struct stack_builder *builder, uint64_t ip,
		   bool (*is_last)(void *context, const uint64_t *registers), void *context)
{
	struct cursor caller, at = first_cursor(builder->resolver);

	for (int skipped = 0; ip ? skipped++ < STACK_MAX_DEPTH : add_cursor(builder, &at);
	     at = caller) {
		if (at.machine.registers[REG_IP] == ip)
			ip = 0;
		if ((is_last && is_last(context, at.machine.registers)) ||
		    (at.location && at.location->rule.kind == RULE_ROOT))
			return true;
		if (!step(builder->resolver, &at, &caller))
			break;
	}
	return false;
}

bool stack_builder__unwind(struct stack_builder *builder)
{
	return unwind(builder, 0, NULL, NULL);
}

bool stack_builder__unwind_past(struct stack_builder *builder, uint64_t ip)
{
	return unwind(builder, ip, NULL, NULL);
}

bool stack_builder__unwind_until(struct stack_builder *builder,
				 bool (*is_last)(void *context, const uint64_t *registers),
				 void *context)
{
	return unwind(builder, 0, is_last, context);
}

/* The way into the runtime's slow path is the same for every block, and its type says more. */
static void lead_with_type(struct stack_builder *builder)
{
	const struct snapshot *snapshot = builder->resolver->snapshot;
	const struct language *language = snapshot->language;
	char name[MAX_TYPE_NAME] = "";
	struct stack_frame type = { .is_type = true };

	while (language->is_internal && builder->depth > 1 &&
	       language->is_internal(builder->frames[0]->name)) {
		builder->frames++;
		builder->depth--;
	}
	if (language->name_type)
		language->name_type(snapshot->context, snapshot, name, sizeof(name));
	type.name = name[0] ? name : UNKNOWN_FRAME_NAME;
	*--builder->frames = frame_pool__add(builder->resolver->pool, type);
	builder->depth++;
}

static void unwrap(struct stack_builder *builder)
{
	while (builder->depth > 1 && builder->frames[0]->module == builder->frames[1]->module) {
		builder->frames++;
		builder->depth--;
	}
}

struct named_stack *stack_resolver__resolve(struct stack_resolver *resolver,
					    const struct address_space *space,
					    const struct snapshot *snapshot)
{
	struct stack_builder builder = { resolver, resolver->frames + 1, 0 };
	const struct language *language = snapshot->language;
	struct named_stack *stack;
	bool is_whole;

	if (resolver->locations.count > MAX_LOCATIONS ||
	    frame_pool__memory(resolver->pool) > MAX_FRAME_MEMORY ||
	    (resolver->is_provisional && now_ns() > resolver->dropped_ns + RETRY_NS)) {
		drop_locations(resolver);
		resolver->is_provisional = false;
		resolver->dropped_ns = now_ns();
		resolver->pool = frame_pool__new();
	}
	resolver->snapshot = snapshot;
	resolver->space = space;
	is_whole = language && language->walk
			   ? language->walk(snapshot->context, snapshot, &builder)
			   : stack_builder__unwind(&builder);
	if (!builder.depth)
		is_whole = false;
	else if (language && language->root_function)
		is_whole |=
			!strcmp(builder.frames[builder.depth - 1]->name, language->root_function);
	if (!is_whole)
		builder.frames[builder.depth++] = bare_frame(resolver, TRUNCATED_FRAME_NAME);
	if (snapshot->in_wrapper)
		unwrap(&builder);
	if (language && snapshot->is_own_block)
		lead_with_type(&builder);
	stack = named_stack__new(resolver->pool, builder.frames, builder.depth);
	stack->is_truncated = !is_whole;
	return stack;
}
