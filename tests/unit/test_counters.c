/* The agent's counters, over stretches of time that an end-to-end test cannot wait for. */
#include "agent/exposition.h"
#include "agent/view.h"
#include "profile/live.h"
#include "profiles.h"

struct host {
	struct profile *traced;
	struct counters *counters;
	uint64_t seed;
};

static void on_interval(void *context, const struct interval *interval)
{
	counters__add(((struct host *)context)->counters, interval);
}

static void host__init(struct host *host)
{
	host->traced = profile__new_with(&tracing_limits);
	host->traced->start_ns = now_ns() - NS_PER_S;
	host->traced->on_interval = on_interval;
	host->traced->context = host;
	host->seed = 1;
	host->counters = counters__new(&(struct counter_options){ 500, 900 * NS_PER_S, false },
				       host->traced);
}

static void host__clear(struct host *host)
{
	counters__free(host->counters);
	profile__free(host->traced);
}

static struct process_profile *start(struct host *host, int pid, const char *comm)
{
	struct process_profile *process = add_random_process(host->traced, pid, comm, &host->seed);

	process->end_ns = 0;
	return process;
}

static void cut(struct host *host)
{
	vec_for_each(process, &host->traced->processes)
		profile__cut(host->traced, *process, now_ns(), CUT_ROUTINE);
}

static void update(struct host *host)
{
	cut(host);
	counters__update_stacks(host->counters);
}

static void end(struct host *host, struct process_profile *process)
{
	process->end_ns = now_ns();
	profile__cut(host->traced, process, now_ns(), CUT_EXIT);
	profile__drop_process(host->traced, process);
	update(host);
}

static struct weight served(const struct host *host)
{
	struct profile *view = counters__view(host->counters, VIEW_SAMPLES, &(struct query){ 0 });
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

	vec_for_each(service, &host->counters->services) {
		vec_for_each(series, &(*service)->series)
			bytes += (*series)->heap.bytes;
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
		update(&host);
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

	update(host);
	exposition__write(host->counters, (uint64_t[OMISSION_COUNT]){ 0 }, out);
	fclose(out);
	is_there = strstr(metrics, text);
	free(metrics);
	return is_there;
}

static struct range recorded(struct host *host)
{
	struct range reading;
	struct profile *view;

