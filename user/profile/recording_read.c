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
#include "profile/recording_loader.h"
#include "profile/sites.h"
#include "util/clock.h"

#define SECONDS_MAX 0x1p32
#define PROCESSES_MAX 100000
#define RAMP_SAMPLES 450
#define RAMP_WORTH 60

static uint32_t label(struct loader *loader, const json_t *object, const char *key)
{
	return profile__label(loader->profile, required_text(loader, object, key));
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

static void read_sites(struct loader *loader, const json_t *owner, const char *key,
		       struct site_table *sites, struct profile *limited_by, const char *amount,
		       const char *objects, struct sampling sampling)
{
	const json_t *table = optional(loader, owner, key, JSON_OBJECT);
	bool has_variances = optional(loader, table, "variance", JSON_ARRAY);
	struct json_column columns[] = { { .key = "stack" },
					 { .key = amount },
					 { .key = objects },
					 { .key = "samples" },
					 { .key = has_variances ? "variance" : NULL },
					 { 0 } };
	struct json_check *check = &loader->check;
	size_t rows = json_check__table(check, table, columns);
	double samples = 0;

	for (size_t row = 0; more(loader, row, rows); row++)
		samples += (double)json_check__whole_cell(check, &columns[3], row, COUNT_MAX);
	sampling.samples = fmax(sampling.samples, samples);
	for (size_t row = 0; more(loader, row, rows); row++) {
		uint32_t stack = reference(loader, &columns[0], row, &loader->stacks);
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

static void read_kind(struct loader *loader, const json_t *object, struct process_profile *process,
		      bool is_gc)
{
	struct json_column columns[] = { { .key = "low_ns" }, { .key = "count" }, { 0 } };
	const json_t *table = optional(loader, object, "histogram", JSON_OBJECT);
	uint32_t runtime = label(loader, object, "runtime");
	struct json_check *check = &loader->check;
	size_t before = process->pauses.count;
	struct pause_profile *kind =
		process_profile__kind(process, runtime, label(loader, object, "kind"), is_gc);
	struct histogram *lengths = &kind->lengths;
	size_t rows;

	/* The timeline knows a kind by its place, so two cannot become one. */
	if (process->pauses.count == before)
		json_check__fail(check, "a kind of pause comes twice, or there are too many");
	lengths->count = required_count(loader, object, "count");
	lengths->total = required_count(loader, object, "total_ns");
	lengths->max = lengths->count ? required_count(loader, object, "max_ns") : 0;
	kind->copied_bytes = figure_or_nan(loader, object, "copied_bytes");
	kind->stop_ns = figure_or_nan(loader, object, "stop_ns");
	kind->live_bytes = figure_or_nan(loader, object, "live_bytes");
	kind->collected_objects = figure_or_nan(loader, object, "collected_objects");
	kind->has_some_sites = flag(loader, object, "some_sites");
	kind->stated_p50_ns = figure_or_nan(loader, object, "p50_ns");
	kind->stated_p99_ns = figure_or_nan(loader, object, "p99_ns");
	rows = json_check__table(check, table, columns);
	for (size_t row = 0; more(loader, row, rows); row++) {
		uint64_t low =
			json_check__whole_cell(check, &columns[0], row, (double)lengths->max);

		histogram__fill(lengths, low,
				json_check__whole_cell(check, &columns[1], row, COUNT_MAX));
	}
	if (histogram__bucketed(lengths) > lengths->count || lengths->max > lengths->total)
		json_check__fail(check, "the figures of a kind of pause contradict each other");
	read_sites(loader, object, "sites", &kind->sites, loader->profile, "total_ns", "count",
		   (struct sampling){ 0 });
	if (is_gc)
		process->stopped_ns = saturating_add(process->stopped_ns, lengths->total);
}

static double figure_or_zero(struct loader *loader, const json_t *object, const char *key)
{
	return fmax(figure_or_nan(loader, object, key), 0);
}

static uint64_t time_or_zero(struct loader *loader, const json_t *object, const char *key)
{
	return optional(loader, object, key, JSON_REAL) ? time_or(loader, object, key, 0) ?: 1 : 0;
}

static void read_series(struct loader *loader, const json_t *owner, const char *key,
			time_series *points)
{
	struct json_column columns[] = { { .key = "time_ns" }, { .key = "bytes" }, { 0 } };
	struct json_check *check = &loader->check;
	size_t rows = json_check__table(check, optional(loader, owner, key, JSON_OBJECT), columns);

	for (size_t row = 0; more(loader, row, rows); row++) {
		double offset = json_check__cell(check, &columns[0], row, -COUNT_MAX, COUNT_MAX);

		vec_push(points, (struct point){ time_at(loader, offset),
						 json_check__cell(check, &columns[1], row, 0,
								  WEIGHT_MAX) });
	}
}

static void read_live(struct loader *loader, const json_t *object, struct heap_profile *heap)
{
	struct json_column freed[] = { { .key = "bytes" }, { 0 } };
	struct json_check *check = &loader->check;
	struct live_profile *live;
	size_t rows;

	if (!object)
		return;
	live = heap_profile__live(heap);
	live->bytes = figure_or_zero(loader, object, "bytes");
	live->objects = figure_or_zero(loader, object, "objects");
	live->bytes_error = figure_or_zero(loader, object, "bytes_error");
	live->unfollowed_bytes = figure_or_zero(loader, object, "unfollowed_bytes");
	live->verdict = live_verdict_from_name(optional_text(loader, object, "verdict"));
	live->memory_growth = figure_or_zero(loader, object, "memory_growth_bytes");
	live->peak_bytes = figure_or_zero(loader, object, "peak_bytes");
	live->peak_ns = time_or_zero(loader, object, "peak_ns");
	live->given_up_ns = time_or_zero(loader, object, "given_up_ns");
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		read_sites(loader, object, live_table_names[table], &live->tables[table], NULL,
			   "bytes", "objects",
			   (struct sampling){ .samples = (double)heap->samples });
	rows = json_check__table(check, optional(loader, object, "freed", JSON_OBJECT), freed);
	for (size_t row = 0; more(loader, row, rows); row++)
		live->freed_bytes[MIN(row, LIFETIME_CLASSES - 1)] +=
			json_check__cell(check, freed, row, 0, WEIGHT_MAX);
	read_series(loader, object, "series", &live->series);
}

static double change(struct loader *loader, const json_t *object, const char *key)
{
	return json_check__range(&loader->check, required(loader, object, key, JSON_REAL), key,
				 -WEIGHT_MAX, WEIGHT_MAX, 0);
}

static struct heap_interval read_interval(struct loader *loader, const json_t *object,
					  const char *objects)
{
	const char *keys[TOTAL_COUNT] = { "bytes", objects };
	struct heap_interval interval = {
		.start_ns = time_or(loader, object, "start_ns", 0),
		.end_ns = time_or_zero(loader, object, "end_ns"),
		.counted_bytes = change(loader, object, "counted_bytes"),
		.start_error = figure_or_nan(loader, object, "start_error_bytes"),
		.end_error = figure_or_nan(loader, object, "end_error_bytes"),
		.is_rough = flag(loader, object, "estimated"),
		.windows = count_or(loader, object, "windows", 0),
	};

	if (!interval.end_ns || interval.end_ns < interval.start_ns)
		json_check__fail(&loader->check, "an interval ends before it starts");
	for (const struct counter_field *field = burst_sum_fields; field->key; field++)
		*figure_at(&interval.bursts, field->offset) =
			figure_or_zero(loader, object, field->key);
	for (int total = 0; total < TOTAL_COUNT; total++) {
		const json_t *growth = required(loader, object, keys[total], JSON_OBJECT);

		interval.growth[total] = (struct growth){
			.net = change(loader, growth, "net"),
			.starts_unknown = flag(loader, growth, "starts_unknown"),
			.ends_unknown = flag(loader, growth, "ends_unknown"),
		};
	}
	read_sites(loader, object, "sites", &interval.sites, NULL, "bytes", objects,
		   (struct sampling){ 0 });
	vec_for_each(weight, &interval.sites.weights)
		interval.samples = saturating_add(interval.samples, weight->samples);
	return interval;
}

static void read_history(struct loader *loader, const json_t *owner, struct heap_profile *heap,
			 const char *objects)
{
	const json_t *list = loader->profile->has_intervals
				     ? required(loader, owner, "intervals", JSON_ARRAY)
				     : NULL;

	for (size_t row = 0; more(loader, row, json_array_size(list)); row++) {
		const json_t *object =
			json_check__item(&loader->check, list, "intervals", row, JSON_OBJECT);

		vec_push(&heap->intervals, read_interval(loader, object, objects));
		heap->counted_bytes += vec_last(&heap->intervals)->counted_bytes;
	}
}

static void read_heap(struct loader *loader, const json_t *object, struct process_profile *process)
{
	size_t before = process->heaps.count;
	struct heap_profile *heap =
		process_profile__heap(process, label(loader, object, "runtime"));
	const char *method = required_text(loader, object, "method");

	if (process->heaps.count == before)
		json_check__fail(&loader->check, "an allocator comes twice, or there are too many");
	if (!method_from_name(method, &heap->method))
		json_check__fail(&loader->check, "\"%.32s\" is not a method", method);
	heap->estimated = json_is_true(required(loader, object, "estimated", JSON_TRUE));
	heap->bytes = figure_or_nan(loader, object, "bytes");
	heap->objects = figure_or_nan(loader, object, "objects");
	heap->bytes_low = figure_or_nan(loader, object, "bytes_low");
	heap->bytes_high = figure_or_nan(loader, object, "bytes_high");
	heap->windows = count_or(loader, object, "windows", 0);
	heap->samples = required_count(loader, object, "samples");
	heap->effective_samples = figure_or_zero(loader, object, "effective_samples");
	heap->coverage =
		json_check__range(&loader->check, optional(loader, object, "coverage", JSON_REAL),
				  "coverage", 0, 1, NAN);
	heap->leaves_out =
		profile__label(loader->profile, optional_text(loader, object, "leaves_out"));
	read_sites(loader, object, "sites", &heap->sites, loader->profile, "bytes", "objects",
		   (struct sampling){ .never_exact = method_traits[heap->method].infers_objects });
	read_series(loader, object, "series", &heap->allocated);
	read_history(loader, object, heap, "objects");
	read_live(loader, optional(loader, object, "live", JSON_OBJECT), heap);
}

static void read_faults(struct loader *loader, const json_t *object,
			struct process_profile *process)
{
	struct fault_profile *faults;

	if (!object)
		return;
	faults = process_profile__faults(process);
	faults->touched.bytes = (double)required_count(loader, object, "bytes");
	faults->touched.bytes_low = figure_or_nan(loader, object, "bytes_low");
	faults->touched.bytes_high = figure_or_nan(loader, object, "bytes_high");
	faults->touched.estimated = !isnan(faults->touched.bytes_low);
	faults->touched.objects = (double)required_count(loader, object, "pages");
	faults->touched.samples = required_count(loader, object, "samples");
	faults->rss_growth = json_check__range(
		&loader->check, optional(loader, object, "rss_growth_bytes", JSON_REAL),
		"rss_growth_bytes", -COUNT_MAX, COUNT_MAX, NAN);
	read_sites(loader, object, "sites", &faults->touched.sites, loader->profile, "bytes",
		   "pages", (struct sampling){ 0 });
	read_history(loader, object, &faults->touched, "pages");
}

#define DETAIL_COUNT (sizeof(struct pause_details) / sizeof(double))

/* Each column is optional, and each of its cells may be null. */
static void read_details(struct loader *loader, const json_t *const *columns, size_t row,
			 struct pause_details *details)
{
	for (size_t i = 0; i < DETAIL_COUNT; i++) {
		const struct counter_field *field = &pause_detail_fields[i];
		const json_t *cell = json_array_get(columns[i], row);

		if (cell && !json_is_null(cell))
			*figure_at(details, field->offset) = json_check__cell(
				&loader->check, &(struct json_column){ field->key, columns[i] },
				row, 0, WEIGHT_MAX);
	}
}

/* The longest pauses of `owner`; or with none, the timeline, whose rows each name their process. */
static void read_records(struct loader *loader, const json_t *table, struct process_profile *owner)
{
	struct json_column columns[] = { { .key = "kind" },
					 { .key = "tid" },
					 { .key = "start_ns" },
					 { .key = "length_ns" },
					 { .key = "own_ns" },
					 { .key = "stack" },
					 { .key = owner ? NULL : "process" },
					 { 0 } };
	struct json_check *check = &loader->check;
	struct profile *profile = loader->profile;
	const json_t *details[DETAIL_COUNT];
	size_t rows;

	for (size_t i = 0; i < DETAIL_COUNT; i++)
		details[i] = optional(loader, table, pause_detail_fields[i].key, JSON_ARRAY);
	rows = json_check__table(check, table, columns);
	for (size_t row = 0; more(loader, row, rows); row++) {
		struct process_profile *process = owner;
		struct pause_record record = {
			.tid = (int)json_check__whole_cell(check, &columns[1], row, INT32_MAX),
			.start_ns = time_at(loader, json_check__cell(check, &columns[2], row,
								     -COUNT_MAX, COUNT_MAX)),
			.length_ns = json_check__whole_cell(check, &columns[3], row, COUNT_MAX),
			.own_ns = json_check__whole_cell(check, &columns[4], row, COUNT_MAX),
			.stack = reference(loader, &columns[5], row, &loader->stacks),
			.details = NO_PAUSE_DETAILS,
		};
		size_t place;

		read_details(loader, details, row, &record.details);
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

static void read_worst_stops(struct loader *loader, const json_t *table, struct worst_stops *worst)
{
	struct json_column columns[] = { { .key = "window_ns" }, { .key = "stopped_ns" }, { 0 } };
	struct json_check *check = &loader->check;
	size_t rows = json_check__table(check, table, columns);

	for (size_t row = 0; more(loader, row, rows); row++) {
		uint64_t window_ns = json_check__whole_cell(check, &columns[0], row, COUNT_MAX);

		for (int i = 0; i < WORST_STOP_WINDOWS; i++) {
			if (worst_stop_windows_ns[i] == window_ns)
				worst->stopped_ns[i] = json_check__whole_cell(
					check, &columns[1], row, (double)window_ns);
		}
	}
}

static void read_process(struct loader *loader, const json_t *object)
{
	const json_t *runtimes = required(loader, object, "runtimes", JSON_ARRAY);
	const json_t *pauses = required(loader, object, "pauses", JSON_ARRAY);
	const json_t *stops = optional(loader, object, "other_stops", JSON_ARRAY);
	const json_t *heaps = required(loader, object, "allocations", JSON_ARRAY);
	struct json_check *check = &loader->check;
	struct profile *profile = loader->profile;
	int pid = (int)json_check__whole(check, optional(loader, object, "pid", JSON_REAL), "pid",
					 INT32_MAX);
	const char *comm = required_text(loader, object, "comm");
	struct process_profile *process =
		profile__add_process(profile, pid, comm, time_or(loader, object, "start_ns", 0));

	for (int i = 0; i < WHERE_COUNT; i++)
		process->where.names[i] =
			profile__label(profile, optional_text(loader, object, where_keys[i]));
	process->end_ns = time_or(loader, object, "end_ns", (double)profile->duration_ns);
	process->instances = count_or(loader, object, "instances", 1) ?: 1;
	process->traced_ns = count_or(loader, object, "traced_ns", 0);
	process->pauses_traced_ns = count_or(loader, object, "pauses_traced_ns", 0);
	process->has_unseen_pauses = flag(loader, object, "has_unseen_pauses");
	process->late_ns = count_or(loader, object, "late_ns", 0);
	/* Some recordings have a sum that wrapped around as the process ended. It is unknown. */
	if (json_number_value(json_object_get(object, "cpu_ns")) < 0x1p63)
		process->cpu_ns = count_or(loader, object, "cpu_ns", 0);
	process->throttled_ns = figure_or_nan(loader, object, "throttled_ns");
	read_worst_stops(loader, optional(loader, object, "worst", JSON_OBJECT),
			 &process->stopped.worst);
	read_series(loader, object, "rss", &process->rss);
	process->memory =
		(struct memory_use){ figure_or_zero(loader, object, "first_rss_bytes"),
				     figure_or_zero(loader, object, "last_rss_bytes"),
				     figure_or_zero(loader, object, "memory_limit_bytes") };
	for (size_t row = 0; more(loader, row, json_array_size(runtimes)); row++) {
		const json_t *runtime =
			json_check__item(check, runtimes, "runtimes", row, JSON_OBJECT);

		profile__add_runtime(profile, process, required_text(loader, runtime, "name"),
				     optional_text(loader, runtime, "version"));
	}
	for (size_t row = 0; more(loader, row, json_array_size(pauses)); row++)
		read_kind(loader, json_check__item(check, pauses, "pauses", row, JSON_OBJECT),
			  process, true);
	for (size_t row = 0; more(loader, row, json_array_size(stops)); row++)
		read_kind(loader, json_check__item(check, stops, "other_stops", row, JSON_OBJECT),
			  process, false);
	for (size_t row = 0; more(loader, row, json_array_size(heaps)); row++)
		read_heap(loader, json_check__item(check, heaps, "allocations", row, JSON_OBJECT),
			  process);
	read_faults(loader, optional(loader, object, "faults", JSON_OBJECT), process);
	process->stopped_ns = count_or(loader, object, "stopped_ns", process->stopped_ns);
	read_records(loader, optional(loader, object, "longest", JSON_OBJECT), process);
	process->census = loader__read_census(loader, object);
}

static uint64_t read_instant(struct loader *loader, const json_t *start, const char *key)
{
	struct json_column pair = { key, optional(loader, start, key, JSON_ARRAY) };

	if (!pair.values)
		return 0;
	return json_check__whole_cell(&loader->check, &pair, 0, SECONDS_MAX) * NS_PER_S +
	       json_check__whole_cell(&loader->check, &pair, 1, NS_PER_S - 1);
}

static void read_counters(struct loader *loader, const json_t *object, void *counters,
			  const struct counter_field *field)
{
	for (; field->key; field++)
		*counter_at(counters, field->offset) = count_or(loader, object, field->key, 0);
}

static void read_diagnostic(struct loader *loader, const json_t *row)
{
	const json_t *pid = optional(loader, row, "pid", JSON_REAL);

	diagnostics__keep(
		loader->profile, diagnostic_kind__find(required_text(loader, row, "code")),
		pid ? (int)json_check__whole(&loader->check, pid, "pid", INT32_MAX) ?: PID_FOLDED
		    : PID_GENERAL,
		optional_text(loader, row, "runtime"), required_text(loader, row, "text"));
}

/* The notes repeat the diagnostics' sentences, and are all that older recordings have. */
static void read_diagnostics(struct loader *loader, const json_t *root)
{
	const json_t *rows = optional(loader, root, "diagnostics", JSON_ARRAY);
	const json_t *notes = optional(loader, root, "notes", JSON_ARRAY);
	struct json_check *check = &loader->check;

	check->section = "the diagnostics";
	for (size_t i = 0; more(loader, i, json_array_size(rows)); i++)
		read_diagnostic(loader,
				json_check__item(check, rows, "diagnostics", i, JSON_OBJECT));
	check->section = "the notes";
	for (size_t i = 0; !rows && more(loader, i, json_array_size(notes)); i++)
		diagnostics__keep(
			loader->profile, diagnostic_kind__find("other"), PID_GENERAL, NULL,
			json_string_value(json_check__item(check, notes, "notes", i, JSON_STRING))
				?: "");
}

static void read_profile(struct loader *loader, const json_t *root)
{
	const json_t *processes = required(loader, root, "processes", JSON_ARRAY);
	const json_t *start = optional(loader, root, "start", JSON_OBJECT);
	const json_t *timeline = optional(loader, root, "timeline", JSON_OBJECT);
	struct json_check *check = &loader->check;
	struct profile *profile = loader->profile;

	profile->duration_ns = required_count(loader, root, "duration_ns");
	profile->recordings = count_or(loader, root, "recordings", 1) ?: 1;
	profile->is_filtered = flag(loader, root, "filtered");
	profile->has_intervals = flag(loader, root, "has_intervals");
	profile->start_ns = read_instant(loader, start, "monotonic");
	profile->start_unix_ns = read_instant(loader, start, "unix");
	read_counters(loader, required(loader, root, "lost", JSON_OBJECT), &profile->lost,
		      loss_fields);
	read_counters(loader, optional(loader, root, "overhead", JSON_OBJECT), &profile->overhead,
		      overhead_fields);
	if (json_array_size(processes) > PROCESSES_MAX)
		json_check__fail(check, "there are more than %d processes", PROCESSES_MAX);
	loader__read_tables(loader, root);
	read_diagnostics(loader, root);
	check->section = "the processes";
	for (size_t row = 0; more(loader, row, json_array_size(processes)); row++)
		read_process(loader,
			     json_check__item(check, processes, "processes", row, JSON_OBJECT));
	profile__supersede_censuses(profile);
	check->section = "the timeline";
	profile->timeline.dropped = count_or(loader, timeline, "dropped", 0);
	profile->timeline.complete_from_ns = time_or_zero(loader, timeline, "complete_from_ns");
	read_records(loader, timeline, NULL);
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
	struct loader loader = { .check.section = "the header" };
	json_t *root = json_file__load(fd, name, error);

	if (!root || check_identity(root, name, error))
		goto out;
	loader.profile = profile__new_with(&reading_limits);
	read_profile(&loader, root);
	if (!json_check__ok(&loader.check)) {
		error__set(error, -EINVAL, "%s is damaged: %s", name, loader.check.fault);
		error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
		profile__free(loader.profile);
		loader.profile = NULL;
	}
out:
	vec_free(&loader.strings);
	vec_free(&loader.modules);
	vec_free(&loader.frames);
	vec_free(&loader.stacks);
	json_decref(root);
	return loader.profile;
}
