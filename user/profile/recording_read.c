/*
 * Reads a recording. Everything goes into the profile through its own functions and is numbered
 * anew, so what a file claims can break none of the profile's rules. Only the fields that the first
 * version fixed are required.
 */
#include <errno.h>
#include <math.h>

#include "profile/censuses.h"
#include "profile/heap_interval.h"
#include "profile/json_file.h"
#include "profile/live_verdict.h"
#include "profile/process.h"
#include "profile/recording.h"
#include "profile/recording_reader.h"
#include "profile/sites.h"
#include "util/clock.h"

#define SECONDS_MAX 0x1p32
#define PROCESSES_MAX 100000
#define RAMP_SAMPLES 450
#define RAMP_WORTH 60

static uint32_t label(struct reader *reader, const json_t *object, const char *key)
{
	return profile__label(reader->profile, required_text(reader, object, key));
}

/* How the samples of a table were taken, for one that does not state its variances. */
struct sampling {
	double samples;	  /* that the sampler took, if the table has only some of them */
	bool never_exact; /* even a sample that counts as one object stands for others */
};

/*
 * The sampler that wrote such tables started at an interval of 1, and doubled it after each few
 * samples. Its first RAMP_SAMPLES are then worth no more than RAMP_WORTH samples of equal weight.
 */
static double variance_from_counts(const struct weight *weight, struct sampling sampling)
{
	double worth = fmax(fmin(sampling.samples, RAMP_WORTH), sampling.samples - RAMP_SAMPLES);
	double samples = (double)weight->samples;
	double unseen = sampling.never_exact ? 1 : 1 - samples / fmax(weight->objects, 1);

	if (!samples)
		return 0;
	return pow(weight->amount, 2) * fmax(unseen, 0) /
	       fmax(samples * worth / fmax(sampling.samples, 1), 1);
}

static void read_sites(struct reader *reader, const json_t *owner, const char *key,
		       struct site_table *sites, struct profile *limited_by, const char *amount,
		       const char *objects, struct sampling sampling)
{
	const json_t *table = optional(reader, owner, key, JSON_OBJECT);
	bool has_variances = optional(reader, table, "variance", JSON_ARRAY);
	struct json_column columns[] = { { .key = "stack" },
					 { .key = amount },
					 { .key = objects },
					 { .key = "samples" },
					 { .key = has_variances ? "variance" : NULL },
					 { 0 } };
	struct json_check *check = &reader->check;
	size_t rows = json_check__table(check, table, columns);
	double samples = 0;

	for (size_t row = 0; more(reader, row, rows); row++)
		samples += (double)json_check__whole_cell(check, &columns[3], row, COUNT_MAX);
	sampling.samples = fmax(sampling.samples, samples);
	for (size_t row = 0; more(reader, row, rows); row++) {
		uint32_t stack = reference(reader, &columns[0], row, &reader->stacks);
		struct weight weight = {
			.amount = json_check__cell(check, &columns[1], row, 0, WEIGHT_MAX),
			.objects = json_check__cell(check, &columns[2], row, 0, WEIGHT_MAX),
			.samples = json_check__whole_cell(check, &columns[3], row, COUNT_MAX),
		};

		weight.variance = has_variances ? json_check__cell(check, &columns[4], row, 0,
								   WEIGHT_MAX * WEIGHT_MAX)
						: variance_from_counts(&weight, sampling);
		site_table__add(sites, limited_by, stack ? stack : STACK_UNSAMPLED, weight);
	}
}

