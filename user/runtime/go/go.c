/* Go's runtime, known by its own tables, so that it needs no symbols. */
#include <stdio.h>

#include "runtime/go/locations.h"
#include "runtime/go/process.h"
#include "stack/stack.h"
#include "util/clock.h"
#include "util/text.h"

#define FIRST_TWO_ARGUMENTS (REG_BIT(DWARF_RAX) | REG_BIT(DWARF_RBX))
#define FIRST_FOUR_ARGUMENTS (FIRST_TWO_ARGUMENTS | REG_BIT(DWARF_RCX) | REG_BIT(DWARF_RDI))

static void add_point(struct recognition *found, const struct go_locations *locations,
		      enum go_location which, struct probe_point point)
{
	point.in_body = true;
	point.function = locations->functions[which].range;
	recognition__add_at(found, point.address, point);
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
static struct probe_point start_point(const struct go_locations *locations, uint64_t address,
				      int32_t frame_size)
{
	struct probe_point point = { "startTheWorldWithSema", PAUSE_END, .id = GO_START,
				     .address = address };

	for (int i = 0; i < GO_STARTERS; i++)
		point.places[i] = (struct operand){ (int32_t)(locations->starters[i] - address),
						    OPERAND_REGISTER, REG_IP, sizeof(uint64_t) };
	point.places[GO_STARTERS] =
		(struct operand){ frame_size, OPERAND_MEMORY, REG_SP, sizeof(uint64_t) };
	return point;
}

/* The probe points' kind is always GO_OTHER_STOP, and the reader tells the real one at the end. */
static bool add_pauses(struct recognition *found, struct go_locations *locations)
{
	struct go_layout *layout = &locations->layout;
	uint64_t stop = go_locations__entry(locations, GO_AT_STOP, REG_BIT(DWARF_RAX));
	uint64_t start = go_locations__entry(locations, GO_AT_START, FIRST_FOUR_ARGUMENTS);
	uint64_t stopped =
		layout->features & GO_PASSES_STOPPED ? 0 : go_locations__stopped(locations);
	uint64_t started = go_locations__started(locations);
	struct go_function function;
	int32_t frame_size;

	for (int i = 0; i < GO_STARTERS; i++) {
		if (!locations->starters[i])
			return false;
	}
	if (!stop || !started || !go_code__function_at(locations->code, start, &function))
		return false;
	frame_size = go_code__frame_size(locations->code, &function, start);
	if (frame_size < 0)
		return false;
	add_point(found, locations, GO_AT_STOP,
		  (struct probe_point){ "stopTheWorldWithSema", PAUSE_BEGIN, .id = GO_STOP,
					.address = stop });
	add_point(found, locations, GO_AT_STOP,
		  (struct probe_point){ "stopTheWorldWithSema", PAUSE_STOPPED, .id = GO_STOPPED,
					.address = stopped });
	add_point(found, locations, GO_AT_START, start_point(locations, start, frame_size));
	add_point(found, locations, GO_AT_START,
		  (struct probe_point){ "startTheWorldWithSema", PAUSE_END, .id = GO_STARTED,
					.address = started });
	return true;
}

static bool add_allocations(struct recognition *found, struct go_locations *locations)
{
	uint64_t refill = go_locations__entry(locations, GO_AT_REFILL, FIRST_TWO_ARGUMENTS);
	uint64_t release = go_locations__entry(locations, GO_AT_RELEASE, REG_BIT(DWARF_RAX));
	uint64_t large = go_locations__entry(locations, GO_AT_LARGE, REG_BIT(DWARF_RBX));

	if (!refill || !release || !large || !locations->layout.span_alloc_count)
		return false;
	add_point(found, locations, GO_AT_REFILL,
		  (struct probe_point){ "mcache.refill", ALLOCATES, .id = GO_REFILL,
					.address = refill });
	add_point(found, locations, GO_AT_RELEASE,
		  (struct probe_point){ "mcache.releaseAll", ALLOCATES, .id = GO_RELEASE,
					.address = release });
	add_point(found, locations, GO_AT_LARGE,
		  (struct probe_point){ "mcache.allocLarge", ALLOCATES, .id = GO_LARGE,
					.address = large, .is_direct = true });
	return true;
}

static void plan(struct recognition *found, struct go_locations *locations, int minor,
		 bool is_plugin)
{
	bool has_pauses, has_allocations;

	go_locations__read_layout(locations);
	locations->layout.features = features_of(minor);
	has_pauses = add_pauses(found, locations);
	has_allocations = add_allocations(found, locations);
	found->facts.counts_bytes = locations->layout.total_alloc;
	if (!has_pauses || !has_allocations)
		runtime_facts__lack(
			&found->facts,
			"The code of this Go runtime is not as gctrace expects, so %s%s%s.",
			has_pauses ? "" : "its pauses are not timed",
			has_pauses || has_allocations ? "" : " and ",
			has_allocations ? "" : "its allocations are not sampled");
	else if (!go_is_known(minor) && !is_plugin)
		runtime_facts__lack(
			&found->facts,
			"Go's version is %s, and gctrace knows up to 1.%d: inlined calls are left out of stacks, and stops that are not for GC have no kind.",
			found->facts.version[0] ? found->facts.version : "not in the file",
			GO_LAST_KNOWN_MINOR);
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct go_facts *go = found->own_facts;
	struct go_code code = { file, &go->module };
	struct go_locations locations;
	uint64_t first_module;
	bool has_runtime;
	int minor;

	if (!elf_file__has_section(file, ".noptrdata"))
		return false;
	minor = go_read_version(file, found->facts.version, sizeof(found->facts.version));
	if (!go_module__find(&go->module, file)) {
		runtime_facts__lack(
			&found->facts,
			"This Go program is not traced: its table of functions is not that of Go 1.%d to 1.%d.",
			GO_FIRST_KNOWN_MINOR, GO_LAST_KNOWN_MINOR);
		return true;
	}
	if (!go_locations__open(&locations, &code))
		return false;
	first_module = elf_file__symbol_address(file, "runtime.firstmoduledata");
	go->can_load_plugins = first_module && first_module == go->module.address;
	go->is_plugin = first_module && first_module != go->module.address;
	go->knows_version = go_is_known(minor);
	/* Under -linkshared, a library has it. */
	has_runtime = locations.has_runtime;
	if (has_runtime)
		plan(found, &locations, minor, go->is_plugin);
	go->layout = locations.layout;
	/* A plugin has this counter too, but nothing adds to it. */
	if (go->is_plugin)
		go->layout.total_alloc = 0;
	go_locations__close(&locations);
	return has_runtime;
}

static bool read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	const struct go_state *state = process->reader_state;

