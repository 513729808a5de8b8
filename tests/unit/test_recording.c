/* Recordings: what goes in comes out, and nothing in a file can crash a reader or a report. */
#include <sys/mman.h>
#include <unistd.h>

#include "digest/diff/comparison.h"
#include "profile/diagnose.h"
#include "profile/filter.h"
#include "profile/live.h"
#include "profile/recording.h"
#include "profiles.h"
#include "report/report.h"

static const char *const format_names[] = { "summary", "folded", "svg", "json" };

struct bytes {
	char *data;
	size_t size;
};

static void add_new_memory(struct profile *profile, struct process_profile *process)
{
	struct fault_profile *faults = process_profile__faults(process);

	profile__add_allocation(profile, &faults->touched, profile->stacks.count - 1,
				(struct weight){ 8192, 2, 1, 0 });
	faults->touched.bytes = 12288;
	faults->touched.objects = 3;
	faults->rss_growth = -(5 << 20);
}

static struct bytes render(const struct profile *profile, const char *format, enum metric metric)
{
	struct report_options options = { .metric = metric };
	FILE *file = fdopen(memfd_create("report", 0), "w");
	struct error error;
	struct bytes bytes;

	assert_int_equal(format__write(format__by_name(format, &error), profile, &options, file),
			 0);
	bytes.size = (size_t)lseek(fileno(file), 0, SEEK_END);
	bytes.data = xcalloc(bytes.size + 1, 1);
	assert_int_equal(pread(fileno(file), bytes.data, bytes.size, 0), bytes.size);
	fclose(file);
	return bytes;
}

static struct profile *parse(struct bytes bytes, struct error *error)
{
	int fd = memfd_create("recording", 0);
	struct profile *profile;

	assert_int_equal(pwrite(fd, bytes.data, bytes.size, 0), bytes.size);
	profile = recording__read(fd, "sample", error);
	close(fd);
	return profile;
}

static void assert_same_report(const struct profile *a, const struct profile *b, const char *format,
			       enum metric metric)
{
	struct bytes expected = render(a, format, metric), actual = render(b, format, metric);

	assert_true(expected.size > 0);
	assert_string_equal(actual.data, expected.data);
	free(expected.data);
	free(actual.data);
}

static void add_live_heap(struct heap_profile *heap)
{
	struct live_profile *live = heap_profile__live(heap);
	struct site_iter sites = heap_profile__sites(heap);
	struct site site;

	assert_true(site_iter__next(&sites, &site));
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		site_table__add(&live->tables[table], NULL, site.stack,
				(struct weight){ 4096, 2, 2, 0 });
	live->bytes = live->peak_bytes = live->freed_bytes[2] = 4096;
	live->objects = 2;
}

TEST(a_recording_gives_the_same_reports_as_its_trace)
{
	for (uint64_t seed = 1; seed <= 4; seed++) {
		struct profile *profile = random_profile(&tracing_limits, seed), *copy;
		struct process_profile *process = profile->processes.items[1];
		struct pause_profile *stop = profile__pause_kind(profile, process, "toy", "other");
		struct heap_profile *heap = process->heaps.items[0];
		struct bytes recording;
		struct error error;

		heap->estimated = true;
		heap->bytes = seed > 2 ? NAN : 1234567.8;
		heap->bytes_high = 2e6;
		heap->coverage = 0.25;
		heap->leaves_out = profile__label(profile, "small objects");
		stop->is_gc = false;
		profile__add_pause(profile, process, stop,
				   &(struct pause){ .start_ns = profile->start_ns - 9,
						    .end_ns = profile->start_ns,
						    .own_ns = 9 });
		diagnose_runtime_limits(about_runtime(profile, process->pid, "a\xff"),
					"A \"note\"\n\xff");
		profile->lost.samples = 3;
		profile->overhead = (struct overhead){ 1000, 2000, 3000, 500, 2000, 900000000 };
		add_new_memory(profile, profile->processes.items[0]);
		add_live_heap(profile->processes.items[0]->heaps.items[0]);
		recording = render(profile, seed % 2 ? "json" : "json.gz", METRIC_DEFAULT);
		copy = parse(recording, &error);
		assert_non_null(copy);
		for (size_t i = 0; i < ARRAY_SIZE(format_names); i++) {
			for (enum metric metric = METRIC_ALLOC_BYTES; metric <= METRIC_PAUSE_TIME;
			     metric++)
				assert_same_report(profile, copy, format_names[i], metric);
		}
		heap = copy->processes.items[1]->heaps.items[0];
		assert_close(heap->effective_samples, 75, 0);
		assert_close(heap->coverage, 0.25, 0);
		assert_string_equal(profile__text(copy, heap->leaves_out), "small objects");
		assert_int_equal(copy->start_ns, profile->start_ns);
		assert_int_equal(timeline__count(&copy->timeline), 201);
		assert_int_equal(timeline__at(&copy->timeline, 0)->start_ns, profile->start_ns - 9);
		assert_int_equal(profile__frame_at(copy, 4)->address,
				 profile__frame_at(profile, 4)->address);
		free(recording.data);
		profile__free(profile);
		profile__free(copy);
	}
}

