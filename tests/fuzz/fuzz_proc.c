/* The input is the text of every file: those of /proc and of cgroups, and a container's metadata.
 */
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>

#include "fuzz.h"
#include "target/cgroup.h"
#include "target/mapped_code.h"
#include "target/selector.h"
#include "util/text.h"

static struct input contents; /* no bytes between runs */

WRAP(open);
WRAP(fopen);
WRAP(json_load_file);

/* libFuzzer opens files too. */
static bool is_faked(const char *path)
{
	return contents.bytes &&
	       (text_starts_with(path, "/proc/") || text_starts_with(path, "/sys/"));
}

int wrap_open(const char *path, int flags, ...)
{
	return is_faked(path) ? input__as_file(contents) : real_open(path, flags, 0600);
}

FILE *wrap_fopen(const char *path, const char *mode)
{
	return is_faked(path) ? fdopen(input__as_file(contents), "r") : real_fopen(path, mode);
}

json_t *wrap_json_load_file(const char *path, size_t flags, json_error_t *error)
{
	(void)path;
	return json_loadb((const char *)contents.bytes, contents.size, flags, error);
}

static void visit_code(void *context, const struct mapped_code *code)
{
	(void)context;
	assert(!strchr(code->path, '\n'));
}

static void read_process(const struct process *process)
{
	struct process_identity identity;
	char comm[COMM_SIZE];

	thread_state(process->tid);
	process__identify(process, &identity);
	process__has_seccomp(process);
	process__reaped_cpu_ns(process);
	process__started_after(process, 0);
	process__resident_size(process);
	process__file_size_limit(process);
	process__read_comm(process, comm);
	process__for_each_code(process, visit_code, NULL);
}

static void read_placement(int pid)
{
	struct selector selector = { 0 };
	struct placement placement;
	struct error error;

	cgroup__memory_limit(pid);
	placement__read(&placement, pid);
	placement__name_container(&placement);
	selector__add(&selector, EXCLUDING, "/system.slice", &error);
	selector__add(&selector, BY_UNIT, "app-*", &error);
	selector__add(&selector, BY_CONTAINER, "abcd", &error);
	selector__judge(&selector, "app", &placement);
	selector__clear(&selector);
}

FUZZ(input)
{
	static struct process process;

	if (!process.pid && process__open(&process, getpid()))
		abort();
	contents = input;
	read_process(&process);
	read_placement(process.pid);
	contents.bytes = NULL;
}
