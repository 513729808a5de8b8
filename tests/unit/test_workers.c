#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/worker_process.h"
#include "kernel/workers.h"
#include "unit.h"
#include "util/alloc.h"

static void note_caller(void *pid)
{
	*(long *)pid = worker_process__syscall(SYS_getpid, 0, 0, 0);
}

static long caller_of_a_job(void)
{
	struct workers *workers = workers__new();
	long pid = 0;

	workers__run(workers, note_caller, &pid);
	workers__free(workers);
	return pid;
}

TEST(a_call_is_made_by_another_process)
{
	long pid = caller_of_a_job();

	assert_true(pid > 0 && pid != getpid());
	assert_int_equal(worker_process__syscall(SYS_close, -1, 0, 0), -EBADF);
}

/* The last test, since a filter stays. */
TEST(without_a_process_the_thread_makes_the_call)
{
	struct sock_filter no_process[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLONE_VM | CLONE_FILES, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAGAIN),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_SIZE(no_process), no_process };

	assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
	assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
	assert_int_equal(caller_of_a_job(), getpid());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_is_made_by_another_process),
		cmocka_unit_test(without_a_process_the_thread_makes_the_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
