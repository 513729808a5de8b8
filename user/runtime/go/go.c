/* Go's runtime, known by its own tables, so that it needs no symbols. */
#include <stdio.h>

#include "runtime/go/locations.h"
#include "runtime/go/process.h"
#include "stack/stack.h"
#include "util/clock.h"
#include "util/text.h"

#define BIT(reg) (1U << (reg))
#define FIRST_TWO_ARGUMENTS (BIT(DWARF_RAX) | BIT(DWARF_RBX))
#define FIRST_FOUR_ARGUMENTS (FIRST_TWO_ARGUMENTS | BIT(DWARF_RCX) | BIT(DWARF_RDI))

_Static_assert(sizeof(struct go_facts) <= sizeof(((struct runtime_facts *)0)->own), "too large");

static void add_point(struct runtime_facts *facts, const struct go_locations *marks,
		      enum go_landmark which, struct probe_point point)
{
	point.in_body = true;
	point.function = marks->functions[which].range;
	if (point.address)
		runtime_facts__add_found(facts, point);
}

static uint16_t features_of(int minor)
{
	if (!go_is_known(minor))
		return 0;
	if (minor <= 20)
		return GO_REASON_IS_TEXT;
	return GO_REASON_IS_NUMBER | (minor >= 22 ? GO_PASSES_TIMES : 0) |
	       (minor >= 23 ? GO_PASSES_STOPPED : 0);
}

/* Its callers are told by their distance, since each plugin has its own. */
static struct probe_point start_point(const struct go_locations *marks, uint64_t address,
				      int32_t frame_size)
{
	struct probe_point point = { "startTheWorldWithSema", PAUSE_END, .id = GO_START,
				     .address = address };

	for (int i = 0; i < GO_STARTERS; i++)
		point.places[i] = (struct operand){ (int32_t)(marks->starters[i] - address),
						    OPERAND_REGISTER, REG_IP, sizeof(uint64_t) };
	point.places[GO_STARTERS] =
		(struct operand){ frame_size, OPERAND_MEMORY, REG_SP, sizeof(uint64_t) };
	return point;
}

/* The probe points' kind is always GO_OTHER_STOP, and the reader tells the real one at the end. */
static bool add_pauses(struct runtime_facts *facts, struct go_locations *marks)
{
	struct go_layout *layout = &marks->layout;
	uint64_t stop = go_landmarks__entry(marks, GO_AT_STOP, BIT(DWARF_RAX));
	uint64_t start = go_landmarks__entry(marks, GO_AT_START, FIRST_FOUR_ARGUMENTS);
	uint64_t stopped = layout->features & GO_PASSES_STOPPED ? 0 : go_landmarks__stopped(marks);
	uint64_t started = go_landmarks__started(marks);
	struct go_function function;
	int32_t frame_size;

	for (int i = 0; i < GO_STARTERS; i++) {
		if (!marks->starters[i])
			return false;
	}
	if (!stop || !started || !go_code__function_at(marks->code, start, &function))
		return false;
	frame_size = go_code__frame_size(marks->code, &function, start);
	if (frame_size < 0)
		return false;
	add_point(facts, marks, GO_AT_STOP,
		  (struct probe_point){ "stopTheWorldWithSema", PAUSE_BEGIN, .id = GO_STOP,
					.address = stop });
	add_point(facts, marks, GO_AT_STOP,
		  (struct probe_point){ "stopTheWorldWithSema", PAUSE_STOPPED, .id = GO_STOPPED,
					.address = stopped });
	add_point(facts, marks, GO_AT_START, start_point(marks, start, frame_size));
	add_point(facts, marks, GO_AT_START,
		  (struct probe_point){ "startTheWorldWithSema", PAUSE_END, .id = GO_STARTED,
					.address = started });
	return true;
}

static bool add_allocations(struct runtime_facts *facts, struct go_locations *marks)
{
	uint64_t refill = go_landmarks__entry(marks, GO_AT_REFILL, FIRST_TWO_ARGUMENTS);
	uint64_t release = go_landmarks__entry(marks, GO_AT_RELEASE, BIT(DWARF_RAX));
	uint64_t large = go_landmarks__entry(marks, GO_AT_LARGE, BIT(DWARF_RBX));

	if (!refill || !release || !large || !marks->layout.span_alloc_count)
		return false;
	add_point(facts, marks, GO_AT_REFILL,
		  (struct probe_point){ "mcache.refill", ALLOCATES, .id = GO_REFILL,
					.address = refill });
	add_point(facts, marks, GO_AT_RELEASE,
		  (struct probe_point){ "mcache.releaseAll", ALLOCATES, .id = GO_RELEASE,
					.address = release });
	add_point(facts, marks, GO_AT_LARGE,
		  (struct probe_point){ "mcache.allocLarge", ALLOCATES, .id = GO_LARGE,
					.address = large, .is_direct = true });
	return true;
}