static void read_kind(struct reader *reader, const json_t *object, struct process_profile *process,
		      bool is_gc)
{
	struct json_column columns[] = { { .key = "low_ns" }, { .key = "count" }, { 0 } };
	const json_t *table = optional(reader, object, "histogram", JSON_OBJECT);
	uint32_t runtime = label(reader, object, "runtime");
	struct json_check *check = &reader->check;
	size_t before = process->pauses.count;
	struct pause_profile *kind =
		process_profile__kind(process, runtime, label(reader, object, "kind"), is_gc);
	struct histogram *lengths = &kind->lengths;
	size_t rows;

	/* The timeline knows a kind by its place, so two cannot become one. */
	if (process->pauses.count == before)
		json_check__fail(check, "a kind of pause comes twice, or there are too many");
	lengths->count = required_count(reader, object, "count");
	lengths->total = required_count(reader, object, "total_ns");
	lengths->max = lengths->count ? required_count(reader, object, "max_ns") : 0;
	kind->copied_bytes = figure_or_nan(reader, object, "copied_bytes");
	kind->stop_ns = figure_or_nan(reader, object, "stop_ns");
	kind->live_bytes = figure_or_nan(reader, object, "live_bytes");
	kind->collected_objects = figure_or_nan(reader, object, "collected_objects");
	kind->has_some_sites = flag(reader, object, "some_sites");
	kind->stated_p50_ns = figure_or_nan(reader, object, "p50_ns");
	kind->stated_p99_ns = figure_or_nan(reader, object, "p99_ns");
	rows = json_check__table(check, table, columns);
	for (size_t row = 0; more(reader, row, rows); row++) {
		uint64_t low =
			json_check__whole_cell(check, &columns[0], row, (double)lengths->max);

		histogram__fill(lengths, low,
				json_check__whole_cell(check, &columns[1], row, COUNT_MAX));
	}
	if (histogram__bucketed(lengths) > lengths->count || lengths->max > lengths->total)
		json_check__fail(check, "the figures of a kind of pause contradict each other");
	read_sites(reader, object, "sites", &kind->sites, reader->profile, "total_ns", "count",
		   (struct sampling){ 0 });
	if (is_gc)
		process->stopped_ns = saturating_add(process->stopped_ns, lengths->total);
}

static double figure_or_zero(struct reader *reader, const json_t *object, const char *key)
{
	return fmax(figure_or_nan(reader, object, key), 0);
}

static uint64_t time_or_zero(struct reader *reader, const json_t *object, const char *key)
{
	return optional(reader, object, key, JSON_REAL) ? time_or(reader, object, key, 0) ?: 1 : 0;
}

static void read_series(struct reader *reader, const json_t *owner, const char *key,
			time_series *points)
{
	struct json_column columns[] = { { .key = "time_ns" }, { .key = "bytes" }, { 0 } };
	struct json_check *check = &reader->check;
	size_t rows = json_check__table(check, optional(reader, owner, key, JSON_OBJECT), columns);

	for (size_t row = 0; more(reader, row, rows); row++) {
		double offset = json_check__cell(check, &columns[0], row, -COUNT_MAX, COUNT_MAX);

		vec_push(points, (struct point){ time_at(reader, offset),
						 json_check__cell(check, &columns[1], row, 0,
								  WEIGHT_MAX) });
	}
}

static void read_live(struct reader *reader, const json_t *object, struct heap_profile *heap)
{
	struct json_column freed[] = { { .key = "bytes" }, { 0 } };
	struct json_check *check = &reader->check;
	struct live_profile *live;
	size_t rows;

	if (!object)
		return;
	live = heap_profile__live(heap);
	live->bytes = figure_or_zero(reader, object, "bytes");
	live->objects = figure_or_zero(reader, object, "objects");
	live->bytes_error = figure_or_zero(reader, object, "bytes_error");
	live->unfollowed_bytes = figure_or_zero(reader, object, "unfollowed_bytes");
	live->verdict = live_verdict_from_name(optional_text(reader, object, "verdict"));
	live->memory_growth = figure_or_zero(reader, object, "memory_growth_bytes");
	live->peak_bytes = figure_or_zero(reader, object, "peak_bytes");
	live->peak_ns = time_or_zero(reader, object, "peak_ns");
	live->given_up_ns = time_or_zero(reader, object, "given_up_ns");
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		read_sites(reader, object, live_table_names[table], &live->tables[table], NULL,
			   "bytes", "objects",
			   (struct sampling){ .samples = (double)heap->samples });
	rows = json_check__table(check, optional(reader, object, "freed", JSON_OBJECT), freed);
	for (size_t row = 0; more(reader, row, rows); row++)
		live->freed_bytes[MIN(row, LIFETIME_CLASSES - 1)] +=
			json_check__cell(check, freed, row, 0, WEIGHT_MAX);
	read_series(reader, object, "series", &live->series);
}

static double change(struct reader *reader, const json_t *object, const char *key)
{
	return json_check__range(&reader->check, required(reader, object, key, JSON_REAL), key,
				 -WEIGHT_MAX, WEIGHT_MAX, 0);
}

