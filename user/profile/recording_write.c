/* Writes a recording. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "profile/heap_interval.h"
#include "profile/live_verdict.h"
#include "profile/recording.h"
#include "profile/recording_writer.h"
#include "profile/sites.h"
#include "util/clock.h"

static int64_t place_of(const struct writer *writer, const void *entry)
{
	return (int64_t)hashmap__find(&writer->places, (uintptr_t)entry)->value;
}

static void put_sites(struct writer *writer, const char *key, struct site_iter sites,
		      const char *amount, const char *objects)
{
	const char *keys[] = { "stack", amount, objects, "samples", "variance" };

	begin(writer, key, "{");
	for (size_t column = 0; column < ARRAY_SIZE(keys); column++) {
		struct site_iter iter = sites;
		struct site site;

		begin(writer, keys[column], "[");
		while (site_iter__next(&iter, &site)) {
			double row[] = { site.stack, site.weight.amount, site.weight.objects,
					 (double)clamped(site.weight.samples),
					 site.weight.variance };

			put_real(writer, row[column]);
		}
		end(writer, "]");
	}
	end(writer, "}");
}

static void put_kind(struct writer *writer, const struct pause_profile *kind)
{
	const struct histogram *lengths = &kind->lengths;
	const struct bucket *buckets = lengths->buckets.items;

	begin(writer, NULL, "{");
	put_member(writer, "runtime", text_of(writer, kind->runtime));
	put_member(writer, "kind", text_of(writer, kind->kind));
	put_member(writer, "count", count_of(lengths->count));
	put_member(writer, "total_ns", count_of(lengths->total));
	put_member(writer, "max_ns", count_of(lengths->max));
	put_member(writer, "p50_ns", whole_or_null(pause_profile__p50(kind)));
	put_member(writer, "p99_ns", whole_or_null(pause_profile__p99(kind)));
	put_member(writer, "copied_bytes", whole_or_null(kind->copied_bytes));
	put_member(writer, "stop_ns", whole_or_null(kind->stop_ns));
	put_member(writer, "live_bytes", whole_or_null(kind->live_bytes));
	put_member(writer, "collected_objects", whole_or_null(kind->collected_objects));
	begin(writer, "histogram", "{");
	PUT_COLUMN(writer, "low_ns", lengths->buckets.count, bucket__low(&buckets[i]));
	PUT_COLUMN(writer, "count", lengths->buckets.count, buckets[i].count);
	end(writer, "}");
	if (kind->has_some_sites)
		put_member(writer, "some_sites", json_true());
	put_sites(writer, "sites", pause_profile__sites(kind), "total_ns", "count");
	end(writer, "}");
}

static json_t *offset_or_null(const struct writer *writer, uint64_t time_ns)
{
	return time_ns ? json_integer(offset_of(writer, time_ns)) : json_null();
}

static void put_series(struct writer *writer, const char *key, const time_series *points)
{
	begin(writer, key, "{");
	PUT_COLUMN(writer, "time_ns", points->count, offset_of(writer, points->items[i].time_ns));
	PUT_COLUMN(writer, "bytes", points->count, fmin(round(points->items[i].bytes), 0x1p62));
	end(writer, "}");
}

static void put_live(struct writer *writer, const struct live_profile *live)
{
	begin(writer, "live", "{");
	put_member(writer, "bytes", whole_or_null(live->bytes));
	put_member(writer, "objects", whole_or_null(live->objects));
	put_member(writer, "bytes_error", whole_or_null(ceil(live->bytes_error)));
	put_member(writer, "unfollowed_bytes", whole_or_null(live->unfollowed_bytes));
	put_member(writer, "verdict", json_string(live_verdict_name(live->verdict)));
	put_member(writer, "memory_growth_bytes", whole_or_null(live->memory_growth));
	put_member(writer, "peak_bytes", whole_or_null(live->peak_bytes));
	put_member(writer, "peak_ns", offset_or_null(writer, live->peak_ns));
	put_member(writer, "given_up_ns", offset_or_null(writer, live->given_up_ns));
	for (int table = 0; table < LIVE_TABLE_COUNT; table++)
		put_sites(writer, live_table_names[table], site_table__sites(&live->tables[table]),
			  "bytes", "objects");
	begin(writer, "freed", "{");
	PUT_COLUMN(writer, "low_ns", LIFETIME_CLASSES, i ? live_lifetime_bound_ns((int)i - 1) : 0);
	PUT_COLUMN(writer, "bytes", LIFETIME_CLASSES, fmin(round(live->freed_bytes[i]), 0x1p62));
	end(writer, "}");
	put_series(writer, "series", &live->series);
	end(writer, "}");
}

static json_t *real_or_null(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

static void put_interval(struct writer *writer, const struct heap_interval *interval,
			 const char *objects)
{
	const char *keys[TOTAL_COUNT] = { "bytes", objects };

	begin(writer, NULL, "{");
	put_member(writer, "start_ns", json_integer(offset_of(writer, interval->start_ns)));
	put_member(writer, "end_ns", json_integer(offset_of(writer, interval->end_ns)));
	for (int total = 0; total < TOTAL_COUNT; total++) {
		const struct growth *growth = &interval->growth[total];

		put_member(writer, keys[total],
			   json_pack("{sfsbsb}", "net", growth->net, "starts_unknown",
				     growth->starts_unknown, "ends_unknown", growth->ends_unknown));
	}
	put_member(writer, "estimated", json_boolean(interval->is_rough));
	put_member(writer, "counted_bytes", json_real(interval->counted_bytes));
	put_member(writer, "start_error_bytes", whole_or_null(interval->start_error));
	put_member(writer, "end_error_bytes", whole_or_null(interval->end_error));
	put_member(writer, "windows", count_of(interval->windows));
	for (const struct counter_field *field = burst_sum_fields; field->key; field++)
		put_member(writer, field->key,
			   whole_or_null(*figure_at(&interval->bursts, field->offset)));
	put_sites(writer, "sites", site_table__sites(&interval->sites), "bytes", objects);
	end(writer, "}");
}

static void put_history(struct writer *writer, const struct heap_profile *heap, const char *objects)
{
	if (!writer->profile->has_intervals)
		return;
	begin(writer, "intervals", "[");
	vec_for_each(interval, &heap->intervals)
		put_interval(writer, interval, objects);
	end(writer, "]");
}

static void put_heap(struct writer *writer, const struct heap_profile *heap)
{
	bool has_floor = heap->estimated || (isnan(heap->bytes) && heap->bytes_low > 0);

	begin(writer, NULL, "{");
	put_member(writer, "runtime", text_of(writer, heap->runtime));
	put_member(writer, "method", json_string(method_traits[heap->method].name));
	put_member(writer, "estimated", json_boolean(heap->estimated));
	put_member(writer, "bytes", whole_or_null(heap->bytes));
	put_member(writer, "objects", whole_or_null(heap->objects));
	put_member(writer, "samples", count_of(heap->samples));
	put_member(writer, "effective_samples",
		   real_or_null(heap->samples ? heap->effective_samples ?: NAN : 0));
	put_member(writer, "coverage", real_or_null(heap->coverage > 1 ? 1 : heap->coverage));
	put_member(writer, "leaves_out", text_or_null(writer, heap->leaves_out));
	put_member(writer, "bytes_low", whole_or_null(has_floor ? heap->bytes_low : NAN));
	put_member(writer, "bytes_high", whole_or_null(heap->estimated ? heap->bytes_high : NAN));
	put_member(writer, "windows", count_of(heap->windows));
	put_sites(writer, "sites", heap_profile__sites(heap), "bytes", "objects");
	put_series(writer, "series", &heap->allocated);
	put_history(writer, heap, "objects");
	if (heap->live)
		put_live(writer, heap->live);
	end(writer, "}");
}

static void put_faults(struct writer *writer, const struct fault_profile *faults)
{
	begin(writer, "faults", "{");
	put_member(writer, "bytes", whole_or_null(faults->touched.bytes));
	if (faults->touched.estimated) {
		put_member(writer, "bytes_low", whole_or_null(faults->touched.bytes_low));
		put_member(writer, "bytes_high", whole_or_null(faults->touched.bytes_high));
	}
	put_member(writer, "pages", whole_or_null(faults->touched.objects));
	put_member(writer, "samples", count_of(faults->touched.samples));
	put_member(writer, "rss_growth_bytes",
		   fabs(faults->rss_growth) < 0x1p63 ? json_integer(llround(faults->rss_growth))
						     : json_null());
	put_sites(writer, "sites", heap_profile__sites(&faults->touched), "bytes", "pages");
	put_history(writer, &faults->touched, "pages");
	end(writer, "}");
}

/* A column that would hold nothing but nulls is left out. */
static void put_detail(struct writer *writer, const struct counter_field *field,
		       const struct pause_record **records, size_t count)
{
	size_t unknown = 0;

	while (unknown < count && isnan(*figure_at(&records[unknown]->details, field->offset)))
		unknown++;
	if (unknown == count)
		return;
	begin(writer, field->key, "[");
	for (size_t i = 0; i < count; i++) {
		double value = *figure_at(&records[i]->details, field->offset);

		if (isnan(value))
			put_json(writer, json_null());
		else
			put_real(writer, round(value));
	}
	end(writer, "]");
}

