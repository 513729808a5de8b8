#include "inject/survey.h"

#include <cpuid.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "gctrace/sampler_library.h"
#include "inject/stub.h"
#include "runtime/plan.h"
#include "target/elf_image.h"
#include "util/text.h"

#define MAX_OBJECTS_BEFORE_LIBC 1024
#define MAX_LINKER_STATE 8192
#define SECCOMP_STRICT 1

int refuse_injection(const struct process *process, bool can_preload, struct error *error,
		     const char *format, ...)
{
	char reason[512];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	error__set(error, -ENOTSUP, "cannot inject into process %d: %s", process->pid, reason);
	return error__cure(
		error, -ENOTSUP,
		"leave out --inject to sample it with probes, and add --budget none for exact totals%s",
		can_preload ? "; or start it with LD_PRELOAD=" SAMPLER_LIBRARY : "");
}

bool survey__is_c_library(const struct survey *survey, struct elf_file *file)
{
	/* The second was a file of its own until glibc 2.34. */
	return file == survey->libc ||
	       text_starts_with(lbasename(elf_file__path(file)), "libpthread");
}

static const struct mapping *find_definition(const struct survey *survey, const char *name,
					     uint64_t *address)
{
	vec_for_each(mapping, &survey->space->mappings) {
		uint64_t found = mapping->file ? elf_file__symbol_address(mapping->file, name) : 0;

		if (found && mapping__bias(mapping, address)) {
			*address += found;
			return mapping;
		}
	}
	return NULL;
}

static const struct mapping *mapping_with_bias(const struct survey *survey, uint64_t wanted)
{
	vec_for_each(mapping, &survey->space->mappings) {
		uint64_t bias;

		if (mapping->file && mapping__bias(mapping, &bias) && bias == wanted)
			return mapping;
	}
	return NULL;
}

/* What is mapped after the end of the last segment of code is nobody's. */
static void find_room_for_stub(struct survey *survey, const struct mapping *mapping, uint64_t bias)
{
	const struct elf_image *image = elf_file__part(mapping->file, ELF_PART_MAIN);
	uint64_t start = mapping->end - (uint64_t)(stub_code_end - stub_code);

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type == PT_LOAD && bias + segment->p_vaddr < mapping->end &&
		    bias + segment->p_vaddr + segment->p_memsz > start)
			return;
	}
	survey->stub = survey->stub ?: start;
}

static uint64_t address_in(struct elf_file *file, uint64_t bias, const char *name)
{
	uint64_t address = elf_file__symbol_address(file, name);

	return address ? address + bias : 0;
}

/* In the linker's order, up to the C library. None of those can be unloaded. */
static void read_objects(struct survey *survey, uint64_t debug_address)
{
	struct link_map object = { 0 };
	struct r_debug debug;

	if (process__read(survey->process, debug_address, &debug, sizeof(debug)))
		object.l_next = debug.r_map;
	for (int i = 0; i < MAX_OBJECTS_BEFORE_LIBC && !survey->libc; i++) {
		const struct mapping *mapping;
		struct elf_file *file;

		if (!process__read(survey->process, (uintptr_t)object.l_next, &object,
				   sizeof(object)))
			return;
		mapping = mapping_with_bias(survey, object.l_addr);
		if (!mapping)
			continue;
		file = mapping->file;
		if (!survey->allocator && has_symbol(file, "malloc")) {
			survey->allocator = file;
			survey->allocator_bias = object.l_addr;
		}
		if (!has_symbol(file, "__vdso_clock_gettime"))
			find_room_for_stub(survey, mapping, object.l_addr);
		if (!has_symbol(file, "gnu_get_libc_version"))
			continue;
		survey->libc = file;
		survey->iterate_objects = address_in(file, object.l_addr, "dl_iterate_phdr");
		survey->register_atfork = address_in(file, object.l_addr, "__register_atfork");
		survey->errno_location = address_in(file, object.l_addr, "__errno_location");
	}
}

static bool is_recursive(const pthread_mutex_t *mutex)
{
	return mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE && !mutex->__data.__list.__prev &&
	       !mutex->__data.__list.__next;
}

/* _dl_load_lock and _dl_load_write_lock are the first two mutexes in a row in _rtld_global. */
static void find_objects_lock(struct survey *survey, uint64_t linker_state)
{
	uint64_t words[MAX_LINKER_STATE / sizeof(uint64_t)];
	struct elf_symbol symbol = { 0 };
	pthread_mutex_t pair[2];
	size_t size;

	elf_file__symbol(survey->linker, "_rtld_global", &symbol);
	size = MIN(symbol.size, sizeof(words));
	if (!process__read(survey->process, linker_state, words, size))
		return;
	for (size_t at = 0; at + sizeof(pair) <= size && !survey->objects_lock;
	     at += sizeof(*words)) {
		memcpy(pair, &words[at / sizeof(*words)], sizeof(pair));
		if (is_recursive(&pair[0]) && is_recursive(&pair[1]))
			survey->objects_lock = linker_state + at + sizeof(pthread_mutex_t);
	}
}

