#include "kernel/window.h"

#include "util/clock.h"

/* A perf event takes far longer than this to come off, so its window may as well see more. */
#define SLOW_WINDOW_NS (10 * NS_PER_MS)

static void open_window(struct window *window)
{
	struct kernel *kernel = window->kernel;

	for (int cpu = 0; cpu < kernel->cpu_count; cpu++)
		kernel->burst_cpus[cpu].tally = (struct cpu_tally){ 0 };
	WRITE_ONCE(window->channel->window, window->id);
	WRITE_ONCE(kernel->control->window_start_ns, now_ns());
	WRITE_ONCE(kernel->control->window_pid, window->pid);
	WRITE_ONCE(window->channel->gate, GATE_OPEN);
}

static void close_window(struct window *window)
{
	struct kernel *kernel = window->kernel;
	uint64_t end_ns = now_ns();

	WRITE_ONCE(window->channel->gate, GATE_SHUT);
	WRITE_ONCE(kernel->control->window_pid, 0);
	window->length_ns = end_ns - kernel->control->window_start_ns;
	for (int cpu = 0; cpu < kernel->cpu_count; cpu++) {
		struct burst_cpu seen = kernel->burst_cpus[cpu];
		uint64_t mark_ns = seen.tally.mark_ns ?: kernel->control->window_start_ns;

		if (seen.running == window->pid && end_ns > mark_ns)
			seen.tally.pending_ns += end_ns - mark_ns;
		window->tallies[cpu] = seen.tally;
	}
}

static void run_window(void *argument)
{
	struct window *window = argument;
	struct timespec length = to_timespec(window->length_ns);
	struct workers *workers = window->workers;
	links attached = { 0 };

	vec_for_each(request, &window->requests)
		window->err = window->err ?: links__attach(&attached, request);
	if (!window->err) {
		open_window(window);
		nanosleep(&length, NULL);
		close_window(window);
	}
	__atomic_store_n(&window->done, true, __ATOMIC_RELEASE);
	/* Closing one blocks long after it is off, while those of other files would trap. */
	if (attached.count > 1 && !attached.items[0].perf)
		links__close_later(&attached, workers);
	links__close(&attached);
}

struct window *window__start(struct kernel *kernel, struct workers *workers,
			     struct channel *channel, link_requests requests, int pid,
			     uint64_t length_ns)
{
	struct window *window = xmalloc(sizeof(*window));

	*window = (struct window){
		.kernel = kernel,
		.workers = workers,
		.channel = channel,
		.requests = requests,
		.id = channel->window + 1 ?: 1,
		.pid = pid,
		.length_ns = requests.items->kind == LINK_MULTI ? length_ns : SLOW_WINDOW_NS,
		.tallies = xcalloc((size_t)kernel->cpu_count, sizeof(*window->tallies)),
	};
	workers__run(workers, run_window, window);
	return window;
}

bool window__is_done(const struct window *window)
{
	return __atomic_load_n(&window->done, __ATOMIC_ACQUIRE);
}

void window__free(struct window *window)
{
	vec_for_each(request, &window->requests)
		vec_free(&request->points);
	vec_free(&window->requests);
	free(window->tallies);
	free(window);
}
