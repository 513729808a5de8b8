/*
 * Preloaded into gctrace, it stops before each of the STEPS="maps link ..." of an attach, the first
 * time that it comes to it. It says "before STEP", and goes on at a line of input. A step is the
 * use of a file of that name in /proc, or the making of a link, once a pidfd has been opened.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*real_syscall)(long number, ...);
static char steps[256];
static bool has_target;

static __attribute__((constructor)) void read_steps(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	snprintf(steps, sizeof(steps), " %s ", getenv("STEPS"));
}

static void come_to(const char *step, size_t length)
{
	char word[32], line[48], *found;

	snprintf(word, sizeof(word), " %.*s ", (int)length, step);
	found = has_target && length ? strstr(steps, word) : NULL;
	if (!found)
		return;
	memset(found, ' ', length + 1);
	length = (size_t)snprintf(line, sizeof(line), "before%s\n", word);
	if (write(STDERR_FILENO, line, length) < 0 || read(STDIN_FILENO, line, 1) != 1)
		abort();
}

static void come_to_path(const char *path)
{
	int name = 0;

	sscanf(path, "/proc/%*d/%n", &name);
	if (name)
		come_to(path + name, strcspn(path + name, "/"));
}

int statx(int fd, const char *path, int flags, unsigned int mask, struct statx *status)
{
	come_to_path(path);
	return (int)real_syscall(SYS_statx, fd, path, flags, mask, status);
}

int open(const char *path, int flags, ...)
{
	va_list rest;
	int mode;

	va_start(rest, flags);
	mode = va_arg(rest, int);
	va_end(rest);
	come_to_path(path);
	return openat(AT_FDCWD, path, flags, mode);
}

/* What a fortified program calls when it gives no mode. */
int __open_2(const char *path, int flags) /* NOLINT(bugprone-reserved-identifier) */
{
	return open(path, flags, 0);
}

long syscall(long number, ...)
{
	long words[6];
	va_list rest;

	va_start(rest, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	has_target |= number == SYS_pidfd_open && (int)words[0] != getpid();
	if (number == SYS_perf_event_open)
		come_to("event", strlen("event"));
	if (number == SYS_bpf && (int)words[0] == BPF_LINK_CREATE)
		come_to("link", strlen("link"));
	return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
