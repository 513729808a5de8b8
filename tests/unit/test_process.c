/* A process stays readable when the thread by which it was read has exited. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/process.h"
#include "unit.h"

static const uint64_t known_word = 0x1122334455667788;
static int to_child[2];

/* Each byte of input ends the oldest thread. */
static void *relay(void *unused)
{
	pthread_t next;
	char byte;

	if (read(to_child[0], &byte, 1) != 1 || pthread_create(&next, NULL, relay, NULL))
		_exit(0);
	syscall(SYS_exit, 0);
	return unused;
}

static void end_known_thread(const struct process *process)
{
	int tid = process->tid;

	assert_int_equal(write(to_child[1], "", 1), 1);
	while (thread_state(tid) && thread_state(tid) != 'Z')
		usleep(100);
}

TEST(each_reader_finds_another_thread)
{
	struct process process;
	uint64_t word = 0;
	int child;

	assert_int_equal(pipe(to_child), 0);
	child = fork();
	if (!child) {
		close(to_child[1]);
		relay(NULL);
	}
	assert_int_equal(process__open(&process, child), 0);

	for (int round = 0; round < 2; round++) {
		end_known_thread(&process);
		assert_true(process__read(&process, (uintptr_t)&known_word, &word, sizeof(word)));
		assert_int_equal(word, known_word);
	}
	end_known_thread(&process);
	assert_true(process__resident_size(&process) > 0);
	end_known_thread(&process);
	assert_true(process__file_size_limit(&process) > 0);
	assert_false(process__read(&process, 0, &word, sizeof(word)));

	close(to_child[1]);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_false(process__find_thread(&process));
	assert_false(process__read(&process, (uintptr_t)&known_word, &word, sizeof(word)));
	process__close(&process);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_reader_finds_another_thread),
	};

	return cmocka_run_group_tests_name("process", tests, NULL, NULL);
}
