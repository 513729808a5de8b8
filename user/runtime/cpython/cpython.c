/*
 * CPython, in an executable or in libpython. Its own heap has no slow path to sample, so it has
 * pauses, and lends its frames to the samples of the allocator below.
 */
#include <stdio.h>

#include "runtime/cpython/collector.h"
#include "runtime/cpython/layout.h"
#include "runtime/interpreter.h"
#include "runtime/runtime.h"

#define FIRST_WITH_INNER_CALLBACKS 0x030d0000

static const struct probe_point usdt_probes[] = {
	{ "usdt/python/gc__start", PAUSE_BEGIN, .kind = CPYTHON_COLLECTION, .id = CPYTHON_GC_START,
	  .operands = { ARG(0) } },
	{ "usdt/python/gc__done", PAUSE_END, .kind = CPYTHON_COLLECTION, .id = CPYTHON_GC_DONE,
	  .operands = { ARG(0) } },
	{ 0 },
};

/* 0 before 3.11. */
static uint32_t read_version(struct elf_file *file)
{
	uint32_t version;

	read_variable(file, "Py_Version", &version, sizeof(version));
	return version;
}

/* With the file's own addresses. False, leaving it as it is, unless its layouts are known. */
static bool find_state(struct elf_file *file, struct cpython_state *state)
{
	struct cpython_debug_offsets offsets = { 0 };
	struct elf_symbol runtime, code_type;
	struct cpython_layout layout;

	/* Py_TRACE_REFS, which has this symbol, gives each object a longer header up to 3.12. */
	if (!elf_file__symbol(file, "_PyRuntime", &runtime) ||
	    !elf_file__symbol(file, "PyCode_Type", &code_type) ||
	    has_symbol(file, "PyModule_Create2TraceRefs"))
		return false;
	elf_file__read(file, runtime.address, &offsets, sizeof(offsets));
	if (!cpython_find_layout(read_version(file), &offsets, &layout))
		return false;
	*state = (struct cpython_state){ runtime.address, code_type.address, layout };
	return true;
}

static void open_process(struct runtime_process *process)
{
	const struct cpython_state *in_file = process->own_facts;
	struct cpython_state *state = process->reader_state;

	*state = *in_file;
	runtime_process__relocate(process, &state->runtime);
	runtime_process__relocate(process, &state->code_type);
}

/* The call's own probes stay: the collections at exit run no callbacks. */
static void leave_out_callbacks(struct elf_file *file, uint64_t collector,
				struct recognition *found)
{
	struct probe_point point = { "gc_collect_main", OBSERVES, .kind = CPYTHON_COLLECTION,
				     .id = CPYTHON_CALLED_BACK, .in_body = true };
	struct cpython_callbacks callbacks;

	if (!cpython_find_callbacks(file, collector, &callbacks)) {
		runtime_facts__lack(
			&found->facts,
			"The calls of gc.callbacks were not found in this build of CPython, so its pauses include the time of any callbacks.");
		return;
	}
	recognition__add_at(found, callbacks.after_start, point);
	point.role = PAUSE_END;
	point.id = CPYTHON_CALLING_BACK;
	recognition__add_at(found, callbacks.before_stop, point);
}

/* Returns what an unknown version gets of its pauses, or NULL if there are none to be had. */
static const char *add_pause_points(struct elf_file *file, bool is_known, struct recognition *found)
{
	struct probe_point call = { "gc_collect_main",		PAUSE_CALL,
				    .kind = CPYTHON_COLLECTION, .id = CPYTHON_COLLECTING,
				    .operands = { ARG(0) },	.end_id = CPYTHON_COLLECTED };

	if (has_usdt(file, "python:gc__start") && has_usdt(file, "python:gc__done")) {
		recognition__add(found, "", usdt_probes);
		return "pauses are timed";
	}
	call.address = cpython_find_collector(file);
	if (!call.address)
		return NULL;
	recognition__add_at(found, call.address, call);
	if (is_known && read_version(file) >= FIRST_WITH_INNER_CALLBACKS)
		leave_out_callbacks(file, call.address, found);
	return "each call of its collector is timed, with no generation and perhaps with its callbacks";
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	const char *pauses;
	uint32_t version;
	bool is_known;

	if (!has_symbol(file, "_PyEval_EvalFrameDefault") || !has_symbol(file, "PyGC_Collect"))
		return false;
	version = read_version(file);
	if (version)
		snprintf(found->facts.version, sizeof(found->facts.version), "%u.%u.%u",
			 version >> 24, version >> 16 & 0xff, version >> 8 & 0xff);
	is_known = find_state(file, found->own_facts);
	pauses = add_pause_points(file, is_known, found);
	if (!is_known)
		runtime_facts__lack(
			&found->facts,
			"CPython's version is %s, and gctrace knows the usual builds of the releases %s: %s, but stacks have no Python frames.",
			version ? found->facts.version : "before 3.11", CPYTHON_KNOWN_VERSIONS,
			pauses ?: "malloc is sampled and pauses are not timed");
	else if (!pauses)
		runtime_facts__lack(
			&found->facts,
			"CPython's collector was not found in this build, so its pauses are not timed. Install its debug symbols.");
	return true;
}

extern const struct reader_image cpython_reader;

const struct runtime cpython_runtime = {
	.name = "cpython",
	.kind = RUNTIME_INTERPRETER,
	.pause_kinds = { { "gen0" },
			 { "gen1" },
			 { "gen2" },
			 [CPYTHON_COLLECTION] = { "collection" } },
	.recognise = recognise,
	.facts_size = sizeof(struct cpython_state),
	.reader = &cpython_reader,
	.program_name = "python",
	.unseen_by_malloc = "Python objects of up to 512 bytes",
	.open = open_process,
	.language = { .walk = interpreter_walk },
};
