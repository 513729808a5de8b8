/* What a parser cannot do, what its failures cost, and what is believed of its answers. */
#include "elf_fixture.h"
#include "unit.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "runtime/plan_message.h"
#include "sandbox/parser.h"
#include "stack/code_places.h"
#include "target/elf_image.h"

#define INLINING_SOURCE                                                                            \
	"static inline __attribute__((always_inline)) void inner(void) { asm(\"here: nop\"); }\n"  \
	"void outer(void) { inner(); }\n"
/* Twenty MiB of DWARF that describes no code. */
#define PADDING_SOURCE                                                                             \
	".section .debug_abbrev, \"\", @progbits; table: .byte 1, 0x11, 0, 0, 0, 0\n"              \
	".section .debug_info, \"\", @progbits; .long 8 + (20 << 20); .short 4; .long table\n"     \
	".byte 8, 1; .zero 20 << 20\n"                                                             \
	".section .note.GNU-stack, \"\", @progbits\n"

static unsigned char secret;

static int call(struct sandbox *sandbox, sandbox_function *function, uint64_t *result)
{
	struct message answer;
	int err =
		sandbox__call(sandbox, function, &(struct message){ 0 }, &answer, sizeof(*result));

	*result = message__take_number(&answer);
	message__clear(&answer);
	return err;
}

#define IN_PARSER(name)                                                                            \
	static void name(void *context __attribute__((unused)),                                    \
			 struct message *request __attribute__((unused)),                          \
			 struct message *answer __attribute__((unused)))