static void put_records(struct writer *writer, const struct pause_record **records, size_t count)
{
	PUT_COLUMN(writer, "kind", count, place_of(writer, records[i]->kind));
	PUT_COLUMN(writer, "tid", count, MAX(records[i]->tid, 0));
	PUT_COLUMN(writer, "start_ns", count, offset_of(writer, records[i]->start_ns));
	PUT_COLUMN(writer, "length_ns", count, clamped(records[i]->length_ns));
	PUT_COLUMN(writer, "own_ns", count, clamped(records[i]->own_ns));
	PUT_COLUMN(writer, "stack", count, records[i]->stack);
	for (const struct counter_field *field = pause_detail_fields; field->key; field++)
		put_detail(writer, field, records, count);
}

static void put_pauses(struct writer *writer, const struct process_profile *process)
{
	const struct pause_record *longest[PROFILE_LONGEST_PAUSES];
	uint64_t place = 0;

	for (int is_gc = 1; is_gc >= 0; is_gc--) {
		begin(writer, is_gc ? "pauses" : "other_stops", "[");
		vec_for_each(kind, &process->pauses) {
			if ((*kind)->is_gc != is_gc)
				continue;
			hashmap__insert(&writer->places, (uintptr_t)*kind)->value = place++;
			put_kind(writer, *kind);
		}
		end(writer, "]");
	}
	for (size_t i = 0; i < process->longest.count; i++)
		longest[i] = &process->longest.items[i];
	begin(writer, "longest", "{");
	put_records(writer, longest, process->longest.count);
	end(writer, "}");
}