static struct heap_interval read_interval(struct reader *reader, const json_t *object,
					  const char *objects)
{
	const char *keys[TOTAL_COUNT] = { "bytes", objects };
	struct heap_interval interval = {
		.start_ns = time_or(reader, object, "start_ns", 0),
		.end_ns = time_or_zero(reader, object, "end_ns"),
		.counted_bytes = change(reader, object, "counted_bytes"),
		.start_error = figure_or_nan(reader, object, "start_error_bytes"),
		.end_error = figure_or_nan(reader, object, "end_error_bytes"),
		.is_rough = flag(reader, object, "estimated"),
		.windows = count_or(reader, object, "windows", 0),
	};

	if (!interval.end_ns || interval.end_ns < interval.start_ns)
		json_check__fail(&reader->check, "an interval ends before it starts");
	for (const struct counter_field *field = burst_sum_fields; field->key; field++)
		*figure_at(&interval.bursts, field->offset) =
			figure_or_zero(reader, object, field->key);
	for (int total = 0; total < TOTAL_COUNT; total++) {
		const json_t *growth = required(reader, object, keys[total], JSON_OBJECT);

		interval.growth[total] = (struct growth){
			.net = change(reader, growth, "net"),
			.starts_unknown = flag(reader, growth, "starts_unknown"),
			.ends_unknown = flag(reader, growth, "ends_unknown"),
		};
	}
	read_sites(reader, object, "sites", &interval.sites, NULL, "bytes", objects,
		   (struct sampling){ 0 });
	vec_for_each(weight, &interval.sites.weights)
		interval.samples = saturating_add(interval.samples, weight->samples);
	return interval;
}

static void read_history(struct reader *reader, const json_t *owner, struct heap_profile *heap,
			 const char *objects)
{
	const json_t *list = reader->profile->has_intervals
				     ? required(reader, owner, "intervals", JSON_ARRAY)
				     : NULL;

	for (size_t row = 0; more(reader, row, json_array_size(list)); row++) {
		const json_t *object =
			json_check__item(&reader->check, list, "intervals", row, JSON_OBJECT);

		vec_push(&heap->intervals, read_interval(reader, object, objects));
		heap->counted_bytes += vec_last(&heap->intervals)->counted_bytes;
	}
}

static void read_heap(struct reader *reader, const json_t *object, struct process_profile *process)
{
	size_t before = process->heaps.count;
	struct heap_profile *heap =
		process_profile__heap(process, label(reader, object, "runtime"));
	const char *method = required_text(reader, object, "method");

	if (process->heaps.count == before)
		json_check__fail(&reader->check, "an allocator comes twice, or there are too many");
	if (!method_from_name(method, &heap->method))
		json_check__fail(&reader->check, "\"%.32s\" is not a method", method);
	heap->estimated = json_is_true(required(reader, object, "estimated", JSON_TRUE));
	heap->bytes = figure_or_nan(reader, object, "bytes");
	heap->objects = figure_or_nan(reader, object, "objects");
	heap->bytes_low = figure_or_nan(reader, object, "bytes_low");
	heap->bytes_high = figure_or_nan(reader, object, "bytes_high");
	heap->windows = count_or(reader, object, "windows", 0);
	heap->samples = required_count(reader, object, "samples");
	heap->effective_samples = figure_or_zero(reader, object, "effective_samples");
	heap->coverage =
		json_check__range(&reader->check, optional(reader, object, "coverage", JSON_REAL),
				  "coverage", 0, 1, NAN);
	heap->leaves_out =
		profile__label(reader->profile, optional_text(reader, object, "leaves_out"));
	read_sites(reader, object, "sites", &heap->sites, reader->profile, "bytes", "objects",
		   (struct sampling){ .never_exact = method_traits[heap->method].infers_objects });
	read_series(reader, object, "series", &heap->allocated);
	read_history(reader, object, heap, "objects");
	read_live(reader, optional(reader, object, "live", JSON_OBJECT), heap);
}

static void read_faults(struct reader *reader, const json_t *object,
			struct process_profile *process)
{
	struct fault_profile *faults;

