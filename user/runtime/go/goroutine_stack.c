/*
 * Walks a stack as Go's own tracebacks do, by the size of each frame. Frame pointers would miss a
 * caller in a prologue, and before 1.21 at each switch to the system stack.
 */
#include "runtime/go/process.h"
#include "stack/stack.h"
#include "util/hashmap.h"
#include "util/text.h"

#define MAX_CACHED_STEPS 32768
#define MAX_FILES 1024
/* How far to look for the program's own code among the runtime's frames. */
#define MAX_RUNTIME_FRAMES 32
#define MAX_ALIGNED_FRAME 48

enum role {
	NOT_GO,
	ORDINARY,
	ROOT,
	ON_SYSTEM_STACK,       /* it runs there for a goroutine, whose stack goes on from here */
	LEFT_FOR_SYSTEM_STACK, /* stands for such a function on the goroutine's stack */
	INJECTED,	       /* by a signal handler, so nothing called it */
	DEAD_END,
};

/* How to get from an instruction to its function's caller. */
union step {
	struct {
		int32_t frame_size;
		uint8_t role;
		bool is_runtime;
	};
	uint64_t packed;
};

/* A file with Go code. It holds a reference. */
struct go_file {
	struct elf_file *file;
	struct go_module module;
};

struct go_names {
	const struct language_target *target;
	VEC(struct go_file) files; /* those that have turned up in stacks */
	struct hashmap steps;	   /* by address */
};

struct walk {
	const struct snapshot *snapshot;
	struct go_names *go;
	uint64_t ip, sp;
	bool is_interrupted; /* so `ip` is not a return address */
	bool has_switched;
	union step step;
};

static enum role role_of(const struct go_function *function, const char *name)
{
	static const struct {
		const char *name;
		enum role role;
	} special[] = {
		{ "runtime.systemstack", ON_SYSTEM_STACK },
		{ "runtime.asmcgocall", ON_SYSTEM_STACK },
		{ "runtime.morestack", ON_SYSTEM_STACK },
		{ "runtime.systemstack_switch", LEFT_FOR_SYSTEM_STACK },
		{ "runtime.sigpanic", INJECTED },
		{ "runtime.sigpanic0", INJECTED },
		{ "runtime.asyncPreempt", INJECTED },
		{ "runtime.mcall", ROOT },
		/* It leaves a frame on the goroutine's stack that leads back to the call of C. */
		{ "runtime.cgocallback", ORDINARY },
	};

	for (size_t i = 0; i < ARRAY_SIZE(special); i++) {
		if (!strcmp(name, special[i].name))
			return special[i].role;
	}
	if (function->flags & GO_IS_ROOT)
		return ROOT;
	return function->flags & GO_SWITCHES_STACKS ? DEAD_END : ORDINARY;
}

static bool is_runtime(const char *name)
{
	return text_starts_with(name, "runtime.") || text_starts_with(name, "internal/runtime/");
}

void *go_open_names(const struct language_target *target)
{
	struct go_names *go = xcalloc(1, sizeof(*go));

	go->target = target;
	return go;
}

void go_close_names(void *context)
{
	struct go_names *go = context;

	vec_for_each(known, &go->files)
		elf_file__put(known->file);
	vec_free(&go->files);
	hashmap__clear(&go->steps);
	free(go);
}

/* False if the file has no Go code. `code` lasts until the next call. */
static bool find_code(struct go_names *go, struct elf_file *file, struct go_code *code)
{
	const struct go_facts *facts = go->target->facts;
	struct go_file found = { file, facts->module };

	vec_for_each(known, &go->files) {
		*code = (struct go_code){ file, &known->module };
		if (known->file == file)
			return true;
	}
	if (go->files.count == MAX_FILES || !elf_file__has_section(file, ".noptrdata"))
		return false;
	/* One that is not found is empty, and is not looked for again. */
	if (file != go->target->file && !go_module__find(&found.module, file))
		found.module = (struct go_module){ 0 };
	/* All modules of a process are of one version. */
	if (!facts->knows_version)
		found.module.function_data = 0;
	elf_file__get(file);
	vec_push(&go->files, found);
	*code = (struct go_code){ file, &vec_last(&go->files)->module };
	return true;
}

void go_name_from_tables(void *context, struct elf_file *file, uint64_t address,
			 struct frame_sink *sink)
{
	struct go_code code;

	if (find_code(context, file, &code))
		go_code__add_frames(&code, address, sink);
}

static union step step_at(const struct walk *walk, uint64_t ip)
{
	struct go_names *go = walk->go;
	const struct hashmap_entry *known = hashmap__find(&go->steps, ip);
	const struct mapping *mapping;
	union step step = { .packed = 0 };
	struct go_function function;
	char name[GO_MAX_NAME];
	struct go_code code;
	uint64_t address;