static void put_worst_stops(struct writer *writer, struct worst_stops worst)
{
	if (!worst.stopped_ns[0])
		return;
	begin(writer, "worst", "{");
	PUT_COLUMN(writer, "window_ns", WORST_STOP_WINDOWS, worst_stop_windows_ns[i]);
	PUT_COLUMN(writer, "stopped_ns", WORST_STOP_WINDOWS, worst.stopped_ns[i]);
	end(writer, "}");
}

static void put_process(struct writer *writer, const struct process_profile *process)
{
	const struct profile *profile = writer->profile;

	begin(writer, NULL, "{");
	put_member(writer, "pid", process->pid > 0 ? json_integer(process->pid) : json_null());
	put_member(writer, "comm", text_of(writer, process->comm));
	for (int i = 0; i < WHERE_COUNT; i++) {
		if (process->where.names[i])
			put_member(writer, where_keys[i], text_of(writer, process->where.names[i]));
	}
	put_member(writer, "instances", count_of(process->instances));
	put_member(writer, "start_ns", json_integer(offset_of(writer, process->start_ns)));
	put_member(writer, "end_ns",
		   json_integer(offset_of(writer, process_profile__end_ns(process, profile))));
	put_member(writer, "traced_ns", count_of(process_profile__traced_ns(process, profile)));
	if (process->pauses_traced_ns)
		put_member(writer, "pauses_traced_ns", count_of(process->pauses_traced_ns));
	if (process->has_unseen_pauses)
		put_member(writer, "has_unseen_pauses", json_true());
	put_member(writer, "late_ns", count_of(process->late_ns));
	put_member(writer, "cpu_ns",
		   whole_or_null(process->cpu_ns ? (double)process->cpu_ns : NAN));
	put_member(writer, "stopped_ns", count_of(process->stopped_ns));
	put_worst_stops(writer, process_profile__worst_stops(process));
	put_member(writer, "throttled_ns", whole_or_null(process->throttled_ns));
	put_series(writer, "rss", &process->rss);
	put_member(writer, "first_rss_bytes", whole_or_null(process->memory.first_rss ?: NAN));
	put_member(writer, "last_rss_bytes", whole_or_null(process->memory.last_rss ?: NAN));
	put_member(writer, "memory_limit_bytes", whole_or_null(process->memory.limit ?: NAN));
	begin(writer, "runtimes", "[");
	vec_for_each(runtime, &process->runtimes) {
		begin(writer, NULL, "{");
		put_member(writer, "name", text_of(writer, runtime->name));
		put_member(writer, "version", text_or_null(writer, runtime->version));
		end(writer, "}");
	}
	end(writer, "]");
	put_pauses(writer, process);
	begin(writer, "allocations", "[");
	vec_for_each(heap, &process->heaps)
		put_heap(writer, *heap);
	end(writer, "]");
	if (process->faults)
		put_faults(writer, process->faults);
	if (process->census)
		recording_put_census(writer, process->census);
	end(writer, "}");
}

