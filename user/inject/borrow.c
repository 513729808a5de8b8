/*
 * All is written where nothing is using it: below the thread's stack, and past the end of some
 * code. Then one PTRACE_SETREGS sends the thread off. Before it, the thread goes on as it was if we
 * die; after it, the stub brings it back.
 */
#include "inject/borrow.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inject/seccomp.h"
#include "target/seize.h"
#include "target/watchdog.h"

#define SEARCH_NS (5 * NS_PER_S)
#define STOP_NS (200 * NS_PER_MS)
#define WATCHDOG_NS (3 * NS_PER_S)
/* Until then, a thread that would not notice may yet turn up. */
#define SPARE_SLEEPERS_NS (50 * NS_PER_MS)
#define MAX_TRIES 2000
#define MAX_EINTRS 8
#define RETRY_US 200
#define POLL_US 20
/* For the library, the functions that it calls, and a signal that comes as the thread leaves. */
#define WORKING_STACK (24 << 10)
#define LOWEST_ADDRESS (64 << 10)
#define THREAD_WORDS 256
/* struct pthread, and padding to the alignment of thread-local storage. */
#define MAX_ABOVE_THREAD (16 << 10)
#define SYSCALL_SIZE 2

struct attempt {
	struct borrower *borrower;
	struct stub_frame *frame;
	struct stub_run *stub_run;
	struct error *error;
	int tid;
	struct user_regs_struct registers;
	int err; /* -EAGAIN if this thread will not do just now */
};

static bool write_memory(int tid, uint64_t address, const void *bytes, size_t size)
{
	struct iovec here = { (void *)bytes, size }, there = { (void *)address, size };

	return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool place_stub(const struct survey *survey, int tid)
{
	for (const uint8_t *at = stub_code; at < stub_code_end; at += sizeof(long)) {
		uint64_t address = survey->stub + (uint64_t)(at - stub_code);
		long word;

		memcpy(&word, at, sizeof(word));
		if (ptrace(PTRACE_PEEKTEXT, tid, address, 0) != word &&
		    ptrace(PTRACE_POKETEXT, tid, address, word))
			return false;
	}
	return true;
}

/* Does for the stub what the kernel would have done: it sets an interrupted call up again. */
static struct resume_registers resumption(const struct user_regs_struct *r, uint32_t *restart)
{
	struct resume_registers resume = { r->r15, r->r14, r->r13, r->r12,    r->r11, r->r10,
					   r->r9,  r->r8,  r->rbp, r->rdi,    r->rsi, r->rdx,
					   r->rcx, r->rbx, r->rax, r->eflags, r->rip };
	long error = (long)r->orig_rax < 0 ? 0 : -(long)r->rax;

	*restart = error == ERESTARTSYS ? CALL_FAILS_WITHOUT_SA_RESTART
		   : error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK ? CALL_FAILS
									       : CALL_GOES_ON;
	if (*restart != CALL_GOES_ON || error == ERESTARTNOINTR) {
		resume.rax = error == ERESTART_RESTARTBLOCK ? SYS_restart_syscall : r->orig_rax;
		resume.rip -= SYSCALL_SIZE;
	}
	return resume;
}

/*
 * A stack may have no guard, and the program's data just below it. glibc's struct pthread lies at
 * its top, and has `stackblock` and `stackblock_size` side by side, at no fixed offset. Only the
 * first thread has neither.
 */
static bool is_within_stack(const struct attempt *attempt, uint64_t start, uint64_t end)
{
	const struct process *process = attempt->borrower->survey->process;
	uint64_t self = attempt->registers.fs_base, words[THREAD_WORDS];
	bool is_known = attempt->tid == process->pid;

	if (!process__read(process, self, words, sizeof(words)))
		return false;
	for (size_t i = 0; i + 1 < THREAD_WORDS; i++) {
		uint64_t bottom = words[i], top = bottom + words[i + 1];

		/* The thread's id and the pointer after it can add up to such a top too. */
		if (bottom < LOWEST_ADDRESS || bottom >= self || top < self + sizeof(words) ||
		    top >= self + MAX_ABOVE_THREAD)
			continue;
		if (start < bottom || end > self)
			return false;
		is_known = true;
	}
	return is_known;
}

/* A guard page, or the end of the first thread's stack, cannot be read. */
static bool has_room(const struct attempt *attempt, uint64_t start, uint64_t end)
{
	uint8_t *unused = xmalloc(end - start);
	bool is_readable =
		process__read(attempt->borrower->survey->process, start, unused, end - start);

	free(unused);
	return is_readable && is_within_stack(attempt, start, end);
}

static int send_off(struct attempt *attempt)
{
	const struct survey *survey = attempt->borrower->survey;
	struct user_regs_struct registers = attempt->registers;
	struct stub_frame *frame = attempt->frame;
	struct injection_request *request = &frame->request;
	struct resume_registers resume = resumption(&registers, &request->restart);
	int tid = attempt->tid;

	request->resume = registers.rsp - RED_ZONE - sizeof(resume);
	frame->image = request->resume - frame->image_size;
	registers.rsp = (frame->image - sizeof(*frame)) & -_Alignof(struct stub_frame);
	registers.rip = survey->stub;
	registers.orig_rax = -1ULL;
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &request->signal_mask) ||
	    !has_room(attempt, registers.rsp - WORKING_STACK, attempt->registers.rsp) ||
	    !write_memory(tid, request->resume, &resume, sizeof(resume)) ||
	    !write_memory(tid, frame->image, library_image, frame->image_size) ||
	    !write_memory(tid, registers.rsp, frame, sizeof(*frame)) || !place_stub(survey, tid) ||
	    ptrace(PTRACE_SETREGS, tid, 0, &registers))
		return -EAGAIN;
	/* The stub does this too, but a signal that is pending would come before it. */
	ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &frame->all_signals);
	attempt->stub_run->frame = registers.rsp;
	return 0;
}

