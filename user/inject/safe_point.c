/*
 * The library takes the dynamic linker's lock on its list of objects, and the holder of that may be
 * waiting for the allocator. So a thread must hold no lock of either, and its whole stack has to
 * show it: by unwind tables alone, from the leaf to the start of the thread, it must be
 *
 *	the C library, only if asleep in a call that no lock is held over or waited for with;
 *	then the program and its libraries, but not the linker, the allocator or generated code;
 *	then the C library's start of a thread or of main().
 *
 * That leaves out signal handlers, callbacks from the C library, constructors and coroutines too.
 */
#include "inject/safe_point.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "gctrace/injection.h"
#include "runtime/runtime.h"
#include "stack/stack.h"
#include "util/text.h"

#define MAX_STACK (256 << 10)
#define START_FRAMES 2

struct safe_points {
	const struct survey *survey;
	struct profile *profile; /* the resolver needs one */
	struct stack_resolver *resolver;

	uint64_t registers[REGISTER_COUNT];
	uint64_t stack_size;
	uint8_t stack[MAX_STACK];
	bool is_asleep;
	bool is_in_sequence;

	/* How many frames of each part have been seen. */
	int program_frames;
	int start_frames;
	int entry_frames;
	bool is_safe;
};

static enum disturbance disturbance_in(long call, const uint64_t *arguments)
{
	switch (call) {
	case SYS_futex:
		/* Conditions, semaphores and joins. Locks use FUTEX_WAIT. */
		return (arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? SLEEPS_ON
									    : MUST_BE_LEFT;
	case SYS_recvfrom:
		return arguments[3] & MSG_WAITALL ? MUST_BE_LEFT : SLEEPS_ON;
	case SYS_recvmsg:
		return arguments[2] & MSG_WAITALL ? MUST_BE_LEFT : SLEEPS_ON;
	case SYS_read:
	case SYS_readv:
	case SYS_accept:
	case SYS_accept4:
	case SYS_poll:
	case SYS_ppoll:
	case SYS_select:
	case SYS_pselect6:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_restart_syscall:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_pause:
	case SYS_rt_sigsuspend:
		return SLEEPS_ON;
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_rt_sigtimedwait:
		return GETS_EINTR;
	default:
		return MUST_BE_LEFT;
	}
}

enum disturbance disturbance_of(int tid)
{
	char line[256], *at = read_proc(tid, "syscall", line, sizeof(line));
	uint64_t arguments[4];
	long call;

	if (text_starts_with(line, "running"))
		return IS_DELAYED;
	if (!*line)
		return MUST_BE_LEFT;
	call = strtol(at, &at, 10);
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		arguments[i] = strtoull(at, &at, 16);
	return disturbance_in(call, arguments);
}

struct safe_points *safe_points__new(const struct survey *survey)
{
	struct safe_points *points = xcalloc(1, sizeof(*points));

	points->survey = survey;
	points->profile = profile__new();
	points->resolver = stack_resolver__new(points->profile);
	return points;
}

void safe_points__free(struct safe_points *points)
{
	if (!points)
		return;
	stack_resolver__free(points->resolver);
	profile__free(points->profile);
	free(points);
}

/* The kernel restarts a restartable sequence only if it finds the thread inside. */
static bool is_in_sequence(const struct process *process, int tid, uint64_t ip)
{
	struct __ptrace_rseq_configuration area = { 0 };
	struct rseq_cs sequence;
	uint64_t address;

	ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof(area), &area);
	return process__read(process, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs),
			     &address, sizeof(address)) &&
	       process__read(process, address, &sequence, sizeof(sequence)) &&
	       ip - sequence.start_ip < sequence.post_commit_offset;
}

void safe_points__look(struct safe_points *points, int tid, const struct user_regs_struct *r)
{
	const uint64_t in_dwarf_order[REGISTER_COUNT] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi,
							  r->rdi, r->rbp, r->rsp, r->r8,  r->r9,
							  r->r10, r->r11, r->r12, r->r13, r->r14,
							  r->r15, r->rip };
	const uint64_t arguments[] = { r->rdi, r->rsi, r->rdx, r->r10 };
	struct iovec here = { points->stack, MAX_STACK }, there = { (void *)r->rsp, MAX_STACK };
	ssize_t size = process_vm_readv(tid, &here, 1, &there, 1, 0);
	long error = -(long)r->rax;

	memcpy(points->registers, in_dwarf_order, sizeof(in_dwarf_order));
	points->stack_size = (uint64_t)MAX(size, 0);
	points->is_asleep =
		disturbance_in((long)r->orig_rax, arguments) != MUST_BE_LEFT &&
		(error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK));
	points->is_in_sequence = is_in_sequence(points->survey->process, tid, r->rip);
}

static bool fits(struct safe_points *points, const struct native_frame *frame)
{
	const struct survey *survey = points->survey;

	if (!frame->file || frame->is_guessed)
		return false;
	if (survey__is_c_library(survey, frame->file))
		return points->program_frames
			       ? !points->entry_frames && ++points->start_frames <= START_FRAMES
			       : points->is_asleep;
	if (frame->file == survey->linker || frame->file == survey->allocator ||
	    has_symbol(frame->file, INJECTION_STATE_SYMBOL))
		return false;
	if (points->start_frames)
		return ++points->entry_frames == 1;
	points->program_frames++;
	return true;
}

static enum frame_action judge_frame(void *context, const struct native_frame *frame)
{
	struct safe_points *points = context;

	points->is_safe &= fits(points, frame);
	return points->is_safe ? SKIP_FRAME : END_STACK;
}

static bool walk(void *context, const struct snapshot *snapshot __attribute__((unused)),
		 struct stack_builder *builder)
{
	struct safe_points *points = context;
	bool is_whole = stack_builder__visit(builder, judge_frame, points);

	points->is_safe &= is_whole && points->start_frames + points->entry_frames >= START_FRAMES;
	return is_whole;
}

bool safe_points__judge(struct safe_points *points)
{
	static const struct language language = { .walk = walk };
	const struct snapshot snapshot = {
		.time_ns = UINT64_MAX,
		.registers = points->registers,
		.memory = { { points->registers[REG_SP], points->stack_size, points->stack } },
		.language = &language,
		.context = points,
	};

	points->program_frames = points->start_frames = points->entry_frames = 0;
	points->is_safe = !points->is_in_sequence;
	named_stack__free(
		stack_resolver__resolve(points->resolver, points->survey->space, &snapshot));
	return points->is_safe;
}
