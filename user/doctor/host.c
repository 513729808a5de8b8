#include <linux/capability.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "doctor/doctor.h"
#include "doctor/lines.h"
#include "gctrace/sampler_library.h"
#include "kernel/preflight.h"
#include "target/arch.h"
#include "trace/tracer.h"
#include "util/units.h"

#define PTRACE_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

static bool meets_requirements(void)
{
	bool meets_all = true;
	struct error error;

	for (const struct requirement *next = requirements; next->check; next++) {
		if (next->check(&error)) {
			found_obstacle(&error);
			meets_all = false;
		} else {
			found_good("%s", next->when_met);
		}
	}
	return meets_all;
}

static void check_readers(struct kernel *kernel)
{
	for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++) {
		const struct reader_image *reader = (*runtime)->reader;
		int number = reader ? readers__load(kernel->readers, reader) : 0;

		if (number < 0)
			found_lack("GCTRACE_DEBUG=1 shows the kernel's reasons",
				   "%s cannot be traced: the kernel does not load its reader (%s)",
				   (*runtime)->name, strerror(-number));
	}
}

/* A tracer probes gctrace itself as it starts. */
static bool probes_work(void)
{
	static const struct trace_options options;
	struct error error;
	struct tracer *tracer = tracer__new(&options, &error);
	struct kernel *kernel;

	if (!tracer) {
		found_obstacle(&error);
		return false;
	}
	kernel = tracer__session(tracer)->kernel;
	found_good("the programs load, and a probe costs %s",
		   format_duration((double)kernel->control->trap_ns).text);
	if (kernel->link_kind == LINK_MULTI)
		found_good("uprobe_multi links work, so a busy allocator is sampled in bursts");
	else
		found_lack(
			arch.can_inject
				? "use Linux 6.10 or later; or launch the program, or use --inject"
				: "use Linux 6.10 or later; or launch the program",
			"no uprobe_multi links: probes come off too slowly for bursts");
	if (kernel__follow_faults(kernel, &error))
		found_lack(error.cure, "%s", error.cause);
	else
		found_good("--faults works");
	check_readers(kernel);
	tracer__free(tracer);
	return true;
}

static void check_reach(void)
{
	static const struct {
		int capability;
		const char *name;
		const char *target;
	} needs[] = {
		{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE", "other users' processes" },
		{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH", "other users' files" },
		{ CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE",
		  "files that were deleted or replaced" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		if (has_capability(needs[i].capability))
			found_good("%s: %s can be read", needs[i].name, needs[i].target);
		else
			found_lack("run gctrace with sudo, or grant it that capability",
				   "no %s: %s may be out of reach", needs[i].name, needs[i].target);
	}
}

static void check_ptrace_scope(void)
{
	FILE *file = fopen(PTRACE_SCOPE, "re");
	int scope = file ? fgetc(file) : '0';

	if (file)
		fclose(file);
	if (scope == '3')
		found_lack(
			"set it to 2 or less in /etc/sysctl.d, and reboot",
			"kernel.yama.ptrace_scope is 3: no process's memory can be read, which a census, --inject and most runtimes' stacks need");
	else
		found_good("kernel.yama.ptrace_scope does not bar root");
}

bool examine_host(const char *sampler_library)
{
	struct utsname system;
	bool works;

	if (!uname(&system))
		found_good("Linux %s on %s", system.release, system.machine);
	works = meets_requirements() && probes_work();
	check_reach();
	check_ptrace_scope();
	if (sampler_library)
		found_good("the sampler library is %s", sampler_library);
	else
		found_lack("install it with `make install`, or put it beside gctrace",
			   SAMPLER_LIBRARY " is missing, so a launched command gets probes");
	return works;
}