	update(host);
	view = counters__view(host->counters, VIEW_RECORDING, &(struct query){ 0 });
	reading = heap_profile__total(view->processes.items[0]->heaps.items[0]);
	profile__free(view);
	return reading;
}

/* It has run on with its probes off. */
static void estimate(struct process_profile *process, double low, double bytes, double high)
{
	struct heap_profile *heap = process->heaps.items[0];

	process->cpu_ns += NS_PER_S;
	heap->bursts.unwatched_cpu_ns += NS_PER_S;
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
	assert_true(isnan(recorded(&host).value));
	assert_close(recorded(&host).low, 1e6, 0);

	estimate(process, 2e6, 5e6, 9e6);
	assert_true(shows(&host, "estimated=\"true\"} 4000000\n"));
	assert_true(shows(&host, COUNTER));
	assert_close(recorded(&host).high, 9e6, 0);

	estimate(process, 2e6, 6e6, 9e6);
	process->heaps.items[0]->objects /= 2;
	assert_true(shows(&host, "\"allocated_objects_total\",reason=\"revised\""));
	assert_true(shows(&host, COUNTER));

	estimate(process, 2e6, 3e6, 4e6);
	assert_false(shows(&host, COUNTER));
	assert_true(shows(&host, "reason=\"revised\""));
	assert_close(recorded(&host).value, 3e6, 0);
	end(&host, process);
	assert_true(shows(&host, COUNTER));
	assert_close(recorded(&host).value, 3e6, 0);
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
	end(&host, process);
	assert_false(shows(&host, COUNTER));
	host.counters->services.items[0]->allocators.items[0].gaps[TOTAL_BYTES].until_ns = 0;
	counters__prune(host.counters);
	assert_true(shows(&host, COUNTER));
	assert_true(isnan(recorded(&host).value));
	assert_close(recorded(&host).low, 2e6, 0);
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
	((struct member *)hashmap__pointer(&host.counters->members, (uintptr_t)process))
		->heaps.items[0]
		.gaps[TOTAL_BYTES]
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
	update(&host);
	before = served(&host);
	counters__prune(host.counters);
	assert_close(served(&host).amount, 2000000, 0);
	assert_int_equal(served(&host).samples, before.samples);
	running->heaps.items[0]->bytes += 7;
	end(&host, running);
	assert_int_equal(host.counters->services.count, 2);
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
	assert_true(counters__fullness(host.counters) > CROWDED);
	assert_true(host.counters->folded_stacks > 0);
	assert_in_range(served(&host).samples, 10000, 16000);
	assert_close(served(&host).amount, 200000000, 0);
	counters__prune(host.counters);
	assert_true(counters__fullness(host.counters) < CROWDED);
	assert_true(host.counters->dropped_stacks > 0);
	assert_close(counted(&host), 200000000, 0);
	host__clear(&host);
}

static struct weight served_for(const struct host *host, const char *comm)
{
	struct profile *view =
		counters__view(host->counters, VIEW_SAMPLES, &(struct query){ .comm = comm });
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
	host.counters->options.expiry_ns = 0;
	counters__prune(host.counters);
	assert_int_equal(host.counters->site_count, 0);
	host.counters->options.expiry_ns = 900 * NS_PER_S;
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
	profile__cut(host.traced, process, now_ns(), CUT_RENAME);
	process->comm = profile__label(host.traced, "new");
	process->heaps.items[0]->bytes += 5;
	end(&host, process);
	assert_close(served_for(&host, "old").amount, 1000000, 0);
	assert_close(served_for(&host, "new").amount, 5, 0);
	assert_close(recorded(&host).value, 1000000, 0);
	host__clear(&host);
}

static void add_pause(struct host *host, struct process_profile *process, uint64_t age_ns)
{
	struct pause pause = { .start_ns = now_ns() - age_ns,
			       .own_ns = NS_PER_S,
			       .stack = random_stack(host->traced, &host->seed),
			       .stands_for = 1 };

	pause.end_ns = pause.start_ns + pause.own_ns;
	profile__add_pause(host->traced, process,
			   profile__pause_kind(host->traced, process, "toy", "minor"), &pause);
}

TEST(the_worst_pauses_outlast_their_process_by_a_day)
{
	struct process_profile *process;
	struct service *service;
	struct host host;

	host__init(&host);
	host.counters->options.expiry_ns = 0;
	process = profile__add_process(host.traced, 1, "app", now_ns());
	add_pause(&host, process, 2 * NS_PER_S);
	end(&host, process);
	update(&host);
	counters__prune(host.counters);
	assert_int_equal(host.counters->services.count, 1);
	service = host.counters->services.items[0];
	assert_int_equal(service->worst.count, 1);
	assert_int_equal(
		*profile__text(
			host.counters->profile,
			profile__leaf(host.counters->profile, service->worst.items[0].stack)->name),
		'f');
	service->worst.items[0].start_ns -= WORST_PAUSES_NS;
	update(&host);
	assert_int_equal(host.counters->services.count, 0);
	host__clear(&host);
}

TEST(a_stack_that_is_named_after_a_cut_reaches_its_pause)
{
	struct pause pause = {
		.start_ns = now_ns() - 9, .end_ns = now_ns(), .own_ns = 9, .stands_for = 1
	};
	struct process_profile *process;
	struct pause_profile *kind;
	struct service *service;
	struct host host;

	host__init(&host);
	process = profile__add_process(host.traced, 1, "app", now_ns());
	kind = profile__pause_kind(host.traced, process, "toy", "minor");
	profile__add_pause(host.traced, process, kind, &pause);
	update(&host);
	pause.stack = random_stack(host.traced, &host.seed);
	profile__add_pause_stack(host.traced, kind, &pause);
	update(&host);
	service = host.counters->services.items[0];
	kind = service->entry->pauses.items[0];
	assert_int_equal(kind->lengths.count, 1);
	assert_close(site_table__find(&kind->sites, service->worst.items[0].stack)->amount, 9, 0);
	host__clear(&host);
}

static void allocate(struct host *host, struct process_profile *process, double bytes,
		     bool is_sampled)
{
	struct heap_profile *heap = process->heaps.items[0];

	process->cpu_ns++;
	heap->bytes += bytes;
	if (is_sampled)
		profile__add_allocation(host->traced, heap, random_stack(host->traced, &host->seed),
					(struct weight){ 1000, 1, 1, 0 });
}

TEST(bytes_and_samples_wait_for_each_other)
{
	struct process_profile *process;
	struct site_table *sites;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	update(&host);
	allocate(&host, process, 0, true);
	update(&host);
	allocate(&host, process, 500, false);
	update(&host);
	assert_close(served(&host).amount, 1000500, 0);
	allocate(&host, process, 70, false);
	update(&host);
	assert_close(counted(&host), 1000570, 0);
	assert_close(served(&host).amount, 1000500, 0);
	allocate(&host, process, 0, true);
	update(&host);
	assert_close(served(&host).amount, 1000570, 0);
	sites = &host.counters->services.items[0]->series.items[0]->heap.sites;
	assert_null(site_table__find(sites, STACK_UNSAMPLED));
	host__clear(&host);
}

static struct range total_of_window(struct host *host, struct counters *window)
{
	struct profile *view;
	struct range total;