static void plan(struct runtime_facts *facts, struct go_locations *marks, int minor, bool is_plugin)
{
	bool has_pauses, has_allocations;

	go_landmarks__read_layout(marks);
	marks->layout.features = features_of(minor);
	has_pauses = add_pauses(facts, marks);
	has_allocations = add_allocations(facts, marks);
	facts->counts_bytes = marks->layout.total_alloc;
	if (!has_pauses || !has_allocations)
		runtime_facts__lack(
			facts, "The code of this Go runtime is not as gctrace expects, so %s%s%s.",
			has_pauses ? "" : "its pauses are not timed",
			has_pauses || has_allocations ? "" : " and ",
			has_allocations ? "" : "its allocations are not sampled");
	else if (!go_is_known(minor) && !is_plugin)
		runtime_facts__lack(
			facts,
			"Go's version is %s, and gctrace knows up to 1.%d: inlined calls are left out of stacks, and stops that are not for GC have no kind.",
			facts->version[0] ? facts->version : "not in the file",
			GO_LAST_KNOWN_MINOR);
}

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	struct go_facts own = { 0 };
	struct go_code code = { file, &own.module };
	struct go_locations marks;
	uint64_t first_module;
	bool has_runtime;
	int minor;

	if (!elf_file__has_section(file, ".noptrdata"))
		return false;
	minor = go_read_version(file, facts->version, sizeof(facts->version));
	if (!go_module__find(&own.module, file)) {
		runtime_facts__lack(
			facts,
			"This Go program is not traced: its table of functions is not that of Go 1.%d to 1.%d.",
			GO_FIRST_KNOWN_MINOR, GO_LAST_KNOWN_MINOR);
		return true;
	}
	if (!go_landmarks__open(&marks, &code))
		return false;
	first_module = elf_file__symbol_address(file, "runtime.firstmoduledata");
	own.is_plugin = first_module && first_module != own.module.address;
	own.knows_version = go_is_known(minor);
	/* Under -linkshared, a library has it. */
	has_runtime = marks.has_runtime;
	if (has_runtime)
		plan(facts, &marks, minor, own.is_plugin);
	own.layout = marks.layout;
	/* A plugin has this counter too, but nothing adds to it. */
	if (own.is_plugin)
		own.layout.total_alloc = 0;
	memcpy(facts->own, &own, sizeof(own));
	go_landmarks__close(&marks);
	return has_runtime;
}

static bool read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	const struct go_process *go = process->state;

	return go->facts.layout.total_alloc &&
	       process__read(process->process, go->facts.layout.total_alloc + process->bias, bytes,
			     sizeof(*bytes));
}

static void relocate(__u64 *address, uint64_t bias)
{
	*address += *address ? bias : 0;
}

static void open_process(struct runtime_process *process)
{
	struct go_state *state = (struct go_state *)process->reader_state;
	struct go_process *go = xcalloc(1, sizeof(*go));
	uint64_t allocated;

	process->state = go;
	memcpy(&go->facts, process->facts->own, sizeof(go->facts));
	state->run = now_ns();
	state->layout = go->facts.layout;
	relocate(&state->layout.total_alloc, process->bias);
	relocate(&state->layout.heap_marked, process->bias);
	relocate(&state->layout.pause_start, process->bias);
	relocate(&state->layout.g_slot, process->bias);
	if (read_allocated(process, &allocated))
		state->reported = allocated;
}

/* Go loads only a plugin of the program's own version, so the program's layout holds for both. */
static bool join(struct runtime_process *copy, const struct runtime_process *original)
{
	const struct go_process *program = original->state;
	struct go_process *plugin = copy->state;

	if (!plugin->facts.is_plugin || program->facts.is_plugin ||
	    !has_symbol(original->file, "runtime.firstmoduledata"))
		return false;
	plugin->facts.knows_version = program->facts.knows_version;
	return true;
}

static void close_process(struct runtime_process *process)
{
	struct go_process *go = process->state;

	vec_for_each(known, &go->files)
		elf_file__put(known->file);
	vec_free(&go->files);
	hashmap__clear(&go->steps);
	free(go);
}

static void name_from_tables(void *context, struct elf_file *file, uint64_t address,
			     struct frame_sink *sink)
{
	struct go_code code;

	if (go_process__code(context, file, &code))
		go_code__add_frames(&code, address, sink);
}

/* For the stacks that are the runtime's alone. */
static bool is_internal(const char *name)
{
	return text_starts_with(name, "runtime.(*mcache).") ||
	       text_starts_with(name, "runtime.mallocgc") || !strcmp(name, "runtime.newobject");
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	uint64_t span_class = snapshot->tags[GO_TAG_SPAN_CLASS];

	(void)context;
	if (snapshot->probe_id == GO_LARGE)
		name_size_class("large", snapshot->block_size, name, size);
	else if (span_class == GO_TINY_SPAN_CLASS)
		snprintf(name, size, "no pointers, up to 16 B");
	else
		snprintf(name, size, "%spointers, %u B",
			 span_class & GO_CLASS_HAS_NO_POINTERS ? "no " : "",
			 (unsigned int)snapshot->block_size);
}

const struct runtime go_runtime = {
	.name = "go",
	.pause_kinds = {
		[GO_OTHER_STOP] = { "other", .is_other_stop = true },
		[GO_SWEEP_TERMINATION] = { "sweep-termination" },
		[GO_MARK_TERMINATION] = { "mark-termination" },
		[GO_HEAP_DUMP] = { "heap-dump", .is_other_stop = true },
		[GO_GOROUTINE_PROFILE] = { "goroutine-profile", .is_other_stop = true },
		[GO_STACK_DUMP] = { "stack-dump", .is_other_stop = true },
		[GO_READ_MEM_STATS] = { "read-mem-stats", .is_other_stop = true },
		[GO_ALL_THREADS_SYSCALL] = { "all-threads-syscall", .is_other_stop = true },
		[GO_MAX_PROCS] = { "gomaxprocs", .is_other_stop = true },
		[GO_TRACE] = { "execution-trace", .is_other_stop = true },
	},
	.recognise = recognise,
	.reader = READER_go,
	.refills = true,
	.open = open_process,
	.join = join,
	.close = close_process,
	.read_allocated = read_allocated,
	.language = {
		.name_from_tables = name_from_tables,
		.walk = go_walk,
		.is_internal = is_internal,
		.name_type = name_type,
	},
};
