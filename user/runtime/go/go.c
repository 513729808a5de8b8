/* Go's runtime, known by its own tables, so that it needs no symbols. */
#include <stdio.h>

#include "runtime/go/landmarks.h"
#include "runtime/go/process.h"
#include "stack/stack.h"
#include "util/clock.h"
#include "util/text.h"

#define BIT(reg) (1U << (reg))
#define FIRST_TWO_ARGUMENTS (BIT(DWARF_RAX) | BIT(DWARF_RBX))
#define FIRST_FOUR_ARGUMENTS (FIRST_TWO_ARGUMENTS | BIT(DWARF_RCX) | BIT(DWARF_RDI))

_Static_assert(sizeof(struct go_facts) <= sizeof(((struct runtime_facts *)0)->own), "too large");

static void add_site(struct runtime_facts *facts, const struct go_landmarks *marks,
		     enum go_landmark which, struct probe_site site)
{
	site.in_body = true;
	site.function = marks->functions[which].range;
	if (site.address)
		runtime_facts__add_found(facts, site);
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

/* The sites' kind is always GO_OTHER_STOP, and the reader tells the real one at the end. */
static bool add_pauses(struct runtime_facts *facts, struct go_landmarks *marks)
{
	struct go_layout *layout = &marks->layout;
	bool passes_times = layout->features & GO_PASSES_TIMES;
	uint64_t stop = go_landmarks__entry(
		marks, GO_AT_STOP, layout->features & GO_REASON_IS_NUMBER ? BIT(DWARF_RAX) : 0);
	uint64_t start =
		go_landmarks__entry(marks, GO_AT_START, passes_times ? FIRST_FOUR_ARGUMENTS : 0);
	uint64_t stopped = layout->features & GO_PASSES_STOPPED ? 0 : go_landmarks__stopped(marks);
	uint64_t started = go_landmarks__started(marks);
	struct go_function function;
	int32_t frame_size;

	for (int i = 0; i < GO_STARTERS; i++) {
		if (!layout->starters[i])
			return false;
	}
	if (!stop || !go_code__function_at(marks->code, start, &function))
		return false;
	frame_size = go_code__frame_size(marks->code, &function, start);
	if (frame_size < 0)
		return false;
	layout->features |= started ? GO_HAS_STARTED_SITE : 0;
	add_site(facts, marks, GO_AT_STOP,
		 (struct probe_site){ "stopTheWorldWithSema", PAUSE_BEGIN, .point = GO_STOP,
				      .address = stop });
	add_site(facts, marks, GO_AT_STOP,
		 (struct probe_site){ "stopTheWorldWithSema", PAUSE_STOPPED, .point = GO_STOPPED,
				      .address = stopped });
	add_site(facts, marks, GO_AT_START,
		 (struct probe_site){
			 "startTheWorldWithSema", PAUSE_END, .point = GO_START, .address = start,
			 .places = { { frame_size, OPERAND_MEMORY, REG_SP, sizeof(uint64_t) } } });
	add_site(facts, marks, GO_AT_START,
		 (struct probe_site){ "startTheWorldWithSema", PAUSE_END, .point = GO_STARTED,
				      .address = started });
	return true;
}

static bool add_allocations(struct runtime_facts *facts, struct go_landmarks *marks)
{
	uint64_t refill = go_landmarks__entry(marks, GO_AT_REFILL, FIRST_TWO_ARGUMENTS);
	uint64_t release = go_landmarks__entry(marks, GO_AT_RELEASE, BIT(DWARF_RAX));
	uint64_t large = go_landmarks__entry(marks, GO_AT_LARGE, BIT(DWARF_RBX));

	if (!refill || !release || !large || !marks->layout.span_alloc_count)
		return false;
	add_site(facts, marks, GO_AT_REFILL,
		 (struct probe_site){ "mcache.refill", ALLOCATES, .point = GO_REFILL,
				      .address = refill });
	add_site(facts, marks, GO_AT_RELEASE,
		 (struct probe_site){ "mcache.releaseAll", ALLOCATES, .point = GO_RELEASE,
				      .address = release });
	add_site(facts, marks, GO_AT_LARGE,
		 (struct probe_site){ "mcache.allocLarge", ALLOCATES, .point = GO_LARGE,
				      .address = large, .is_direct = true });
	return true;
}

static void plan(struct runtime_facts *facts, struct go_landmarks *marks, int minor)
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
	else if (!go_is_known(minor))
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
	struct go_landmarks marks;
	int minor;

	if (!elf_file__has_section(file, ".noptrdata"))
		return false;
	minor = go_read_version(file, facts->version, sizeof(facts->version));
	if (!go_module__find(&own.module, file, minor)) {
		runtime_facts__lack(
			facts,
			"This Go program is not traced: its table of functions is not that of Go 1.%d to 1.%d.",
			GO_FIRST_KNOWN_MINOR, GO_LAST_KNOWN_MINOR);
		return true;
	}
	if (!go_landmarks__open(&marks, &code))
		return false;
	plan(facts, &marks, minor);
	own.layout = marks.layout;
	memcpy(facts->own, &own, sizeof(own));
	go_landmarks__close(&marks);
	return true;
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
	go->code = (struct go_code){ process->file, &go->facts.module };
	state->run = now_ns();
	state->layout = go->facts.layout;
	for (int i = 0; i < GO_STARTERS; i++)
		relocate(&state->layout.starters[i], process->bias);
	relocate(&state->layout.total_alloc, process->bias);
	relocate(&state->layout.heap_marked, process->bias);
	relocate(&state->layout.pause_start, process->bias);
	relocate(&state->layout.g_slot, process->bias);
	if (read_allocated(process, &allocated))
		state->reported = allocated;
}

static void close_process(struct runtime_process *process)
{
	struct go_process *go = process->state;

	hashmap__clear(&go->steps);
	free(go);
}

static void name_from_tables(void *context, struct elf_file *file, uint64_t address,
			     struct frame_sink *sink)
{
	const struct go_process *go = ((struct runtime_process *)context)->state;

	if (file == go->code.file)
		go_code__add_frames(&go->code, address, sink);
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
	if (snapshot->point == GO_LARGE)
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
	.close = close_process,
	.read_allocated = read_allocated,
	.language = {
		.name_from_tables = name_from_tables,
		.walk = go_walk,
		.is_internal = is_internal,
		.name_type = name_type,
	},
};
