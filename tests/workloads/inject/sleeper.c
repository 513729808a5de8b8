/*
 * sleeper WHERE [FILTER]: one thread, which stays in one place until its input has a line, then
 * prints what became of its call and allocates. FILTER is the number of a system call to die of.
 */
#include <errno.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../workload.h"
#include "registers.h"

static struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
static struct site site = { .function = "wake_up" };
static int interruptions;

static void in_read(void)
{
	char line[64] = "";

	errno = EDOM;
	while (read(STDIN_FILENO, line, sizeof(line) - 1) < 0)
		interruptions++;
	if (errno != EDOM || strcmp(line, "go\n") != 0)
		fail("read went wrong");
}

static void in_ppoll(void)
{
	sigset_t none, after;

	sigemptyset(&none);
	while (ppoll(&input, 1, NULL, &none) < 0)
		interruptions++;
	sigprocmask(SIG_BLOCK, NULL, &after);
	if (!sigismember(&after, SIGUSR2) || sigismember(&after, SIGUSR1))
		fail("the signal mask has changed");
}

static void in_epoll(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	while (epoll_wait(epoll, &event, 1, -1) < 0)
		interruptions++;
}

static void in_timed_sleep(void)
{
	const struct timespec length = { 0, 300000000 };
	struct timespec start, end;

	while (!poll(&input, 1, 0)) {
		clock_gettime(CLOCK_MONOTONIC, &start);
		interruptions += nanosleep(&length, NULL) != 0;
		clock_gettime(CLOCK_MONOTONIC, &end);
		if ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec <
		    length.tv_nsec)
			fail("woken early");
	}
}

static void in_a_loop(void)
{
	for (uint64_t seed = 0; !poll(&input, 1, 0); seed++)
		spin_and_check(seed, 10000000);
}

static int read_for_object(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)object, (void)size, (void)context;
	in_read();
	return 1;
}

static void in_the_linkers_lock(void)
{
	dl_iterate_phdr(read_for_object, NULL);
}

static pthread_barrier_t barrier;

static int wait_for_main(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)object, (void)size, (void)context;
	pthread_barrier_wait(&barrier);
	return 1;
}

static void *hold_the_linkers_lock(void *unused)
{
	dl_iterate_phdr(wait_for_main, NULL);
	return unused;
}

static void awaited_by_the_linkers_lock(void)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	if (pthread_create(&thread, NULL, hold_the_linkers_lock, NULL))
		fail("cannot start a thread");
	in_read();
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

static void *read_for_main(void *unused)
{
	in_read();
	pthread_barrier_wait(&barrier);
	return unused;
}

/* The barrier keeps the first thread from being borrowed. */
static void on_a_stack_of(size_t size)
{
	static _Alignas(4096) char memory[256 << 10];
	size_t below = sizeof(memory) - size;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, memory + below, size);
	if (pthread_create(&thread, &attributes, read_for_main, NULL))
		fail("cannot start a thread");
	pthread_barrier_wait(&barrier);
	if (memory[0] || memcmp(memory, memory + 1, below - 1) != 0)
		fail("what lies below the stack was overwritten");
}

static void on_a_small_stack(void)
{
	on_a_stack_of(20 << 10);
}

static void on_its_own_stack(void)
{
	on_a_stack_of(64 << 10);
}

static void with_sealed_data(void)
{
	static _Alignas(4096) void (*volatile table[512])(void *block) = { free };

	if (mprotect((void *)table, sizeof(table), PROT_READ))
		fail("cannot protect a page");
	in_read();
	table[0](NULL);
}

static void die_of(uint32_t call)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ COUNT_OF(code), code }))
		fail("cannot set a filter");
}

static NAMED void wake_up(void)
{
	counted(&site, malloc(12345), 12345);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*stay)(void);
	} places[] = {
		{ "read", in_read },
		{ "ppoll", in_ppoll },
		{ "epoll", in_epoll },
		{ "sleep", in_timed_sleep },
		{ "loop", in_a_loop },
		{ "lock", in_the_linkers_lock },
		{ "small-stack", on_a_small_stack },
		{ "own-stack", on_its_own_stack },
		{ "sealed", with_sealed_data },
		{ "awaited", awaited_by_the_linkers_lock },
	};
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	if (argc > 2)
		die_of((uint32_t)number_argument(argc, argv, 2, 0));
	print("{\"ready\": %d}\n", getpid());
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (!strcmp(argv[1], places[i].name))
			places[i].stay();
	}
	wake_up();
	print("{\"interruptions\": %d}\n", interruptions);
	print_sites(&site, 1);
	return 0;
}