/* Until glibc 2.34 they were in libpthread, without which a process had one thread. */
static void find_lock_functions(struct survey *survey)
{
	vec_for_each(mapping, &survey->space->mappings) {
		uint64_t bias;

		if (survey->try_lock || !mapping->file ||
		    !survey__is_c_library(survey, mapping->file) || !mapping__bias(mapping, &bias))
			continue;
		survey->try_lock = address_in(mapping->file, bias, "pthread_mutex_trylock");
		survey->unlock = address_in(mapping->file, bias, "pthread_mutex_unlock");
	}
}

/* The name of a malloc-like allocator in the file, or NULL. */
static const char *allocator_in(struct elf_file *file)
{
	builtin_plan_for_file(file);
	return allocator_plan_of(file) ? allocator_plan_of(file)->runtime->name : NULL;
}

static bool can_stand_before(struct elf_file *file)
{
	return allocator_in(file) && has_symbol(file, "realloc") && has_symbol(file, "free") &&
	       !plan__reenters_wrapper(allocator_plan_of(file));
}

static struct elf_file *program_of(const struct survey *survey)
{
	vec_for_each(mapping, &survey->space->mappings) {
		if (mapping->file && process__runs(survey->process, mapping->file))
			return mapping->file;
	}
	return NULL;
}

static int check_files(struct survey *survey, struct error *error)
{
	const struct process *process = survey->process;
	struct elf_file *program = program_of(survey);
	const struct mapping *linker;
	uint64_t linker_state, bias;

	if (!program)
		return refuse_injection(process, false, error, "its program's file cannot be read");
	if (!elf_file__has_section(program, ".interp") && !has_symbol(program, "_rtld_global"))
		return refuse_injection(process, false, error, "it is a static program");
	linker = find_definition(survey, "_rtld_global", &linker_state);
	if (!linker)
		return refuse_injection(process, false, error, "its C library is not glibc");
	survey->linker = linker->file;
	mapping__bias(linker, &bias);
	find_room_for_stub(survey, linker, bias);
	read_objects(survey, address_in(survey->linker, bias, "_r_debug"));
	find_objects_lock(survey, linker_state);
	find_lock_functions(survey);
	if (!survey->allocator || !survey->iterate_objects || !survey->register_atfork ||
	    !survey->errno_location || !survey->objects_lock)
		return refuse_injection(
			process, true, error,
			"its C library is not loaded yet, or is not one that gctrace knows");
	if (survey->allocator == program || allocator_in(program))
		return refuse_injection(
			process, false, error,
			"its allocator (%s) is linked into the executable, and is called directly",
			allocator_in(program) ?: "its own");
	survey->is_preloaded = has_symbol(survey->allocator, SAMPLER_WRAPS_SYMBOL);
	if (!survey->is_preloaded && !can_stand_before(survey->allocator))
		return refuse_injection(
			process, false, error,
			"its malloc is that of %s, which lacks realloc or free, or calls its own functions as the program does",
			elf_file__path(survey->allocator));
	return 0;
}

static bool has_xsave(void)
{
	unsigned int unused, features = 0;

	return __get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_OSXSAVE;
}

static int check_state(const struct survey *survey, struct error *error)
{
	const struct process *process = survey->process;
	long tracer = thread_status_number(process->tid, "TracerPid:");

	if (tracer > 0)
		return refuse_injection(process, true, error,
					"it is being debugged, by process %ld",
					thread_status_number((int)tracer, "Tgid:"));
	if (thread_state(process->tid) == 'T')
		return refuse_injection(process, true, error, "it is stopped");
	if (thread_status_number(process->tid, "Seccomp:") == SECCOMP_STRICT)
		return refuse_injection(process, false, error, "it is in seccomp's strict mode");
	if (process__file_size_limit(process) < (uint64_t)(library_image_end - library_image))
		return refuse_injection(
			process, true, error,
			"its limit on the size of files leaves no room for the library");
	if (!survey->stub)
		return refuse_injection(process, true, error,
					"none of its files has room at the end of its code");
	if (!has_xsave())
		return refuse_injection(process, true, error, "this processor has no XSAVE");
	return 0;
}

int survey__take(struct survey *survey, const struct process *process,
		 const struct address_space *space, struct error *error)
{
	int err;

	*survey = (struct survey){ .process = process, .space = space };
	err = check_files(survey, error);
	return err || survey->is_preloaded ? err : check_state(survey, error);
}