static int check_confinement(struct attempt *attempt)
{
	const struct process *process = attempt->borrower->survey->process;
	struct user_regs_struct *registers = &attempt->registers;
	struct seccomp_check check;
	char *status = read_thread_status(attempt->tid);
	bool has_shadow_stack = status_shows_shadow_stack(status);

	attempt->frame->request.may_change_code = status_number(status, "Seccomp:") <= 0;
	free(status);
	if (has_shadow_stack)
		return refuse_injection(process, true, attempt->error, "it has a shadow stack");
	if (attempt->frame->request.may_change_code)
		return 0;
	check = judge_filters(attempt->tid);
	/* Its filter never expected a stop. To wake it early is better than to have it killed. */
	if (check.forbids_restart && (long)registers->orig_rax >= 0 &&
	    -(long)registers->rax == ERESTART_RESTARTBLOCK) {
		registers->rax = (uint64_t)-EINTR;
		ptrace(PTRACE_SETREGS, attempt->tid, 0, registers);
	}
	if (check.forbidden)
		return refuse_injection(process, true, attempt->error,
					"its seccomp filter may not allow %s", check.forbidden);
	if (!check.is_known)
		return refuse_injection(
			process, true, attempt->error,
			"it has a seccomp filter, which gctrace cannot read from inside a sandbox of its own, or on this kernel");
	return 0;
}

/* With no address randomization, a stack looks the same after exec, but the library is gone. */
static int check_library(const struct attempt *attempt)
{
	const struct process *process = attempt->borrower->survey->process;
	Elf64_Ehdr header;

	if (!attempt->frame->base ||
	    (process__read(process, attempt->frame->base, &header, sizeof(header)) &&
	     !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_entry == attempt->frame->entry))
		return 0;
	if (process__has_ended(process))
		return -ESRCH;
	return refuse_injection(process, true, attempt->error, "it has just called exec");
}

static int use_stopped_thread(struct attempt *attempt)
{
	struct borrower *borrower = attempt->borrower;
	int err;

	if (ptrace(PTRACE_GETREGS, attempt->tid, 0, &attempt->registers))
		return -EAGAIN;
	err = check_confinement(attempt) ?: check_library(attempt);
	if (err)
		return err;
	safe_points__look(borrower->points, attempt->tid, &attempt->registers);
	return borrower->has_rehearsed && safe_points__judge(borrower->points) ? send_off(attempt)
									       : -EAGAIN;
}