IN_PARSER(count_what_is_allowed)
{
	struct stat status;
	const long results[] = {
		syscall(SYS_openat, AT_FDCWD, "/", O_PATH),
		syscall(SYS_newfstatat, AT_FDCWD, "/", &status, 0),
		syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0),
		syscall(SYS_kill, 0, 0),
		syscall(SYS_memfd_create, "", 0),
		syscall(SYS_mmap, 0, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		syscall(SYS_mmap, 0, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
	};
	uint64_t allowed = secret;

	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		allowed += results[i] != -1;
	message__put_number(answer, allowed);
}

IN_PARSER(count_calls)
{
	static uint64_t calls;

	message__put_number(answer, ++calls);
}

IN_PARSER(crash)
{
	__builtin_trap();
}

IN_PARSER(take_much_memory)
{
	syscall(SYS_mmap, 0, 2 * WORKING_MEMORY, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

IN_PARSER(say_too_much)
{
	message__put_text(answer, "more than a number");
}

IN_PARSER(stall)
{
	int word = 0;

	syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);
}

TEST(a_parser_can_only_compute_and_has_none_of_our_memory)
{
	struct sandbox *sandbox = sandbox__new_for(1000, NULL);
	uint64_t allowed, before = sandbox_cpu_ns();

	secret = 1;
	assert_int_equal(call(sandbox, count_what_is_allowed, &allowed), 0);
	assert_int_equal(allowed, 0);
	sandbox__free(sandbox);
	assert_true(sandbox_cpu_ns() > before);
}

TEST(a_function_that_fails_costs_only_itself)
{
	static const struct {
		sandbox_function *function;
		int err;
	} cases[] = { { crash, -EFAULT }, { take_much_memory, -E2BIG }, { say_too_much, -E2BIG } };
	struct sandbox *sandbox = sandbox__new_for(1000, NULL);
	uint64_t calls;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(call(sandbox, cases[i].function, &calls), cases[i].err);
		assert_int_equal(call(sandbox, count_calls, &calls), 0);
		/* It is not run again, so the new parser lives on. */
		assert_int_equal(call(sandbox, cases[i].function, &calls), cases[i].err);
		assert_int_equal(call(sandbox, count_calls, &calls), 0);
		assert_int_equal(calls, 2);
	}
	sandbox__free(sandbox);
}

static void *set_up(const struct origin *origin)
{
	return (void *)origin;
}

TEST(a_parser_that_stalls_is_not_called_again_at_once)
{
	struct origin origin = { -1, -1, .owner = 1000 };
	struct sandbox *sandbox = sandbox__new(&origin, set_up, (struct patience){ 100, 60000 });
	uint64_t result;

	assert_int_equal(call(sandbox, stall, &result), -ETIMEDOUT);
	assert_int_equal(call(sandbox, count_calls, &result), -ETIMEDOUT);
	sandbox__free(sandbox);
}

TEST(one_owners_parsers_push_out_only_each_other)
{
	struct sandbox *other = sandbox__new_for(1001, NULL), *many[70];
	uint64_t calls;

	call(other, count_calls, &calls);
	for (size_t i = 0; i < ARRAY_SIZE(many); i++) {
		many[i] = sandbox__new_for(1000, NULL);
		assert_int_equal(call(many[i], count_calls, &calls), 0);
	}
	call(many[0], count_calls, &calls);
	assert_int_equal(calls, 1);
	call(other, count_calls, &calls);
	assert_int_equal(calls, 2);
	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		sandbox__free(many[i]);
	sandbox__free(other);
}

static struct elf_file *open_in_sandbox(struct fixture *fixture, const char *name)
{
	struct fixture confined = { .root_fd = fixture->root_fd, .cache = elf_cache__new() };
	struct elf_file *file = fixture__open(&confined, name);

	elf_cache__free(confined.cache);
	assert_non_null(file);
	return file;
}

TEST(large_dwarf_gives_its_inlined_frames_compressed_or_not)
{
	write_file("padding.s", PADDING_SOURCE, strlen(PADDING_SOURCE));
	build_library("lib.so", "-g padding.s", INLINING_SOURCE);
	run("objcopy --compress-debug-sections=zstd lib.so packed.so");
	for (int i = 0; i < 2; i++) {
		struct elf_file *file = open_in_sandbox(*state, i ? "packed.so" : "lib.so");
		struct code_places found;

		code_places__find(&found, file, elf_file__symbol_address(file, "here"));
		assert_int_equal(found.count, 2);
		assert_string_equal(found.demangled[0], "inner");
		assert_int_equal(found.places[1].line, 2);
		code_places__clear(&found);
		elf_file__put(file);
	}
}

IN_PARSER(count_what_is_opened)
{
	struct message candidates = { 0 };
	uint64_t opened = 0;
	char *path;

	candidates__add(&candidates, OPEN_IN_ROOT, "/source.c");
	candidates__add(&candidates, OPEN_IN_ROOT, "/../../bin/sh");
	candidates__add(&candidates, OPEN_BY_ID, "../../../../bin/sh");
	candidates__add(&candidates, OPEN_IN_ROOT, "/lib.so");
	/* Only the last is to count. */
	while (parser_open(NULL, &candidates, &path) >= 0)
		opened += strstr(path, "/lib.so") ? 1 : 2;
	message__put_number(answer, opened);
}

TEST(the_broker_opens_only_elf_files_in_the_targets_root)
{
	struct elf_file *file;
	uint64_t opened;

	/* With a debug file, so that the root is kept. */
	build_library("lib.so", "-g", INLINING_SOURCE);
	run("objcopy --only-keep-debug lib.so lib.so.debug && strip lib.so");
	file = open_in_sandbox(*state, "lib.so");
	assert_true(
		elf_file__recall_value(file, count_what_is_opened, "", 0, &opened, sizeof(opened)));
	assert_int_equal(opened, 1);
	elf_file__put(file);
}

static int take_with(struct elf_file *file, struct probe *probe, struct probe forged)
{
	static const custom_runtimes none;
	struct message message = { 0 };
	struct probe original = *probe;
	file_plan plans = { 0 };
	int err;

	*probe = forged;
	file_plan__put(builtin_plan_for_file(file), &none, &message);
	*probe = original;
	err = file_plan__take(&plans, &none, file, &message);
	assert_int_equal(plans.count, !err);
	vec_for_each(plan, &plans)
		runtime_plan__clear(plan);
	vec_free(&plans);
	message__clear(&message);
	return err;
}

TEST(a_plan_with_a_forged_probe_is_refused_whole)
{
	struct probe *probe, outside, misnumbered, pause;
	struct elf_file *file;

	build_library("lib.so", "",
		      "char heap[9]; void *malloc(unsigned long n) { return heap + n; }");
	file = open_in_sandbox(*state, "lib.so");
	assert_int_equal(builtin_plan_for_file(file)->count, 1);
	probe = builtin_plan_for_file(file)->items->allocs.probes.items;
	outside = misnumbered = pause = *probe;
	outside.offset = elf_file__part(file, ELF_PART_MAIN)->size;
	misnumbered.spec.index++;
	pause.spec.action = ACTION_PAUSE_BEGIN;
	assert_int_equal(take_with(file, probe, *probe), 0);
	assert_int_equal(take_with(file, probe, outside), -EFAULT);
	assert_int_equal(take_with(file, probe, misnumbered), -EFAULT);
	assert_int_equal(take_with(file, probe, pause), -EFAULT);
	elf_file__put(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_parser_can_only_compute_and_has_none_of_our_memory),
		cmocka_unit_test(a_function_that_fails_costs_only_itself),
		cmocka_unit_test(a_parser_that_stalls_is_not_called_again_at_once),
		cmocka_unit_test(one_owners_parsers_push_out_only_each_other),
		fixture_test(large_dwarf_gives_its_inlined_frames_compressed_or_not),
		fixture_test(the_broker_opens_only_elf_files_in_the_targets_root),
		fixture_test(a_plan_with_a_forged_probe_is_refused_whole),
	};

	return cmocka_run_group_tests_name("sandbox", tests, NULL, NULL);
}
