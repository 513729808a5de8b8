#include "inject/injection.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "gctrace/sampler_library.h"
#include "inject/borrow.h"
#include "inject/detours.h"
#include "profile/diagnose.h"
#include "runtime/runtime.h"
#include "target/elf_image.h"
#include "util/clock.h"
#include "util/units.h"

#define PAGE 4096
#define RETURN_NS (5 * NS_PER_S)
#define LINGER_NS (10 * NS_PER_MS)
#define POLL_US 50
/* For a fork that began before the library's handlers were there, or an object being loaded. */
#define SETTLE_US 10000
#define MAX_PASSES 4
#define SWITCH_NS (5 * NS_PER_S)
#define MAX_ERRNO 4095

struct injection {
	struct process process;
	struct elf_cache *files;
	struct address_space space;
	struct survey survey;
	struct borrower borrower;
	uint64_t interval;

	/* The library in the process; its base is 0 until it is there. */
	uint64_t base;
	struct elf_file *library; /* the address space's */
	uint64_t entry;
	uint64_t state_address;
	struct injection_state state;

	bool has_begun;
	bool has_called_exec;
	struct injection_state at_start;
	uint64_t longest_run_ns;
};

/* The survey's files must stay open meanwhile. */
static void read_code(struct injection *injection)
{
	struct address_space before = injection->space;

	injection->space = (struct address_space){ 0 };
	process__find_thread(&injection->process);
	address_space__read(&injection->space, &injection->process, injection->files);
	address_space__clear(&before);
}

/* Again before each run of the stub, since the process may have called exec. */
static int take_survey(struct injection *injection, struct error *error)
{
	read_code(injection);
	return survey__take(&injection->survey, &injection->process, &injection->space, error);
}

struct injection *injection__new(int pid, struct error *error)
{
	struct injection *injection = xcalloc(1, sizeof(*injection));

	injection->files = elf_cache__new();
	injection->borrower.survey = &injection->survey;
	injection->borrower.points = safe_points__new(&injection->survey);
	if (!process__check(&injection->process, process__open(&injection->process, pid), error) &&
	    !take_survey(injection, error))
		return injection;
	injection__free(injection);
	return NULL;
}

void injection__free(struct injection *injection)
{
	if (!injection)
		return;
	safe_points__free(injection->borrower.points);
	address_space__clear(&injection->space);
	elf_cache__free(injection->files);
	process__close(&injection->process);
	free(injection);
}

static bool read_state(struct injection *injection)
{
	return process__read(&injection->process, injection->state_address, &injection->state,
			     sizeof(injection->state));
}

/* Two gctraces at once may each have loaded a copy. One that is in use comes first. */
static bool find_library(struct injection *injection)
{
	injection->base = 0;
	vec_for_each(mapping, &injection->space.mappings) {
		uint64_t address = elf_file__symbol_address(mapping->file, INJECTION_STATE_SYMBOL),
			 base;
		struct injection_state state;

		if (!address || !mapping__bias(mapping, &base) ||
		    !process__read(&injection->process, base + address, &state, sizeof(state)) ||
		    !state.version || (injection->base && !state.is_redirected))
			continue;
		injection->base = base;
		injection->library = mapping->file;
		injection->entry = elf_file__part(mapping->file, ELF_PART_MAIN)->header.e_entry;
		injection->state_address = base + address;
		injection->state = state;
	}
	return injection->base;
}

static void describe_image(struct stub_frame *frame)
{
	const Elf64_Ehdr *header = (const void *)library_image;
	const Elf64_Phdr *data = (const Elf64_Phdr *)(library_image + header->e_phoff) + 1;

	frame->entry = header->e_entry;
	frame->image_size = (uint64_t)(library_image_end - library_image);
	frame->code_size = data->p_vaddr;
	frame->data_size = roundup(data->p_filesz, PAGE);
	frame->whole_size = data->p_vaddr + data->p_memsz;
	frame->linger = to_timespec(LINGER_NS);
	snprintf(frame->name, sizeof(frame->name), SAMPLER_LIBRARY);
}

/* The stub's errno, or 0. Once the thread is back, its stack holds other things. */
static int load_failure(const struct injection *injection, const struct stub_run *stub_run,
			uint64_t ticket)
{
	struct {
		int64_t failure;
		uint64_t ticket;
	} seen;

	if (!process__read(&injection->process, stub_run->frame + STUB_FAILURE, &seen,
			   sizeof(seen)))
		return 0;
	return seen.ticket == ticket && seen.failure < 0 && seen.failure >= -MAX_ERRNO
		       ? (int)-seen.failure
		       : 0;
}

static bool has_served(struct injection *injection, const struct injection_request *request,
		       uint64_t ticket_before)
{
	if (request->command != INJECTION_SET_UP)
		return read_state(injection) && injection->state.ticket != ticket_before;
	read_code(injection);
	return find_library(injection);
}

