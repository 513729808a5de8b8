/*
 * Unwinds real snapshots of this process. Most tests build a library whose run() ends up calling
 * take_snapshot(), and compare the stack, written leaf first, with a pattern.
 */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "own_stack.h"

static void unwinds_by_eh_frame(void **state)
{
	build_library("lib.so", "-fomit-frame-pointer", CHAIN_SOURCE);
	expect_from_library(*state, CHAIN);
}

static void unwinds_by_debug_frame(void **state)
{
	build_library("lib.so", "-g -fno-asynchronous-unwind-tables", CHAIN_SOURCE);
	run("readelf -S lib.so | grep -q debug_frame");
	expect_from_library(*state, CHAIN_WITH_LINES);
}

static void unwinds_code_without_any_table(void **state)
{
	static const char *const levels[] = { "-O1", "-O2", "-Os", "-O2 -fno-omit-frame-pointer" };

	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		char flags[128];

		snprintf(flags, sizeof(flags), "-fno-asynchronous-unwind-tables %s", levels[i]);
		build_library("lib.so", flags, CHAIN_SOURCE);
		expect_from_library(*state, CHAIN);
	}
}

static void shows_lines_and_inlined_frames(void **state)
{
	static const char *const formats[] = { "-gdwarf-4", "-gdwarf-5", "-g -gz" };

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		build_library("lib.so", formats[i], CHAIN_SOURCE);
		expect_from_library(*state, CHAIN_WITH_LINES);
	}
	run("objcopy --only-keep-debug lib.so lib.debug && "
	    "objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so");
	expect_from_library(*state, CHAIN_WITH_LINES);
}

static void names_stripped_functions_by_their_start(void **state)
{
	struct elf_symbol leaf, middle;
	struct elf_file *whole;
	char pattern[128];

	build_library("whole.so", "", CHAIN_SOURCE);
	run("strip whole.so -o lib.so");
	whole = fixture__open(*state, "whole.so");
	assert_true(elf_file__symbol(whole, "leaf", &leaf));
	assert_true(elf_file__symbol(whole, "middle", &middle));
	snprintf(pattern, sizeof(pattern),
		 "take_snapshot lib.so+0x%" PRIx64 " lib.so+0x%" PRIx64 " run *", leaf.address,
		 middle.address);
	expect_from_library(*state, pattern);
	elf_file__put(whole);
}

#define ASM_FUNCTION(name, body)                                                                   \
	"asm(\".text; .globl " name "; .type " name ", @function; " name ": " body "; .size " name \
	", . - " name "\");\n"

/* What OCaml makes of an allocation inside `try`. */
static void corrects_the_table_of_a_moved_slow_path(void **state)
{
	build_library(
		"lib.so", "",
		ASM_FUNCTION("run",
			     ".cfi_startproc; sub $24, %rsp; .cfi_adjust_cfa_offset 24; "
			     "push $1; push $1; .cfi_adjust_cfa_offset 16; jmp 2f; "
			     "1: add $40, %rsp; .cfi_adjust_cfa_offset -40; ret; "
			     ".cfi_adjust_cfa_offset 24; 2: call *%rdi; jmp 1b; .cfi_endproc"));
	expect_from_library(*state, "take_snapshot run run_library* _start");
}

static void does_not_read_on_into_the_next_function(void **state)
{
	/*
	 * To a reader, the call in `stuck` is followed by the `ret` of `next`, and a plausible
	 * return address is on top of the stack. The trampoline skips that `ret` when it really
	 * returns.
	 */
	build_library(
		"lib.so", "",
		ASM_FUNCTION("run", "push %rbp; xor %ebp, %ebp; call 1f; pop %rbp; ret")
			ASM_FUNCTION("trampoline",
				     "2: .cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8; "
				     "call *%rdi; add $24, %rsp; ret; .cfi_endproc")
				ASM_FUNCTION("stuck", "1: push (%rsp); call 2b")
					ASM_FUNCTION("next", "ret"));
	expect_from_library(*state, "take_snapshot trampoline stuck \\[truncated]");
}

static void steps_through_generated_code_by_its_frame_pointer(void **state)
{
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const uint8_t with[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
	/* The same, but rbp points at a word that is no return address. */
	static const uint8_t without[] = { 0x55, 0x55, 0x55, 0x48, 0x89, 0xe5,
					   0xff, 0xd7, 0x5d, 0x5d, 0x5d, 0xc3 };
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, with, sizeof(with));
	((run_function *)code)(take_snapshot);
	expect_stack(*state, "take_snapshot \\[unknown] steps_through_* _start");
	memcpy(code, without, sizeof(without));
	((run_function *)code)(take_snapshot);
	expect_stack(*state, "take_snapshot \\[unknown] \\[truncated]");
	munmap(code, 4096);
}

