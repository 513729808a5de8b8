/*
 * ways_out SCENE: calls a function that ends in an awkward way. It prints how many calls came back,
 * how many did not, and bounds on the time of the first. Between calls it does other work, which
 * must never be taken for a part of one.
 */
#include <csetjmp>
#include <cstring>
#include <ctime>
#include <ucontext.h>
#include <unistd.h>

#include "../workload.h"

enum {
	ROUNDS = 20,
	PAUSE_NS = 200000,
	OTHER_WORK_NS = 2000000,
};

static unsigned long returned, left, at_most_ns;
static volatile int sink;
static jmp_buf way_back;

static uint64_t now_ns()
{
	timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static NAMED void work(uint64_t length_ns)
{
	for (uint64_t start = now_ns(); now_ns() - start < length_ns;)
		;
}

#define TIMED(call)                                                                                \
	do {                                                                                       \
		uint64_t start = now_ns();                                                         \
                                                                                                   \
		call;                                                                              \
		at_most_ns += now_ns() - start;                                                    \
		returned++;                                                                        \
	} while (0)

extern "C" {

NAMED void into_library()
{
	usleep(PAUSE_NS / 1000);
}

NAMED void by_pointer_only()
{
	usleep(PAUSE_NS / 1000 + 1);
}

static NAMED void sweep()
{
	work(PAUSE_NS);
	sink = 0;
}

NAMED void may_jump(bool leaves)
{
	if (leaves)
		/* NOLINTNEXTLINE(cert-err52-cpp): the jump is what is tested. */
		longjmp(way_back, 1);
	sweep();
}

NAMED void may_throw(bool leaves)
{
	if (leaves)
		throw 1;
	sweep();
}

NAMED void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		work(PAUSE_NS);
	sink = depth;
}

NAMED void hand_over(ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
}
}

static void call_library()
{
	for (int i = 0; i < ROUNDS; i++)
		TIMED(into_library());
}

/* Its one direct call can be probed; the others come back to a place that no scan finds. */
static void call_both_ways()
{
	void (*volatile pointer)() = into_library;

	TIMED(into_library());
	for (; left < ROUNDS; left++)
		pointer();
}

static void call_by_pointer()
{
	void (*volatile pointer)() = by_pointer_only;

	TIMED(pointer());
}

static NAMED void leave(void (*function)(bool))
{
	try {
		/* NOLINTNEXTLINE(cert-err52-cpp): the jump is what is tested. */
		if (!setjmp(way_back))
			function(true);
	} catch (int) {
		sink = 1;
	}
	left++;
}

static NAMED void call(void (*function)(bool))
{
	TIMED(function(false));
}

/* The helper is then called from the same frame, and passes the same exit. */
static void jump_out()
{
	for (static int i = 0; i < ROUNDS; i++) {
		/* NOLINTNEXTLINE(cert-err52-cpp): the jump is what is tested. */
		if (!setjmp(way_back))
			may_jump(true);
		left++;
		work(i % 2 ? 0 : OTHER_WORK_NS);
		sweep();
		TIMED(may_jump(false));
	}
}

static void throw_out()
{
	for (int i = 0; i < ROUNDS; i++) {
		leave(may_throw);
		work(OTHER_WORK_NS);
		call(may_throw);
	}
}

/* Its gap is never written, so a return address that was left there stays. */
template <int GAP> static NAMED void below_gap(void (*act)(void (*)(bool)))
{
	char gap[GAP];

	asm volatile("" : : "r"(gap) : "memory");
	act(may_jump);
	asm volatile("" : : "r"(gap) : "memory");
}

static void look_recursive()
{
	below_gap<8192>(leave);
	for (int i = 0; i < ROUNDS; i++)
		below_gap<16384>(call);
}

static void call_itself()
{
	for (int i = 0; i < ROUNDS; i++)
		TIMED(recurse(3));
}

static ucontext_t first, second;

static void run_second()
{
	for (;;) {
		work(OTHER_WORK_NS);
		left++;
		hand_over(&second, &first);
		sink = 2;
	}
}

static void switch_stacks()
{
	static char stack[1 << 16];

	getcontext(&second);
	second.uc_stack.ss_sp = stack;
	second.uc_stack.ss_size = sizeof(stack);
	makecontext(&second, run_second, 0);
	for (int i = 0; i < ROUNDS; i++) {
		left++;
		hand_over(&first, &second);
		if (sink == 2 && !i)
			fail("came back into the other coroutine");
		returned++;
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)();
	} scenes[] = {
		{ "library", call_library },	{ "both-ways", call_both_ways },
		{ "pointer", call_by_pointer }, { "longjmp", jump_out },
		{ "throw", throw_out },		{ "stale", look_recursive },
		{ "recursion", call_itself },	{ "coroutines", switch_stacks },
	};

	wait_for_go();
	for (const auto &scene : scenes) {
		if (argc == 2 && !strcmp(argv[1], scene.name))
			scene.play();
	}
	print("{\"returned\": %lu, \"left\": %lu, \"at_least_ns\": %lu, \"at_most_ns\": %lu}\n",
	      returned, left, returned * PAUSE_NS, at_most_ns);
	return 0;
}