	return state->layout.total_alloc &&
	       process__read(process->process, state->layout.total_alloc, bytes, sizeof(*bytes));
}

static void open_process(struct runtime_process *process)
{
	const struct go_facts *go = process->own_facts;
	struct go_state *state = process->reader_state;
	uint64_t allocated;

	state->run = now_ns();
	state->layout = go->layout;
	runtime_process__relocate(process, &state->layout.total_alloc);
	runtime_process__relocate(process, &state->layout.heap_marked);
	runtime_process__relocate(process, &state->layout.pause_start);
	runtime_process__relocate(process, &state->layout.g_slot);
	if (read_allocated(process, &allocated))
		state->reported = allocated;
}

/* Go loads only a plugin of the program's own version, so the program's layout holds for both. */
static bool is_copy_of(const struct runtime_process *copy, const struct runtime_process *original)
{
	const struct go_facts *plugin = copy->own_facts, *program = original->own_facts;

	return plugin->is_plugin && program->can_load_plugins;
}

/* For the stacks that are the runtime's alone. */
static bool is_internal(const char *name)
{
	return text_starts_with(name, "runtime.(*mcache).") ||
	       text_starts_with(name, "runtime.mallocgc") || !strcmp(name, "runtime.newobject");
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	const struct go_details *details = snapshot->details;

	(void)context;
	if (snapshot->probe_id == GO_LARGE)
		name_size_class("large", snapshot->block_size, name, size);
	else if (details->span_class == GO_TINY_SPAN_CLASS)
		snprintf(name, size, "no pointers, up to 16 B");
	else
		snprintf(name, size, "%spointers, %u B",
			 details->span_class & GO_CLASS_HAS_NO_POINTERS ? "no " : "",
			 (unsigned int)snapshot->block_size);
}

extern const struct reader_image go_reader;

const struct runtime go_runtime = {
	.name = "go",
	.kind = RUNTIME_COLLECTOR,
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
	.facts_size = sizeof(struct go_facts),
	.reader = &go_reader,
	.open = open_process,
	.is_copy_of = is_copy_of,
	.read_allocated = read_allocated,
	.language = {
		.open = go_open_names,
		.close = go_close_names,
		.name_from_tables = go_name_from_tables,
		.walk = go_walk,
		.is_internal = is_internal,
		.name_type = name_type,
	},
};