	if (!object)
		return;
	faults = process_profile__faults(process);
	faults->touched.bytes = (double)required_count(reader, object, "bytes");
	faults->touched.bytes_low = figure_or_nan(reader, object, "bytes_low");
	faults->touched.bytes_high = figure_or_nan(reader, object, "bytes_high");
	faults->touched.estimated = !isnan(faults->touched.bytes_low);
	faults->touched.objects = (double)required_count(reader, object, "pages");
	faults->touched.samples = required_count(reader, object, "samples");
	faults->rss_growth = json_check__range(
		&reader->check, optional(reader, object, "rss_growth_bytes", JSON_REAL),
		"rss_growth_bytes", -COUNT_MAX, COUNT_MAX, NAN);
	read_sites(reader, object, "sites", &faults->touched.sites, reader->profile, "bytes",
		   "pages", (struct sampling){ 0 });
	read_history(reader, object, &faults->touched, "pages");
}

#define DETAIL_COUNT (sizeof(struct pause_details) / sizeof(double))

/* Each column is optional, and each of its cells may be null. */
static void read_details(struct reader *reader, const json_t *const *columns, size_t row,
			 struct pause_details *details)
{
	for (size_t i = 0; i < DETAIL_COUNT; i++) {
		const struct counter_field *field = &pause_detail_fields[i];
		const json_t *cell = json_array_get(columns[i], row);

		if (cell && !json_is_null(cell))
			*figure_at(details, field->offset) = json_check__cell(
				&reader->check, &(struct json_column){ field->key, columns[i] },
				row, 0, WEIGHT_MAX);
	}
}

/* The longest pauses of `owner`; or with none, the timeline, whose rows each name their process. */
static void read_records(struct reader *reader, const json_t *table, struct process_profile *owner)
{
	struct json_column columns[] = { { .key = "kind" },
					 { .key = "tid" },
					 { .key = "start_ns" },
					 { .key = "length_ns" },
					 { .key = "own_ns" },
					 { .key = "stack" },
					 { .key = owner ? NULL : "process" },
					 { 0 } };
	struct json_check *check = &reader->check;
	struct profile *profile = reader->profile;
	const json_t *details[DETAIL_COUNT];
	size_t rows;

	for (size_t i = 0; i < DETAIL_COUNT; i++)
		details[i] = optional(reader, table, pause_detail_fields[i].key, JSON_ARRAY);
	rows = json_check__table(check, table, columns);
	for (size_t row = 0; more(reader, row, rows); row++) {
		struct process_profile *process = owner;
		struct pause_record record = {
			.tid = (int)json_check__whole_cell(check, &columns[1], row, INT32_MAX),
			.start_ns = time_at(reader, json_check__cell(check, &columns[2], row,
								     -COUNT_MAX, COUNT_MAX)),
			.length_ns = json_check__whole_cell(check, &columns[3], row, COUNT_MAX),
			.own_ns = json_check__whole_cell(check, &columns[4], row, COUNT_MAX),
			.stack = reference(reader, &columns[5], row, &reader->stacks),
			.details = NO_PAUSE_DETAILS,
		};
		size_t place;

		read_details(reader, details, row, &record.details);
		if (!owner) {
			place = json_check__whole_cell(check, &columns[6], row,
						       (double)profile->processes.count - 1);
			if (!json_check__ok(check))
				return;
			process = profile->processes.items[place];
		}
		place = json_check__whole_cell(check, &columns[0], row,
					       (double)process->pauses.count - 1);
		if (!json_check__ok(check))
			return;
		record.kind = process->pauses.items[place];
		if (owner)
			process_profile__rank_pause(owner, &record);
		else
			timeline__add(&profile->timeline, &record);
	}
}

static void read_crowding(struct reader *reader, const json_t *table, struct crowding *worst)
{
	struct json_column columns[] = { { .key = "window_ns" }, { .key = "stopped_ns" }, { 0 } };
	struct json_check *check = &reader->check;
	size_t rows = json_check__table(check, table, columns);

	for (size_t row = 0; more(reader, row, rows); row++) {
		uint64_t window_ns = json_check__whole_cell(check, &columns[0], row, COUNT_MAX);

		for (int i = 0; i < CROWDING_WINDOWS; i++) {
			if (crowding_windows_ns[i] == window_ns)
				worst->stopped_ns[i] = json_check__whole_cell(
					check, &columns[1], row, (double)window_ns);
		}
	}
}