/* The stop is only peeked at, so that a signal which caused it is delivered even if we die. */
static bool await_stop(const struct attempt *attempt, siginfo_t *stop)
{
	do {
		*stop = (siginfo_t){ 0 };
		if (waitid(P_PID, (id_t)attempt->tid, stop,
			   WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) ||
		    stop->si_pid)
			return stop->si_code == CLD_TRAPPED;
		usleep(POLL_US);
	} while (now_ns() < attempt->stub_run->start_ns + STOP_NS);
	return false;
}

/* On any other way out, the end of this thread lets go. */
static void try_thread(void *context)
{
	struct attempt *attempt = context;
	const struct process *process = attempt->borrower->survey->process;
	siginfo_t stop;
	int err;

	/* The target waits while this thread does. */
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	err = seize_thread(process, attempt->tid, 0, attempt->error);
	attempt->err = err && err != -ESRCH ? err : -EAGAIN;
	attempt->stub_run->start_ns = now_ns();
	if (err || tgkill(process->pid, attempt->tid, 0) ||
	    ptrace(PTRACE_INTERRUPT, attempt->tid, 0, 0) || !await_stop(attempt, &stop) ||
	    stop.si_status != (PTRACE_EVENT_STOP << 8 | SIGTRAP))
		return;
	attempt->err = use_stopped_thread(attempt);
	ptrace(PTRACE_DETACH, attempt->tid, 0, 0);
}

static int attempt_on(struct attempt *attempt, int tid)
{
	struct borrower *borrower = attempt->borrower;
	struct watchdog watchdog;
	int err = watchdog__open(&watchdog);

	if (err)
		return error__set(attempt->error, err, "cannot set a timer: %s", strerror(-err));
	attempt->tid = borrower->last_tid = tid;
	watchdog__feed(&watchdog, WATCHDOG_NS);
	err = run_tracing_thread(try_thread, NULL, attempt, attempt->error) ?: attempt->err;
	watchdog__close(&watchdog);
	if (err != -EAGAIN)
		return err;
	borrower->longest_look_ns =
		MAX(borrower->longest_look_ns, now_ns() - attempt->stub_run->start_ns);
	/* The first judgement reads the unwind tables, and is made with the thread let go. */
	if (!borrower->has_rehearsed)
		safe_points__judge(borrower->points);
	borrower->has_rehearsed = true;
	return err;
}

/* One try at each thread that would be disturbed just so much, starting with the last one tried. */
static int attempt_on_each(struct attempt *attempt, const pid_list *threads, enum disturbance level,
			   int *tries_left)
{
	size_t first = 0;
	int err = -EAGAIN;

	for (size_t i = 0; i < threads->count; i++)
		first = threads->items[i] == attempt->borrower->last_tid ? i : first;
	for (size_t i = 0; i < threads->count && err == -EAGAIN && *tries_left; i++) {
		int tid = threads->items[(first + i) % threads->count];
		bool is_rehearsal = !attempt->borrower->has_rehearsed;

		if (disturbance_of(tid) != level)
			continue;
		--*tries_left;
		err = attempt_on(attempt, tid);
		if (is_rehearsal)
			break;
	}
	return err;
}

int borrower__borrow(struct borrower *borrower, struct stub_frame *frame, struct stub_run *stub_run,
		     struct error *error)
{
	struct attempt attempt = { borrower, frame, stub_run, error, .err = -EAGAIN };
	const struct process *process = borrower->survey->process;
	int tries_left[MUST_BE_LEFT] = { MAX_TRIES, MAX_TRIES, MAX_EINTRS }, err = -EAGAIN;
	uint64_t start_ns = now_ns();
	pid_list threads = { 0 };

	while (err == -EAGAIN && now_ns() < start_ns + SEARCH_NS) {
		enum disturbance worst =
			now_ns() < start_ns + SPARE_SLEEPERS_NS ? IS_DELAYED : GETS_EINTR;

		threads.count = 0;
		list_threads(process->pid, &threads);
		if (process__has_ended(process))
			err = -ESRCH;
		for (enum disturbance level = SLEEPS_ON; level <= worst && err == -EAGAIN; level++)
			err = attempt_on_each(&attempt, &threads, level, &tries_left[level]);
		if (err == -EAGAIN)
			usleep(RETRY_US);
	}
	vec_free(&threads);
	if (err != -EAGAIN)
		return err;
	return refuse_injection(
		process, true, error,
		"none of its threads came to a place where it is sure to hold no lock of the allocator or the dynamic linker, and has stack to spare");
}