	if (known)
		return (union step){ .packed = known->value };
	mapping = address_space__find(go->target->space, ip, walk->snapshot->time_ns);
	/* Go's own code is never unloaded, but it may come to lie where other code has. */
	if (!mapping || !mapping->file || !find_code(go, mapping->file, &code))
		return step;
	if (elf_file__address_of(mapping->file, ip - mapping->start + mapping->offset, &address) &&
	    go_code__function_at(&code, address, &function) &&
	    go_code__name(&code, &function, name)) {
		step.frame_size = go_code__frame_size(&code, &function, address);
		step.role = role_of(&function, name);
		step.is_runtime = is_runtime(name);
	}
	if (go->steps.count == MAX_CACHED_STEPS)
		hashmap__clear(&go->steps);
	hashmap__insert(&go->steps, ip)->value = step.packed;
	return step;
}

/* Moves to the caller. */
static bool advance(struct walk *walk)
{
	const struct go_details *details = walk->snapshot->details;
	enum role role = walk->step.role;

	if (role == ON_SYSTEM_STACK) {
		if (walk->has_switched || !details->sp)
			return false;
		walk->has_switched = true;
		walk->sp = details->sp;
		walk->ip = details->pc;
	} else {
		if (role == NOT_GO || role == ROOT || role == DEAD_END || walk->step.frame_size < 0)
			return false;
		walk->sp += (uint64_t)walk->step.frame_size + sizeof(uint64_t);
		if (!snapshot__load(walk->snapshot, walk->sp - sizeof(uint64_t), &walk->ip))
			return false;
	}
	walk->is_interrupted = role == INJECTED;
	walk->step = step_at(walk, walk->ip);
	return walk->ip;
}

/* As in Go's own heap profile, a block is put down to the code that called the runtime. */
static void skip_runtime(struct walk *walk)
{
	struct walk ahead = *walk;

	for (int i = 0; i < MAX_RUNTIME_FRAMES && advance(&ahead); i++) {
		if (!ahead.step.is_runtime) {
			*walk = ahead;
			return;
		}
	}
}

/* The way from the system stack into a pause's end is always the same. */
static void skip_system_stack(struct walk *walk)
{
	struct walk ahead = *walk;

	for (int i = 0; i < MAX_RUNTIME_FRAMES && advance(&ahead); i++) {
		if (ahead.has_switched && ahead.step.role != LEFT_FOR_SYSTEM_STACK) {
			*walk = ahead;
			return;
		}
	}
}

/*
 * Called on the system stack, asmcgocall() only aligns it, and stores the old stack pointer and a
 * nil g: at the bottom of its frame, or in older versions 40 bytes up.
 */
static void undo_alignment(struct walk *walk)
{
	static const uint64_t offsets[] = { 0, 40 };
	uint64_t sp, g;

	for (size_t i = 0; walk->step.role == ON_SYSTEM_STACK && i < ARRAY_SIZE(offsets); i++) {
		uint64_t at = walk->sp + offsets[i];

		if (snapshot__load(walk->snapshot, at, &sp) &&
		    snapshot__load(walk->snapshot, at + sizeof(sp), &g) && !g && sp > at &&
		    sp - at <= MAX_ALIGNED_FRAME) {
			walk->sp = sp;
			walk->step.role = ORDINARY;
		}
	}
}

static bool is_in_go(void *context, const uint64_t *registers)
{
	struct walk *walk = context;

	walk->ip = registers[REG_IP];
	walk->sp = registers[REG_SP];
	walk->step = step_at(walk, walk->ip);
	return walk->step.role != NOT_GO;
}

bool go_walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	struct walk walk = { .snapshot = snapshot, .go = context, .is_interrupted = true };
	const struct go_details *details = snapshot->details;

	if (is_in_go(&walk, snapshot->registers)) {
		if (snapshot->is_own_block)
			skip_runtime(&walk);
		else if (details->g)
			skip_system_stack(&walk);
		stack_builder__add_code(builder, walk.ip - !walk.is_interrupted);
	} else {
		bool is_whole = stack_builder__unwind_until(builder, is_in_go, &walk);

		if (!is_whole || walk.step.role == NOT_GO)
			return is_whole;
		undo_alignment(&walk);
	}
	/* Each step goes up a stack of bounded size, but for the one switch. */
	while (advance(&walk)) {
		if (walk.step.role != LEFT_FOR_SYSTEM_STACK &&
		    !stack_builder__add_code(builder, walk.ip - !walk.is_interrupted))
			return false;
	}
	/* After a preemption, the scheduler runs on top of morestack() with no goroutine. */
	return walk.step.role == ROOT ||
	       (walk.step.role == ON_SYSTEM_STACK && details->g && !details->sp);
}