static int await_return(struct injection *injection, const struct injection_request *request,
			const struct stub_run *stub_run, struct error *error)
{
	const struct process *process = &injection->process;
	uint64_t ticket_before = injection->state.ticket;

	while (!has_served(injection, request, ticket_before)) {
		int failure = load_failure(injection, stub_run, request->ticket);

		if (failure)
			return refuse_injection(process, true, error,
						"it could not map the library: %s",
						strerror(failure));
		if (process__has_ended(process))
			return -ESRCH;
		if (now_ns() > stub_run->start_ns + RETURN_NS)
			return refuse_injection(
				process, true, error,
				"thread %d was not seen to finish; it goes on by itself",
				injection->borrower.last_tid);
		usleep(POLL_US);
	}
	injection->longest_run_ns = MAX(injection->longest_run_ns, now_ns() - stub_run->start_ns);
	return 0;
}

static int run(struct injection *injection, enum injection_command command, struct error *error)
{
	const struct survey *survey = &injection->survey;
	struct stub_frame frame = {
		.all_signals = UINT64_MAX,
		.base = injection->base,
		.entry = injection->entry,
		.request = { .ticket = now_ns(),
			     .command = command,
			     .interval = injection->interval,
			     .iterate_objects = survey->iterate_objects,
			     .register_atfork = survey->register_atfork,
			     .errno_location = survey->errno_location,
			     .try_lock = survey->try_lock,
			     .unlock = survey->unlock,
			     .objects_lock = survey->objects_lock },
	};
	struct stub_run stub_run;
	int err;

	if (command == INJECTION_SET_UP)
		describe_image(&frame);
	err = borrower__borrow(&injection->borrower, &frame, &stub_run, error);
	err = err ?: await_return(injection, &frame.request, &stub_run, error);
	if (err == -ESRCH)
		error__set(error, err, "process %d has ended", injection->process.pid);
	return err;
}

/* The library turns a request down while a fork is under way, or the linker's lock is held. */
static int switch_entries(struct injection *injection, enum injection_command command,
			  struct error *error)
{
	const struct injection_state *state = &injection->state;
	uint64_t deadline_ns = now_ns() + SWITCH_NS;
	int passes = 0;

	for (;;) {
		int err = run(injection, command, error);

		if (err || state->other_tracers)
			return err;
		if (!state->is_redirected == (command == INJECTION_RESTORE) &&
		    (!state->unfinished_objects || ++passes == MAX_PASSES))
			return 0;
		if (now_ns() > deadline_ns)
			return refuse_injection(
				&injection->process, true, error,
				"each time it was forking or held the dynamic linker's lock, or its allocator lacks a standard function");
		usleep(SETTLE_US);
	}
}

int injection__begin(struct injection *injection, uint64_t interval, struct error *error)
{
	int err;

	if (injection->survey.is_preloaded ||
	    (injection->has_begun && read_state(injection) && injection->state.is_redirected))
		return 0;
	injection->interval = interval;
	err = take_survey(injection, error);
	if (!err && !find_library(injection)) {
		err = run(injection, INJECTION_SET_UP, error);
		usleep(SETTLE_US);
	}
	if (err)
		return err;
	if (injection->state.version != INJECTION_VERSION)
		return refuse_injection(&injection->process, true, error,
					"it has the library of another release of gctrace");
	injection->has_begun = true;
	write_detours(&injection->survey, injection->library, injection->base);
	err = switch_entries(injection, INJECTION_REDIRECT, error);
	injection->at_start = injection->state;
	return err;
}

static void note_coverage(const struct injection *injection, bool is_live, struct about about)
{
	const struct injection_state *state = &injection->at_start;
	char missed[PROFILE_TEXT_SIZE] = "";
	FILE *text = fmemopen(missed, sizeof(missed), "w");

	if (!text)
		return;
	for (uint32_t i = 0; i < MIN(state->missed_objects, INJECTION_MISSED_NAMES); i++)
		fprintf(text, "%s%.*s", i ? ", " : "", (int)sizeof(state->missed_names[i]),
			*state->missed_names[i] ? state->missed_names[i] : "the program");
	if (state->missed_objects > INJECTION_MISSED_NAMES)
		fprintf(text, " and %u more", state->missed_objects - INJECTION_MISSED_NAMES);
	fclose(text);
	diagnose_injection_coverage(about, missed, state->misses_later_objects, is_live);
}

/* Returns how it was left. */
static const char *restore(struct injection *injection, struct error *error)
{
	static const char idle[] = "The library stays mapped and idle";
	int err = take_survey(injection, error);

	if (process__has_ended(&injection->process) || !injection->space.mappings.count)
		return NULL;
	injection->has_called_exec = !find_library(injection);
	if (injection->has_called_exec)
		return NULL;
	err = err ?: switch_entries(injection, INJECTION_RESTORE, error);
	if (err == -ESRCH)
		return NULL;
	if (err)
		return error->cause;
	return injection->state.other_tracers ? "another tracer is using them" : idle;
}

void injection__end(struct injection *injection, bool is_live, struct profile *profile)
{
	struct about about = about_process(profile, injection->process.pid);
	const char *outcome;
	struct error error;

	if (!injection->has_begun)
		return;
	injection->has_begun = false;
	outcome = restore(injection, &error);
	diagnose_injected(about,
			  MAX(injection->longest_run_ns, injection->borrower.longest_look_ns),
			  injection->state.is_redirected, outcome);
	if (injection->has_called_exec)
		diagnose_injection_unloaded(about);
	note_coverage(injection, is_live, about);
}