TEST(a_gzip_file_cut_anywhere_is_refused)
{
	struct profile *profile = profile__new();
	struct bytes whole = render(profile, "json.gz", METRIC_DEFAULT);
	struct error error;

	for (size_t size = 0; size < whole.size; size++) {
		assert_null(parse((struct bytes){ whole.data, size }, &error));
		assert_true(error.cure[0]);
	}
	free(whole.data);
	profile__free(profile);
}

static void cut_and_compare(struct bytes recording, const struct profile *other)
{
	struct comparison comparison = { .names = { "old", "new" } };
	struct report_options options = { .comparison = &comparison };
	FILE *out = fopen("/dev/null", "w");
	struct error error;
	struct profile *read = parse(recording, &error);

	profile__filter(read, &(struct filter){ .since_ns = read->start_ns + 1 }, &error);
	if (!comparison__init(&comparison, read, other, &error)) {
		assert_int_equal(format__write(format__summary(), read, &options, out), 0);
		assert_int_equal(flame_graph__write(read, &options, out), 0);
	}
	profile__free(read);
	fclose(out);
}

/* Puts each odd value in the place of each number, and reports on all that is accepted. */
static void try_any_value_anywhere(const struct profile *profile)
{
	static const char *const values[] = { "0",
					      "1",
					      "7",
					      "-1",
					      "0.5",
					      "1e-320",
					      "4294967296",
					      "9223372036854775807",
					      "-9223372036854775807",
					      "1e30",
					      "null",
					      "[]",
					      "{}",
					      "\"\"" };
	struct bytes good = render(profile, "json", METRIC_DEFAULT);
	size_t accepted = 0, refused = 0;

	for (size_t at = 1; at < good.size; at++) {
		size_t digits =
			strchr(":,[", good.data[at - 1]) ? strspn(good.data + at, "0123456789") : 0;

		for (size_t i = 0; digits && i < ARRAY_SIZE(values); i++) {
			char *text = xasprintf("%.*s%s%s", (int)at, good.data, values[i],
					       good.data + at + digits);
			struct error error;
			struct profile *read = parse((struct bytes){ text, strlen(text) }, &error);

			*(read ? &accepted : &refused) += 1;
			if (read) {
				cut_and_compare((struct bytes){ text, strlen(text) }, profile);
				profile__merge(read, profile);
			}
			for (size_t j = 0; read && j < ARRAY_SIZE(format_names); j++)
				free(render(read, format_names[j], METRIC_DEFAULT).data);
			profile__free(read);
			free(text);
		}
	}
	assert_true(accepted > 100 && refused > 100);
	free(good.data);
}

TEST(any_value_anywhere_is_refused_or_reported_on_safely)
{
	struct profile *profile = profile__new();
	struct process_profile *process = profile__add_process(profile, 1, "app", 0);
	struct pause_profile *kind = profile__pause_kind(profile, process, "toy", "minor");
	struct heap_profile *heap = profile__heap(profile, process, "toy");
	uint64_t seed = 1;
	uint32_t stack = random_stack(profile, &seed);

	heap->bytes = 100;
	profile->start_unix_ns = profile->overhead.tracer_ns = profile->duration_ns = 1000;
	profile__add_allocation(profile, heap, stack, (struct weight){ 10, 1, 1, 0 });
	profile__add_pause(profile, process, kind,
			   &(struct pause){ .start_ns = 1,
					    .end_ns = 9,
					    .own_ns = 8,
					    .tid = 1,
					    .stack = stack,
					    .stands_for = 1 });
	add_new_memory(profile, process);
	try_any_value_anywhere(profile);
	profile__free(profile);
}

TEST(any_value_in_a_census_is_refused_or_reported_on_safely)
{
	static char text[] =
		"{'format':'gctrace','version':1,'duration_ns':9,'strings':['','A'],"
		"'lost':{'pauses':0,'samples':0,'truncated_stacks':0},"
		"'processes':[{'pid':1,'comm':'app','runtimes':[],'pauses':[],'allocations':[],"
		"'census':{'bytes':48,'objects':3,'heap_bytes':256,'garbage_bytes':16,"
		"'fragmented_bytes':240,'unreadable_bytes':8,'unreadable_parts':1,'sparse_pages':1,"
		"'omitted_pages':1,'omitted_slots':1,'held_ns':5,'runtime_bytes':96,'uncounted':'B',"
		"'types':[{'name':'A','bytes':32,'objects':2,'sparse_objects':1,'sparse_bytes':240}],"
		"'size_classes':[{'object_size':16,'pages':1,'bytes':256,'live_bytes':16}],"
		"'series':{'time_ns':[1,2],'held_ns':[5,5],'bytes':[16,48],'objects':[1,3],"
		"'types':{'point':[0,1],'name':[1,1],'bytes':[16,32],'objects':[1,2]}}},"
		"'pages':[{'address':4096,'object_size':16,'bytes':256,'live_bytes':16,"
		"'garbage_bytes':16,'type':'A','objects':['A','empty','garbage']}]}]}";
	struct profile *profile;
	struct error error;

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	profile = parse((struct bytes){ text, strlen(text) }, &error);
	assert_non_null(profile);
	try_any_value_anywhere(profile);
	profile__free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_recording_gives_the_same_reports_as_its_trace),
		cmocka_unit_test(a_gzip_file_cut_anywhere_is_refused),
		cmocka_unit_test(any_value_anywhere_is_refused_or_reported_on_safely),
		cmocka_unit_test(any_value_in_a_census_is_refused_or_reported_on_safely),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