static void on_signal(int signal)
{
	(void)signal;
	take_snapshot();
	asm volatile("");
}

static void unwinds_through_a_signal_handler(void **state)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	expect_stack(*state, "take_snapshot on_signal * unwinds_through_a_signal_handler * _start");
}

static void *thread_body(void *unused)
{
	take_snapshot();
	return unused;
}

static void reaches_the_root_of_a_thread(void **state)
{
	struct bench *bench;
	pthread_t thread;

	assert_int_equal(pthread_create(&thread, NULL, thread_body, NULL), 0);
	pthread_join(thread, NULL);
	bench = bench__new(*state);
	bench__expect(bench, "take_snapshot thread_body *");
	assert_int_equal(bench->profile->lost.truncated_stacks, 0);
	bench__free(bench);
}

static struct {
	struct bench *bench;
	unsigned int steps;
	unsigned int whole;
} stepping;

static void on_step(int signal, siginfo_t *info, void *context)
{
	const char *stack;

	(void)signal;
	(void)info;
	keep_context(context);
	stack = bench__resolve(stepping.bench);
	/* The compiler does not describe the pushes with which it sets the flags. */
	if (!fnmatch("run_stepping*", stack, 0))
		return;
	stepping.steps++;
	if (fnmatch("* run_stepping* _start", stack, 0))
		print_message("%s\n", stack);
	else
		stepping.whole++;
}

static __attribute__((noinline)) void run_stepping(run_function *function)
{
	const uint64_t trap_flag = 0x100;

	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | trap_flag);
	function(NULL);
	__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~trap_flag);
}

/* Prologues, epilogues, the PLT, lazy binding and the vDSO. */
static void unwinds_from_every_instruction(void **state)
{
	static const char *const tables[] = { "", "-fno-asynchronous-unwind-tables -Wl,-z,now" };
	struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };

	sigaction(SIGTRAP, &action, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		void *library;

		build_library("lib.so", tables[i],
			      "#include <sys/time.h>\n"
			      "#include <unistd.h>\n"
			      "int __gettimeofday(struct timeval *, void *);\n"
			      "int run(void) { struct timeval t; int a = getppid(), b = getpid();\n"
			      "	__gettimeofday(&t, 0); return a * b; }\n");
		library = dlopen("./lib.so", RTLD_LAZY);
		stepping.bench = bench__new(*state);
		stepping.steps = stepping.whole = 0;
		run_stepping((run_function *)dlsym(library, "run"));
		assert_true(stepping.steps > 20);
		assert_int_equal(stepping.whole, stepping.steps);
		bench__free(stepping.bench);
		dlclose(library);
	}
}

static void marks_a_stack_that_the_snapshot_cuts(void **state)
{
	take_snapshot();
	taken.snapshot.memory[0].size = 4;
	expect_stack(*state, "take_snapshot \\[truncated]");
}

static void continues_in_the_second_copy(void **state)
{
	struct memory_copy *memory = taken.snapshot.memory;

	take_snapshot();
	memory[1] = (struct memory_copy){ memory[0].address + 64, memory[0].size - 64,
					  taken.bytes + 64 };
	memory[0].size = 64;
	expect_stack(*state, "take_snapshot continues_in_the_second_copy * _start");
}

static void keeps_the_leaf_end_of_a_deep_stack(void **state)
{
	struct bench *bench;
	void *library;

	build_library("lib.so", "-O0",
		      "static void down(void (*f)(void), int n) { n ? down(f, n - 1) : f(); }\n"
		      "void run(void (*f)(void)) { down(f, 2000); }\n");
	library = run_library();
	bench = bench__new(*state);
	bench__expect(bench, "take_snapshot down down * down \\[truncated]");
	assert_int_equal(bench->depth, STACK_MAX_DEPTH + 1);
	bench__free(bench);
	dlclose(library);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(unwinds_by_eh_frame),
		fixture_test(unwinds_by_debug_frame),
		fixture_test(unwinds_code_without_any_table),
		fixture_test(shows_lines_and_inlined_frames),
		fixture_test(names_stripped_functions_by_their_start),
		fixture_test(corrects_the_table_of_a_moved_slow_path),
		fixture_test(does_not_read_on_into_the_next_function),
		fixture_test(steps_through_generated_code_by_its_frame_pointer),
		fixture_test(unwinds_through_a_signal_handler),
		fixture_test(reaches_the_root_of_a_thread),
		fixture_test(unwinds_from_every_instruction),
		fixture_test(marks_a_stack_that_the_snapshot_cuts),
		fixture_test(continues_in_the_second_copy),
		fixture_test(keeps_the_leaf_end_of_a_deep_stack),
	};

	return cmocka_run_group_tests_name("stack", tests, NULL, NULL);
}
