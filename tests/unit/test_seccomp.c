#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "inject/seccomp.h"
#include "unit.h"
#include "util/alloc.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ALLOWS(filter, call, ...)                                                                  \
	filter_allows(filter, ARRAY_SIZE(filter),                                                  \
		      &(struct system_call){ "", call, { __VA_ARGS__ } })

TEST(only_allowing_and_logging_count_as_allowed)
{
	const struct sock_filter filter[] = {
		LOAD(arch),    SKIP_UNLESS(BPF_JEQ, AUDIT_ARCH_X86_64, 7),
		LOAD(nr),      SKIP_UNLESS(BPF_JEQ, SYS_read, 1),
		RETURN(ALLOW), SKIP_UNLESS(BPF_JEQ, SYS_write, 1),
		RETURN(LOG),   SKIP_UNLESS(BPF_JEQ, SYS_close, 1),
		RETURN(ERRNO), RETURN(KILL_PROCESS),
	};

	assert_true(ALLOWS(filter, SYS_read, 0));
	assert_true(ALLOWS(filter, SYS_write, 0));
	assert_false(ALLOWS(filter, SYS_close, 0));
	assert_false(ALLOWS(filter, SYS_mmap, 0));
}

TEST(an_argument_that_is_not_known_must_be_allowed_either_way)
{
	const struct sock_filter no_new_code[] = {
		LOAD(args[2]),
		SKIP_UNLESS(BPF_JSET, PROT_EXEC, 1),
		RETURN(TRAP),
		RETURN(ALLOW),
	};
	const struct sock_filter by_caller[] = {
		LOAD(instruction_pointer),
		SKIP_UNLESS(BPF_JGE, 4096, 1),
		RETURN(ALLOW),
		RETURN(KILL_THREAD),
	};

	assert_true(ALLOWS(no_new_code, SYS_mmap, ANY_VALUE, PROT_READ));
	assert_false(ALLOWS(no_new_code, SYS_mmap, ANY_VALUE, PROT_READ | PROT_EXEC));
	assert_false(ALLOWS(no_new_code, SYS_mmap, ANY_VALUE, ANY_VALUE));
	assert_false(ALLOWS(by_caller, SYS_mmap, 0));
}

TEST(a_filter_with_too_many_paths_is_given_up)
{
	struct sock_filter maze[BPF_MAXINSNS];

	for (size_t i = 0; i < ARRAY_SIZE(maze); i++)
		maze[i] = (struct sock_filter)SKIP_UNLESS(BPF_JEQ, 1, 0);
	maze[BPF_MAXINSNS - 1] = (struct sock_filter)RETURN(ALLOW);
	assert_false(ALLOWS(maze, SYS_read, 0));
	maze[0] = (struct sock_filter)LOAD(nr);
	assert_true(ALLOWS(maze, SYS_read, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_allowing_and_logging_count_as_allowed),
		cmocka_unit_test(an_argument_that_is_not_known_must_be_allowed_either_way),
		cmocka_unit_test(a_filter_with_too_many_paths_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
