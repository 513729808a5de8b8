/* The agent's books, over stretches of time that an end-to-end test cannot wait for. */
#include "agent/exposition.h"
#include "agent/views.h"
#include "profile/live.h"
#include "profiles.h"

struct host {
	struct profile *traced;
	struct books books;
	uint64_t seed;
};

static void host__init(struct host *host)
{
	host->traced = profile__new_with(&tracing_limits);
	host->traced->start_ns = now_ns();
	host->seed = 1;
	books__init(&host->books, &(struct book_options){ 500, 900 * NS_PER_S, false },
		    host->traced);
}

static void host__clear(struct host *host)
{
	books__clear(&host->books);
	profile__free(host->traced);
}

static struct process_profile *start(struct host *host, int pid, const char *comm)
{
	return add_random_process(host->traced, pid, comm, &host->seed);
}

static void end(struct host *host, struct process_profile *process)
{
	books__on_leave(&host->books, process);
	profile__drop_process(host->traced, process);
}

static struct weight served(const struct host *host)
{
	struct profile *view =
		books__view(&host->books, &(struct view_query){ .kind = VIEW_SAMPLES });
	struct weight sum = { 0 };

	vec_for_each(entry, &view->processes) {
		vec_for_each(heap, &(*entry)->heaps) {
			sum.amount += weight_of(site_table__sites(&(*heap)->sites), 0).amount;
			sum.samples += (*heap)->sites.weights.count;
		}
	}
	profile__free(view);
	return sum;
}

static double counted(const struct host *host)
{
	double bytes = 0;

	vec_for_each(service, &host->books.services) {
		vec_for_each(meter, &(*service)->meters)
			bytes += (*meter)->heap.bytes;
	}
	return bytes;
}

TEST(an_estimate_that_is_revised_down_does_not_fall_or_count_twice)
{
	static const double estimates[] = { 1000000, 400000, 900000, 1500000 };
	static const double expected[] = { 1000000, 1000000, 1000000, 1500000 };
	struct process_profile *process;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	for (size_t i = 0; i < ARRAY_SIZE(estimates); i++) {
		process->heaps.items[0]->bytes = estimates[i];
		books__update(&host.books, true);
		assert_close(counted(&host), expected[i], 0);
	}
	end(&host, process);
	assert_close(served(&host).amount, 1500000, 0);
	host__clear(&host);
}

static bool shows(struct host *host, const char *text)
{
	char *metrics = NULL;
	size_t size;
	FILE *out = open_memstream(&metrics, &size);
	bool is_there;

	books__update(&host->books, true);
	exposition__write(&host->books, (uint64_t[OMISSION_COUNT]){ 0 }, out);
	fclose(out);
	is_there = strstr(metrics, text);
	free(metrics);
	return is_there;
}

static struct heap_reading recorded(struct host *host)
{
	struct heap_reading reading;
	struct profile *view;

	books__update(&host->books, true);
	view = books__view(&host->books, &(struct view_query){ .kind = VIEW_RECORDING });
	reading = heap_profile__reading(view->processes.items[0]->heaps.items[0]);
	profile__free(view);
	return reading;
}

/* It has run on with its probes off. */
static void estimate(struct process_profile *process, double low, double bytes, double high)
{
	struct heap_profile *heap = process->heaps.items[0];

	process->cpu_ns += NS_PER_S;
	heap->unwatched_cpu_ns += NS_PER_S;
	heap->method = METHOD_BURST;
	heap->estimated = true;
	heap->coverage = 0.01;
	heap->bytes_low = low;
	heap->bytes = bytes;
	heap->bytes_high = high;
}

#define COUNTER "\ngctrace_allocated_bytes_total{"