static void read_process(struct reader *reader, const json_t *object)
{
	const json_t *runtimes = required(reader, object, "runtimes", JSON_ARRAY);
	const json_t *pauses = required(reader, object, "pauses", JSON_ARRAY);
	const json_t *stops = optional(reader, object, "other_stops", JSON_ARRAY);
	const json_t *heaps = required(reader, object, "allocations", JSON_ARRAY);
	struct json_check *check = &reader->check;
	struct profile *profile = reader->profile;
	int pid = (int)json_check__whole(check, optional(reader, object, "pid", JSON_REAL), "pid",
					 INT32_MAX);
	const char *comm = required_text(reader, object, "comm");
	struct process_profile *process =
		profile__add_process(profile, pid, comm, time_or(reader, object, "start_ns", 0));

	for (int i = 0; i < WHERE_COUNT; i++)
		process->where.names[i] =
			profile__label(profile, optional_text(reader, object, where_keys[i]));
	process->end_ns = time_or(reader, object, "end_ns", (double)profile->duration_ns);
	process->instances = count_or(reader, object, "instances", 1) ?: 1;
	process->traced_ns = count_or(reader, object, "traced_ns", 0);
	process->pauses_traced_ns = count_or(reader, object, "pauses_traced_ns", 0);
	process->has_unseen_pauses = flag(reader, object, "has_unseen_pauses");
	process->late_ns = count_or(reader, object, "late_ns", 0);
	/* Some recordings have a sum that wrapped around as the process ended. It is unknown. */
	if (json_number_value(json_object_get(object, "cpu_ns")) < 0x1p63)
		process->cpu_ns = count_or(reader, object, "cpu_ns", 0);
	process->throttled_ns = figure_or_nan(reader, object, "throttled_ns");
	read_crowding(reader, optional(reader, object, "worst", JSON_OBJECT),
		      &process->stopped.worst);
	read_series(reader, object, "rss", &process->rss);
	process->memory =
		(struct memory_use){ figure_or_zero(reader, object, "first_rss_bytes"),
				     figure_or_zero(reader, object, "last_rss_bytes"),
				     figure_or_zero(reader, object, "memory_limit_bytes") };
	for (size_t row = 0; more(reader, row, json_array_size(runtimes)); row++) {
		const json_t *runtime =
			json_check__item(check, runtimes, "runtimes", row, JSON_OBJECT);

		profile__add_runtime(profile, process, required_text(reader, runtime, "name"),
				     optional_text(reader, runtime, "version"));
	}
	for (size_t row = 0; more(reader, row, json_array_size(pauses)); row++)
		read_kind(reader, json_check__item(check, pauses, "pauses", row, JSON_OBJECT),
			  process, true);
	for (size_t row = 0; more(reader, row, json_array_size(stops)); row++)
		read_kind(reader, json_check__item(check, stops, "other_stops", row, JSON_OBJECT),
			  process, false);
	for (size_t row = 0; more(reader, row, json_array_size(heaps)); row++)
		read_heap(reader, json_check__item(check, heaps, "allocations", row, JSON_OBJECT),
			  process);
	read_faults(reader, optional(reader, object, "faults", JSON_OBJECT), process);
	process->stopped_ns = count_or(reader, object, "stopped_ns", process->stopped_ns);
	read_records(reader, optional(reader, object, "longest", JSON_OBJECT), process);
	process->census = reader__read_census(reader, object);
}

static uint64_t read_instant(struct reader *reader, const json_t *start, const char *key)
{
	struct json_column pair = { key, optional(reader, start, key, JSON_ARRAY) };

	if (!pair.values)
		return 0;
	return json_check__whole_cell(&reader->check, &pair, 0, SECONDS_MAX) * NS_PER_S +
	       json_check__whole_cell(&reader->check, &pair, 1, NS_PER_S - 1);
}

static void read_counters(struct reader *reader, const json_t *object, void *counters,
			  const struct counter_field *field)
{
	for (; field->key; field++)
		*counter_at(counters, field->offset) = count_or(reader, object, field->key, 0);
}

static void read_diagnostic(struct reader *reader, const json_t *row)
{
	const json_t *pid = optional(reader, row, "pid", JSON_REAL);

	diagnostics__keep(
		reader->profile, diagnostic_kind__find(required_text(reader, row, "code")),
		pid ? (int)json_check__whole(&reader->check, pid, "pid", INT32_MAX) ?: PID_FOLDED
		    : PID_GENERAL,
		optional_text(reader, row, "runtime"), required_text(reader, row, "text"));
}

