/* Ruby with its default collector. It has pauses, and lends its frames to malloc's samples. */
#include "runtime/interpreter.h"
#include "runtime/ruby/globals.h"
#include "runtime/ruby/probe_points.h"
#include "util/text.h"

#define KNOWN_VERSIONS "3.1 to 4.0"

/*
 * From vm_core.h, internal/class.h, and gc.c or gc/default/default.c. The counts of freed objects
 * lie deep in the object space, so they are trusted only if profile.count is where it was in that
 * build.
 */
static const struct release {
	const char *prefix;
	uint32_t count;
	struct ruby_layout layout;
} releases[] = {
	{ "3.1.",
	  440,
	  { .minor_flag = 1 << 9,
	    .freed = 448,
	    .freed_counters = 1,
	    .thread_ec = 40,
	    .frame_size = 64,
	    .insns_info = 120,
	    .has_narrow_slots = true,
	    .singleton_flag = 1 << 12,
	    .has_iv_table = true } },
	{ "3.2.",
	  1280,
	  { .minor_flag = 1 << 9,
	    .freed = 1288,
	    .freed_counters = 1,
	    .thread_ec = 48,
	    .frame_size = 64,
	    .insns_info = 112 } },
	{ "3.3.",
	  1392,
	  { .minor_flag = 1 << 10,
	    .freed = 88,
	    .freed_stride = 224,
	    .freed_counters = RUBY_HEAPS,
	    .thread_ec = 48,
	    .frame_size = 56,
	    .insns_info = 112,
	    .singleton_flag = 1 << 12,
	    .classpath = 152,
	    .attached_object = 128 } },
	{ "3.4.",
	  1008,
	  { .minor_flag = 1 << 10,
	    .freed = 80,
	    .freed_stride = 144,
	    .freed_counters = RUBY_HEAPS,
	    .thread_ec = 48,
	    .frame_size = 56,
	    .insns_info = 112,
	    .singleton_flag = 1 << 13,
	    .classpath = 152,
	    .attached_object = 128 } },
	{ "4.0.",
	  1048,
	  { .minor_flag = 1 << 10,
	    .freed = 88,
	    .freed_stride = 152,
	    .freed_counters = RUBY_HEAPS,
	    .thread_ec = 48,
	    .frame_size = 56,
	    .insns_info = 112,
	    .singleton_flag = 1 << 13,
	    .classpath = 152,
	    .attached_object = 136 } },
};

static void read_version(struct elf_file *file, char *version, size_t size)
{
	read_variable(file, "ruby_version", version, size - 1);
	version[strspn(version, "0123456789.")] = '\0';
}

static const struct release *find_release(const char *version)
{
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
		if (text_starts_with(version, releases[i].prefix))
			return &releases[i];
	}
	return NULL;
}

static void open_process(struct runtime_process *process)
{
	const struct ruby_state *in_file = process->own_facts;
	struct ruby_state *state = process->reader_state;

	*state = *in_file;
	runtime_process__relocate(process, &state->objspace.root);
	runtime_process__relocate(process, &state->symbol_ids);
}

static void inspect(struct decoder *decoder, struct recognition *found)
{
	const struct release *release = find_release(found->facts.version);
	struct ruby_state *state = found->own_facts;
	bool has_pauses = ruby_find_objspace(decoder, &state->objspace) &&
			  ruby_find_pause_points(decoder, state->objspace.flags, found);

	if (!release) {
		runtime_facts__lack(
			&found->facts,
			"Ruby's version is %s, and gctrace knows %s: %s, and stacks have no Ruby frames.",
			found->facts.version[0] ? found->facts.version : "not in the file",
			KNOWN_VERSIONS,
			has_pauses ? "pauses have no kind" : "pauses are not timed");
		return;
	}
	state->layout = release->layout;
	if (state->objspace.count != release->count)
		state->layout.freed_counters = 0;
	state->symbol_ids = ruby_find_symbol_ids(decoder);
	if (!has_pauses)
		runtime_facts__lack(
			&found->facts,
			"The collector of this build of Ruby is not compiled as gctrace expects, so its pauses are not timed.");
	else if (!state->symbol_ids)
		runtime_facts__lack(
			&found->facts,
			"Ruby's table of symbols was not found, so methods that are written in C have no names. Install its debug symbols.");
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct decoder decoder;

	if (!has_symbol(file, "rb_gc_count") || !has_symbol(file, "ruby_init") ||
	    !decoder__open(&decoder, file))
		return false;
	read_version(file, found->facts.version, sizeof(found->facts.version));
	inspect(&decoder, found);
	decoder__close(&decoder);
	return true;
}

extern const struct reader_image ruby_reader;

const struct runtime ruby_runtime = {
	.name = "ruby",
	.kind = RUNTIME_INTERPRETER,
	.pause_kinds = {
		[RUBY_COLLECTION] = { "collection" },
		[RUBY_MINOR] = { "minor" },
		[RUBY_MAJOR] = { "major" },
		[RUBY_MARK] = { "mark" },
		[RUBY_SWEEP] = { "sweep" },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct ruby_state),
	.reader = &ruby_reader,
	.program_name = "ruby",
	.unseen_by_malloc = "small Ruby objects, which live in the slots of Ruby's own heap",
	.open = open_process,
	.language = { .walk = interpreter_walk },
};