TEST(a_counter_is_absent_while_its_growth_is_not_known)
{
	struct process_profile *process;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	assert_true(shows(&host, COUNTER));
	estimate(process, 1e6, NAN, NAN);
	assert_false(shows(&host, COUNTER));
	assert_true(shows(&host, "reason=\"too-few-bursts\"} 1"));
	assert_true(isnan(recorded(&host).bytes));
	assert_close(recorded(&host).bytes_low, 1e6, 0);

	estimate(process, 2e6, 5e6, 9e6);
	assert_true(shows(&host, "estimated=\"true\"} 4000000\n"));
	assert_true(shows(&host, COUNTER));
	assert_close(recorded(&host).bytes_high, 9e6, 0);

	estimate(process, 2e6, 6e6, 9e6);
	process->heaps.items[0]->objects /= 2;
	assert_true(shows(&host, "\"allocated_objects_total\",reason=\"revised\""));
	assert_true(shows(&host, COUNTER));

	estimate(process, 2e6, 3e6, 4e6);
	assert_false(shows(&host, COUNTER));
	assert_true(shows(&host, "reason=\"revised\""));
	assert_close(recorded(&host).bytes, 3e6, 0);
	end(&host, process);
	assert_true(shows(&host, COUNTER));
	assert_close(recorded(&host).bytes, 3e6, 0);
	host__clear(&host);
}

TEST(a_process_that_ends_unknown_leaves_a_gap_in_the_counter_and_no_total)
{
	struct process_profile *process;
	struct host host;

	host__init(&host);
	start(&host, 1, "app");
	process = start(&host, 2, "app");
	estimate(process, 1e6, NAN, NAN);
	process->cpu_ns = 0;
	process->end_ns = now_ns();
	end(&host, process);
	assert_false(shows(&host, COUNTER));
	host.books.services.items[0]->allocators.items[0].left_behind[FIGURE_BYTES].until_ns = 0;
	books__prune(&host.books);
	assert_true(shows(&host, COUNTER));
	assert_true(isnan(recorded(&host).bytes));
	assert_close(recorded(&host).bytes_low, 2e6, 0);
	host__clear(&host);
}

TEST(what_is_counted_after_a_gap_is_exact_again)
{
	struct process_profile *process;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	estimate(process, 1e6, NAN, NAN);
	assert_false(shows(&host, COUNTER));
	((struct account *)hashmap__pointer(&host.books.accounts, (uintptr_t)process))
		->taps.items[0]
		.gaps[FIGURE_BYTES]
		.until_ns = 0;
	process->cpu_ns += NS_PER_S;
	process->heaps.items[0]->bytes_low += 777;
	assert_true(shows(&host, "method=\"every-call\",estimated=\"false\"} 777\n"));
	assert_true(shows(&host, COUNTER));
	host__clear(&host);
}

TEST(pauses_and_frees_that_are_not_seen_are_said_to_be_unknown)
{
	struct process_profile *process;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	estimate(process, 1e6, 2e6, 3e6);
	heap_profile__live(process->heaps.items[0])->bytes = 1000;
	assert_true(shows(&host, "\ngctrace_live_bytes{"));
	process->heaps.items[0]->live->verdict = LIVE_GAPS;
	process->has_unseen_pauses = true;
	assert_false(shows(&host, "\ngctrace_live_bytes{"));
	assert_true(shows(&host, "\"live_bytes\",reason=\"gaps\""));
	assert_true(shows(&host, "\"gc_stopped_seconds_total\",reason=\"not-visible\""));
	end(&host, process);
	assert_false(shows(&host, "not-visible"));
	host__clear(&host);
}

TEST(pruning_keeps_everything_while_there_is_room)
{
	struct process_profile *running;
	struct weight before;
	struct host host;

	host__init(&host);
	running = start(&host, 1, "app");
	end(&host, start(&host, 2, "job"));
	books__update(&host.books, true);
	before = served(&host);
	books__prune(&host.books);
	assert_close(served(&host).amount, 2000000, 0);
	assert_int_equal(served(&host).samples, before.samples);
	running->heaps.items[0]->bytes += 7;
	end(&host, running);
	assert_int_equal(host.books.services.count, 2);
	assert_close(served(&host).amount, 2000007, 0);
	host__clear(&host);
}