/* The notes repeat the diagnostics' sentences, and are all that older recordings have. */
static void read_diagnostics(struct reader *reader, const json_t *root)
{
	const json_t *rows = optional(reader, root, "diagnostics", JSON_ARRAY);
	const json_t *notes = optional(reader, root, "notes", JSON_ARRAY);
	struct json_check *check = &reader->check;

	check->section = "the diagnostics";
	for (size_t i = 0; more(reader, i, json_array_size(rows)); i++)
		read_diagnostic(reader,
				json_check__item(check, rows, "diagnostics", i, JSON_OBJECT));
	check->section = "the notes";
	for (size_t i = 0; !rows && more(reader, i, json_array_size(notes)); i++)
		diagnostics__keep(
			reader->profile, diagnostic_kind__find("other"), PID_GENERAL, NULL,
			json_string_value(json_check__item(check, notes, "notes", i, JSON_STRING))
				?: "");
}

static void read_profile(struct reader *reader, const json_t *root)
{
	const json_t *processes = required(reader, root, "processes", JSON_ARRAY);
	const json_t *start = optional(reader, root, "start", JSON_OBJECT);
	const json_t *timeline = optional(reader, root, "timeline", JSON_OBJECT);
	struct json_check *check = &reader->check;
	struct profile *profile = reader->profile;

	profile->duration_ns = required_count(reader, root, "duration_ns");
	profile->recordings = count_or(reader, root, "recordings", 1) ?: 1;
	profile->is_filtered = flag(reader, root, "filtered");
	profile->has_intervals = flag(reader, root, "has_intervals");
	profile->start_ns = read_instant(reader, start, "monotonic");
	profile->start_unix_ns = read_instant(reader, start, "unix");
	read_counters(reader, required(reader, root, "lost", JSON_OBJECT), &profile->lost,
		      loss_fields);
	read_counters(reader, optional(reader, root, "overhead", JSON_OBJECT), &profile->overhead,
		      overhead_fields);
	if (json_array_size(processes) > PROCESSES_MAX)
		json_check__fail(check, "there are more than %d processes", PROCESSES_MAX);
	reader__read_tables(reader, root);
	read_diagnostics(reader, root);
	check->section = "the processes";
	for (size_t row = 0; more(reader, row, json_array_size(processes)); row++)
		read_process(reader,
			     json_check__item(check, processes, "processes", row, JSON_OBJECT));
	profile__supersede_censuses(profile);
	check->section = "the timeline";
	profile->timeline.dropped = count_or(reader, timeline, "dropped", 0);
	profile->timeline.complete_from_ns = time_or_zero(reader, timeline, "complete_from_ns");
	read_records(reader, timeline, NULL);
}

static int check_identity(const json_t *root, const char *name, struct error *error)
{
	const char *format = json_string_value(json_object_get(root, "format"));
	double version = json_real_value(json_object_get(root, "version"));

	if (!format || strcmp(format, RECORDING_FORMAT) != 0) {
		error__set(error, -EINVAL, "%s is JSON, but not a gctrace recording", name);
		return error__cure(error, -EINVAL, NOT_A_RECORDING_CURE);
	}
	if (version > RECORDING_VERSION) {
		error__set(
			error, -ENOTSUP,
			"%s is from a newer gctrace: its format is version %g, and this one reads %d",
			name, version, RECORDING_VERSION);
		return error__cure(error, -ENOTSUP,
				   "upgrade gctrace, or use the one that saved the file");
	}
	if (version != RECORDING_VERSION) {
		error__set(error, -EINVAL, "%s is damaged: it has no valid \"version\"", name);
		return error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	}
	return 0;
}

struct profile *recording__read(int fd, const char *name, struct error *error)
{
	struct reader reader = { .check.section = "the header" };
	json_t *root = json_file__load(fd, name, error);

	if (!root || check_identity(root, name, error))
		goto out;
	reader.profile = profile__new_with(&reading_limits);
	read_profile(&reader, root);
	if (!json_check__ok(&reader.check)) {
		error__set(error, -EINVAL, "%s is damaged: %s", name, reader.check.fault);
		error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
		profile__free(reader.profile);
		reader.profile = NULL;
	}
out:
	vec_free(&reader.strings);
	vec_free(&reader.modules);
	vec_free(&reader.frames);
	vec_free(&reader.stacks);
	json_decref(root);
	return reader.profile;
}