	cut(host);
	counters__update_stacks(window);
	view = counters__view(window, VIEW_RECORDING, &window->query);
	assert_int_equal(view->processes.count, 1);
	total = heap_profile__total(view->processes.items[0]->heaps.items[0]);
	profile__free(view);
	counters__close_window(host->counters, window);
	return total;
}

TEST(a_window_has_only_its_own_bytes_and_no_total_that_began_unknown)
{
	struct process_profile *process, *other;
	struct counters *window;
	struct host host;

	host__init(&host);
	process = start(&host, 1, "app");
	other = start(&host, 2, "app");
	update(&host);
	window = counters__open_window(host.counters, &(struct query){ .pid = 1 });
	allocate(&host, process, 300, true);
	allocate(&host, other, 4000, true);
	assert_close(total_of_window(&host, window).high, 300, 0);

	estimate(process, 1e6, NAN, NAN);
	update(&host);
	window = counters__open_window(host.counters, &(struct query){ .pid = 1 });
	estimate(process, 2e6, 5e6, 9e6);
	assert_true(isnan(total_of_window(&host, window).value));
	host__clear(&host);
}

/* Each sample of the new view is at least what it has ever been. Returns their sum. */
static double check_samples(const struct host *host, struct copier *copier,
			    struct site_table *highest)
{
	struct profile *view = counters__view(host->counters, VIEW_SAMPLES, &(struct query){ 0 });
	double sum = 0;

	copier->from = view;
	vec_for_each(entry, &view->processes) {
		struct site_iter sites = heap_profile__sites((*entry)->heaps.items[0]);
		struct site site;

		while (site_iter__next(&sites, &site)) {
			uint32_t stack = copier__stack(copier, site.stack);

			site_table__add(highest, NULL, stack, (struct weight){ 0 });
			assert_true(site.weight.amount >= site_table__find(highest, stack)->amount);
			*site_table__find(highest, stack) = site.weight;
			sum += site.weight.amount;
		}
	}
	copier__clear(copier);
	profile__free(view);
	return sum;
}

TEST(nothing_falls_however_processes_come_go_and_are_revised)
{
	for (uint64_t seed = 1; seed <= 10; seed++) {
		struct copier copier = { .into = profile__new() };
		struct site_table highest = { 0 };
		double before = 0, truth = 0;
		struct host host;

		host__init(&host);
		host.seed = seed;
		for (int step = 0; step < 60; step++) {
			size_t pick = random_below(&host.seed, 4);
			struct process_profile *process =
				pick < host.traced->processes.count
					? host.traced->processes.items[pick]
					: start(&host, step + 1, "app");
			struct heap_profile *heap = process->heaps.items[0];

			allocate(&host, process, (double)random_below(&host.seed, 9000) - 3000,
				 step % 3);
			estimate(process, heap->bytes / 2, heap->bytes, heap->bytes * 2);
			if (!random_below(&host.seed, 8)) {
				truth += heap->bytes;
				end(&host, process);
			}
			update(&host);
			if (step % 20 == 19)
				counters__prune(host.counters);
			assert_true(check_samples(&host, &copier, &highest) <= counted(&host));
			assert_true(counted(&host) >= before);
			before = counted(&host);
		}
		vec_for_each(process, &host.traced->processes)
			truth += (*process)->heaps.items[0]->bytes;
		assert_close(recorded(&host).value, truth, 0);
		assert_close(recorded(&host).high, 2 * truth, 0);
		assert_true(counted(&host) >= truth);
		site_table__clear(&highest);
		profile__free(copier.into);
		host__clear(&host);
	}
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
		cmocka_unit_test(a_stack_that_is_named_after_a_cut_reaches_its_pause),
		cmocka_unit_test(bytes_and_samples_wait_for_each_other),
		cmocka_unit_test(a_window_has_only_its_own_bytes_and_no_total_that_began_unknown),
		cmocka_unit_test(nothing_falls_however_processes_come_go_and_are_revised),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