static void put_tables(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	uint32_t frames = profile->frames.count;

	begin(writer, "strings", "[");
	for (uint32_t id = 0; id < profile->strings.count; id++)
		put_json(writer, text_of(writer, id));
	end(writer, "]");

	begin(writer, "modules", "{");
	PUT_COLUMN(writer, "path", profile->modules.count, profile__module_at(profile, i)->path);
	PUT_COLUMN(writer, "build_id", profile->modules.count,
		   profile__module_at(profile, i)->build_id);
	end(writer, "}");

	begin(writer, "frames", "{");
	PUT_COLUMN(writer, "name", frames, profile__frame_at(profile, i)->name);
	PUT_COLUMN(writer, "module", frames, profile__frame_at(profile, i)->module);
	PUT_COLUMN(writer, "file", frames, profile__frame_at(profile, i)->file);
	PUT_COLUMN(writer, "line", frames, profile__frame_at(profile, i)->line);
	PUT_COLUMN(writer, "inlined", frames, profile__frame_at(profile, i)->inlined);
	PUT_COLUMN(writer, "is_type", frames, profile__frame_at(profile, i)->is_type);
	begin(writer, "address", "[");
	for (uint32_t id = 0; id < frames; id++)
		put_json(writer, json_sprintf("%" PRIx64, profile__frame_at(profile, id)->address));
	end(writer, "]");
	end(writer, "}");

	begin(writer, "stacks", "{");
	PUT_COLUMN(writer, "parent", profile->stacks.count, profile__stack_at(profile, i)->parent);
	PUT_COLUMN(writer, "frame", profile->stacks.count, profile__stack_at(profile, i)->frame);
	end(writer, "}");
}

static void put_timeline(struct writer *writer)
{
	const struct timeline *timeline = &writer->profile->timeline;
	const struct pause_record **records = timeline__sorted(timeline);
	size_t count = timeline__count(timeline);

	begin(writer, "timeline", "{");
	put_member(writer, "dropped", count_of(timeline->dropped));
	put_member(writer, "complete_from_ns", offset_or_null(writer, timeline->complete_from_ns));
	PUT_COLUMN(writer, "process", count, place_of(writer, records[i]->kind->process));
	put_records(writer, records, count);
	end(writer, "}");
	free(records);
}

static json_t *instant(uint64_t ns)
{
	return json_pack("[II]", (json_int_t)(ns / NS_PER_S), (json_int_t)(ns % NS_PER_S));
}

static void put_diagnostics(struct writer *writer)
{
	begin(writer, "notes", "[");
	vec_for_each(each, &writer->profile->diagnostics.list)
		put_json(writer, json_string(each->text));
	end(writer, "]");
	begin(writer, "diagnostics", "[");
	vec_for_each(each, &writer->profile->diagnostics.list) {
		vec_for_each(pid, &each->pids)
			put_json(writer,
				 json_pack("{ss ss so ss? ss}", "code", each->kind->code,
					   "severity", severity_name(each->kind->severity), "pid",
					   *pid == PID_GENERAL ? json_null()
							       : json_integer(MAX(*pid, 0)),
					   "runtime", each->runtime, "text", each->text));
	}
	end(writer, "]");
}

static void put_profile(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	bool cost_known = profile->overhead.tracer_ns || profile->overhead.target_ns;

	begin(writer, NULL, "{");
	put_member(writer, "format", json_string(RECORDING_FORMAT));
	put_member(writer, "version", json_integer(RECORDING_VERSION));
	put_member(writer, "duration_ns", count_of(profile->duration_ns));
	put_member(writer, "recordings", count_of(profile->recordings));
	if (profile->is_filtered)
		put_member(writer, "filtered", json_true());
	if (profile->has_intervals)
		put_member(writer, "has_intervals", json_true());
	begin(writer, "start", "{");
	put_member(writer, "monotonic", instant(profile->start_ns));
	put_member(writer, "unix",
		   profile->start_unix_ns ? instant(profile->start_unix_ns) : json_null());
	end(writer, "}");
	put_member(writer, "lost", counters(&profile->lost, loss_fields));
	put_member(writer, "overhead",
		   cost_known ? counters(&profile->overhead, overhead_fields) : json_null());
	put_diagnostics(writer);
	begin(writer, "processes", "[");
	for (size_t i = 0; i < profile->processes.count; i++) {
		hashmap__insert(&writer->places, (uintptr_t)profile->processes.items[i])->value = i;
		put_process(writer, profile->processes.items[i]);
	}
	end(writer, "]");
	put_tables(writer);
	put_timeline(writer);
	end(writer, "}\n");
}

int recording__write(const struct profile *profile, int fd, bool compress)
{
	struct writer writer = { .profile = profile };
	int err;

	writer.file = gzip_open(fd, compress);
	if (!writer.file)
		return -errno;
	put_profile(&writer);
	err = gzip_close(writer.file);
	hashmap__clear(&writer.places);
	return writer.err ?: err;
}