TEST(pruning_makes_room_and_leaves_the_totals)
{
	struct host host;
	char comm[16];

	host__init(&host);
	for (int pid = 1; pid <= 200; pid++) {
		snprintf(comm, sizeof(comm), "app%d", pid);
		end(&host, start(&host, pid, comm));
	}
	assert_true(books__fullness(&host.books) > CROWDED);
	assert_true(host.books.folded_stacks > 0);
	assert_in_range(served(&host).samples, 10000, 16000);
	assert_close(served(&host).amount, 200000000, 0);
	books__prune(&host.books);
	assert_true(books__fullness(&host.books) < CROWDED);
	assert_true(host.books.dropped_stacks > 0);
	assert_close(counted(&host), 200000000, 0);
	host__clear(&host);
}

static struct weight served_for(const struct host *host, const char *comm)
{
	struct profile *view = books__view(&host->books, &(struct view_query){ .comm = comm });
	struct weight sum =
		weight_of(heap_profile__sites(view->processes.items[0]->heaps.items[0]), 0);

	profile__free(view);
	return sum;
}

TEST(a_stack_that_was_pruned_goes_on_from_its_last_value)
{
	struct host host;

	host__init(&host);
	end(&host, start(&host, 1, "app"));
	host.books.options.expiry_ns = 0;
	books__prune(&host.books);
	assert_int_equal(host.books.site_count, 0);
	host.books.options.expiry_ns = 900 * NS_PER_S;
	host.seed = 1;
	end(&host, start(&host, 2, "app"));
	assert_close(served_for(&host, "app").amount, 2000000, 0);
	host__clear(&host);
}

TEST(what_came_before_a_rename_stays_with_the_old_name)
{
	struct process_profile *process;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "old");
	books__on_rename(&host.books, process);
	process->comm = profile__label(host.traced, "new");
	process->heaps.items[0]->bytes += 5;
	end(&host, process);
	assert_close(served_for(&host, "old").amount, 1000000, 0);
	assert_close(served_for(&host, "new").amount, 5, 0);
	assert_close(recorded(&host).bytes, 1000000, 0);
	host__clear(&host);
}

static void add_pause(struct host *host, struct process_profile *process, uint64_t age_ns)
{
	struct pause pause = { .start_ns = now_ns() - age_ns,
			       .own_ns = NS_PER_S,
			       .stack = random_stack(host->traced, &host->seed),
			       .stands_for = 1 };

	pause.end_ns = pause.start_ns + pause.own_ns;
	books__on_pause(&host->books,
			&(struct pause_report){ process, process->pauses.items[0], &pause });
}

TEST(the_worst_pauses_outlast_their_process_by_a_day)
{
	struct process_profile *process;
	struct service *service;
	struct host host;

	host__init(&host);
	host.books.options.expiry_ns = 0;
	process = start(&host, 1, "app");
	add_pause(&host, process, 2 * NS_PER_S);
	end(&host, process);
	books__update(&host.books, true);
	books__prune(&host.books);
	assert_int_equal(host.books.services.count, 1);
	service = host.books.services.items[0];
	assert_int_equal(service->worst.count, 1);
	assert_int_equal(
		*profile__text(
			host.books.profile,
			profile__leaf(host.books.profile, service->worst.items[0].stack)->name),
		'f');
	service->worst.items[0].start_ns -= WORST_PAUSES_NS;
	books__update(&host.books, true);
	assert_int_equal(host.books.services.count, 0);
	host__clear(&host);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_estimate_that_is_revised_down_does_not_fall_or_count_twice),
		cmocka_unit_test(a_counter_is_absent_while_its_growth_is_not_known),
		cmocka_unit_test(
			a_process_that_ends_unknown_leaves_a_gap_in_the_counter_and_no_total),
		cmocka_unit_test(what_is_counted_after_a_gap_is_exact_again),
		cmocka_unit_test(pauses_and_frees_that_are_not_seen_are_said_to_be_unknown),
		cmocka_unit_test(pruning_keeps_everything_while_there_is_room),
		cmocka_unit_test(pruning_makes_room_and_leaves_the_totals),
		cmocka_unit_test(a_stack_that_was_pruned_goes_on_from_its_last_value),
		cmocka_unit_test(what_came_before_a_rename_stays_with_the_old_name),
		cmocka_unit_test(the_worst_pauses_outlast_their_process_by_a_day),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
