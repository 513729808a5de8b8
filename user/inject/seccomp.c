#include "inject/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "util/alloc.h"

#define MAX_STEPS 20000
#define MAX_FORKS 64
#define MAX_FILTERS 64
#define ZEROES (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define WRITABLE (PROT_READ | PROT_WRITE)

#define CALL(name, ...)                                                                            \
	{                                                                                          \
#name, SYS_##name,                                                                 \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

/* Those of image.S, and of user/preload/injected/. */
static const struct system_call calls[] = {
	CALL(restart_syscall, ANY_VALUE, ANY_VALUE, ANY_VALUE),
	CALL(rt_sigprocmask, ANY_VALUE, 0, 8),
	CALL(rt_sigpending, 8, 0, 0),
	CALL(rt_sigaction, 0, ANY_VALUE, 8),
	CALL(memfd_create, MFD_CLOEXEC, ANY_VALUE, ANY_VALUE),
	CALL(write, ANY_VALUE, ANY_VALUE, ANY_VALUE),
	CALL(close, ANY_VALUE, ANY_VALUE, ANY_VALUE),
	CALL(mmap, ANY_VALUE, WRITABLE, ZEROES),
	CALL(mmap, ANY_VALUE, WRITABLE, ZEROES | MAP_FIXED),
	CALL(mmap, ANY_VALUE, WRITABLE, MAP_PRIVATE | MAP_FIXED),
	CALL(mmap, ANY_VALUE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED),
	CALL(munmap, ANY_VALUE, ANY_VALUE, ANY_VALUE),
	CALL(mprotect, ANY_VALUE, WRITABLE, 0),
	CALL(mprotect, ANY_VALUE, PROT_READ, 0),
	CALL(futex, FUTEX_WAIT_PRIVATE, ANY_VALUE, ANY_VALUE),
	CALL(futex, FUTEX_WAKE_PRIVATE, ANY_VALUE, ANY_VALUE),
	CALL(futex, FUTEX_WAKE_OP_PRIVATE, 0, 0),
	CALL(getpid, ANY_VALUE, ANY_VALUE, ANY_VALUE),
};

struct run {
	const struct sock_filter *filter;
	size_t length;
	const struct system_call *call;
	int steps;
};

struct accumulator {
	uint32_t value;
	bool is_known;
};

static struct accumulator load(const struct system_call *call, uint32_t offset)
{
	size_t half = (offset - offsetof(struct seccomp_data, args[1])) / sizeof(uint32_t);

	if (offset == offsetof(struct seccomp_data, nr))
		return (struct accumulator){ call->number, true };
	if (offset == offsetof(struct seccomp_data, arch))
		return (struct accumulator){ AUDIT_ARCH_X86_64, true };
	if (half / 2 < ARRAY_SIZE(call->arguments) && call->arguments[half / 2] != ANY_VALUE)
		return (struct accumulator){ half % 2 ? 0 : call->arguments[half / 2], true };
	return (struct accumulator){ 0 };
}

static bool is_taken(const struct sock_filter *jump, uint32_t value)
{
	switch (BPF_OP(jump->code)) {
	case BPF_JEQ:
		return value == jump->k;
	case BPF_JGT:
		return value > jump->k;
	case BPF_JGE:
		return value >= jump->k;
	default:
		return value & jump->k;
	}
}

/* Where a value is not known, both ways must allow the call. */
static bool allows_from(struct run *run, size_t at, struct accumulator a, int forks)
{
	while (at < run->length && ++run->steps < MAX_STEPS) {
		const struct sock_filter *op = &run->filter[at++];
		uint32_t action = op->k & SECCOMP_RET_ACTION_FULL;

		if (op->code == (BPF_RET | BPF_K))
			return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
		if (op->code == (BPF_LD | BPF_W | BPF_ABS)) {
			a = load(run->call, op->k);
		} else if (op->code == (BPF_ALU | BPF_AND | BPF_K)) {
			a.value &= op->k;
			a.is_known |= !op->k;
		} else if (op->code == (BPF_JMP | BPF_JA)) {
			at += op->k;
		} else if (BPF_CLASS(op->code) == BPF_JMP && BPF_SRC(op->code) == BPF_K &&
			   a.is_known) {
			at += is_taken(op, a.value) ? op->jt : op->jf;
		} else if (BPF_CLASS(op->code) == BPF_JMP) {
			if (forks == MAX_FORKS || !allows_from(run, at + op->jt, a, forks + 1))
				return false;
			at += op->jf;
		} else if (BPF_CLASS(op->code) == BPF_RET) {
			return false;
		} else {
			a.is_known = false;
		}
	}
	return false;
}

bool filter_allows(const struct sock_filter *filter, size_t length, const struct system_call *call)
{
	return allows_from(&(struct run){ filter, length, call, 0 }, 0, (struct accumulator){ 0 },
			   0);
}

struct seccomp_check judge_filters(int tid)
{
	struct sock_filter *filter = xcalloc(BPF_MAXINSNS, sizeof(*filter));
	struct seccomp_check check = { 0 };

	for (long index = 0; index < MAX_FILTERS; index++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter);

		if (length < 0) {
			check.is_known = errno == ENOENT;
			break;
		}
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
			if (filter_allows(filter, (size_t)length, &calls[i]))
				continue;
			check.forbidden = check.forbidden ?: calls[i].name;
			check.forbids_restart |= calls[i].number == SYS_restart_syscall;
		}
	}
	free(filter);
	return check;
}
