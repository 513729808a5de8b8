#include "kernel/calibrate.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "target/arch.h"
#include "util/clock.h"

#define ROUNDS 7
#define CALLS_PER_ROUND UINT64_C(8)
/* Beyond the trap: the cold caches that it leaves the target with. */
#define AFTERMATH_PERCENT 15

static uint64_t offset_in_executable(void (*function)(void))
{
	const ElfW(Phdr) *headers = (const ElfW(Phdr) *)getauxval(AT_PHDR);
	uint64_t address = (uintptr_t)function;

	for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
		if (headers[i].p_type == PT_PHDR)
			address -= (uintptr_t)headers - headers[i].p_vaddr;
		else if (headers[i].p_type == PT_LOAD &&
			 address - headers[i].p_vaddr < headers[i].p_filesz)
			return address - headers[i].p_vaddr + headers[i].p_offset;
	}
	return 0;
}

static int compare_times(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_call_ns(void (*function)(void))
{
	uint64_t times[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = now_ns();

		for (uint64_t call = 0; call < CALLS_PER_ROUND; call++)
			function();
		times[round] = (now_ns() - start) / CALLS_PER_ROUND;
	}
	qsort(times, ROUNDS, sizeof(*times), compare_times);
	return times[ROUNDS / 2] * (100 + AFTERMATH_PERCENT) / 100;
}

static void *time_traps(void *argument)
{
	struct kernel *kernel = argument;

	kernel->control->trap_ns = median_call_ns(probed_emulated);
	kernel->control->stepped_trap_ns = median_call_ns(probed_stepped);
	return NULL;
}

static int try_links(struct kernel *kernel, struct workers *workers, int executable)
{
	struct channel *channel = kernel__open_channel(kernel, NULL);
	uint64_t cookie =
		kernel__cookie(kernel, channel, &(struct probe_spec){ .action = ACTION_CALIBRATE });
	struct link_request request = {
		.kind = kernel->link_kind,
		.program = kernel__program(kernel, kernel->link_kind),
		.file_fd = executable,
		.tid = getpid(),
	};
	links attached = { 0 };
	pthread_t thread;
	int err;

	vec_push(&request.points,
		 (struct link_point){ offset_in_executable(probed_emulated), .cookie = cookie });
	vec_push(&request.points,
		 (struct link_point){ offset_in_executable(probed_stepped), .cookie = cookie });
	err = links__attach(&attached, &request);
	/* From a second thread: before Linux 6.10, a uprobe_multi link saw only the first. */
	err = err ?: -pthread_create(&thread, NULL, time_traps, kernel);
	err = err ?: -pthread_join(thread, NULL);
	if (!err && channel->traps != CALLS_PER_ROUND * ROUNDS * request.points.count)
		err = -ENOTSUP;
	kernel__close_channel(kernel, channel);
	links__close_later(&attached, workers);
	vec_free(&request.points);
	return err;
}

int calibrate(struct kernel *kernel, struct workers *workers, bool may_fall_back,
	      struct error *error)
{
	int executable = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	int err = try_links(kernel, workers, executable);

	if (err && may_fall_back) {
		kernel->link_kind = LINK_PERF;
		err = try_links(kernel, workers, executable);
	}
	close(executable);

	if (!err)
		return 0;
	error__set(error, err, "cannot set a probe with %s: %s",
		   kernel->link_kind == LINK_MULTI ? "a uprobe_multi link" : "a perf event",
		   strerror(-err));
	return error__cure(error, err, "%s",
			   kernel->link_kind == LINK_MULTI
				   ? "unset GCTRACE_LINKS: those links need Linux 6.10"
				   : "run gctrace with sudo on the host, on Linux 5.15 or later");
}
