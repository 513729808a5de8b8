#include "kernel/preflight.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CANNOT_LOAD "cannot load BPF programs: "

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static int fail(struct error *error, int err, const char *cause, const char *cure)
{
	error__set(error, err, "%s", cause);
	return error__cure(error, err, "%s", cure);
}

PRINTF_LIKE(2, 0)
static int print_if_asked(enum libbpf_print_level level, const char *format, va_list args)
{
	return level != LIBBPF_DEBUG && getenv("GCTRACE_DEBUG") ? vfprintf(stderr, format, args)
								: 0;
}

static int check_privileges(struct error *error)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	if (geteuid())
		return fail(error, -EPERM, CANNOT_LOAD "that takes root's privileges",
			    "run gctrace with sudo");
	return fail(error, -EPERM,
		    CANNOT_LOAD "root has no CAP_SYS_ADMIN here, as in an unprivileged container",
		    "run gctrace with sudo on the host, or start the container with --privileged");
}

static int check_lockdown(struct error *error)
{
	FILE *file = fopen("/sys/kernel/security/lockdown", "re");
	char modes[64];
	bool locked =
		file && fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");

	if (file)
		fclose(file);
	if (!locked)
		return 0;
	return fail(error, -EPERM, CANNOT_LOAD "the kernel is locked down (confidentiality mode)",
		    "boot with lockdown=integrity");
}

static int check_btf(struct error *error)
{
	if (!access("/sys/kernel/btf/vmlinux", R_OK))
		return 0;
	return fail(
		error, -ENOENT, CANNOT_LOAD "the kernel has no BTF at /sys/kernel/btf/vmlinux",
		"use a kernel built with CONFIG_DEBUG_INFO_BTF=y, as distributions' are, and mount /sys");
}

static int check_uprobes(struct error *error)
{
	if (!access("/sys/bus/event_source/devices/uprobe/type", R_OK))
		return 0;
	return fail(error, -ENOENT, "cannot set probes: the kernel has no uprobe events",
		    "use a kernel built with CONFIG_UPROBE_EVENTS=y, as distributions' are");
}

static int check_proc(struct error *error)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return 0;
	return fail(error, -EINVAL,
		    "cannot find processes: /proc is not that of gctrace's PID namespace",
		    "mount it anew: mount -t proc proc /proc");
}

const struct requirement requirements[] = {
	{ "gctrace may load BPF programs", check_privileges },
	{ "lockdown allows tracing", check_lockdown },
	{ "the kernel has BTF", check_btf },
	{ "the kernel has uprobes", check_uprobes },
	{ "/proc is that of this PID namespace", check_proc },
	{ 0 },
};

int preflight_check(struct error *error)
{
	int err = 0;

	libbpf_set_print(print_if_asked);
	for (const struct requirement *next = requirements; next->check && !err; next++)
		err = next->check(error);
	return err;
}

int preflight_explain_load(int err, struct error *error)
{
	error__set(error, err, CANNOT_LOAD "%s", strerror(-err));
	if (err == -EPERM || err == -ENOSYS)
		return error__cure(
			error, err,
			"a container, a user namespace or a security module forbids BPF here; run gctrace with sudo on the host");
	return error__cure(
		error, err,
		"gctrace needs Linux 5.15 or later; GCTRACE_DEBUG=1 shows the kernel's reasons");
}
