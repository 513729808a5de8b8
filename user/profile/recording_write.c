/*
 * Writes a recording. Jansson encodes the small objects and all text. The long columns are numbers,
 * and go straight to the file: as a tree in memory they would be many times the profile's size.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <unistd.h>
#include <zlib.h>

#include "profile/recording.h"
#include "profile/sites.h"
#include "util/clock.h"
#include "util/hashmap.h"

struct writer {
	const struct profile *profile;
	struct hashmap places; /* of each process in the profile, and of each kind in its process */
	gzFile file;
	bool after_value; /* the next one needs a comma */
	int err;	  /* the first failure; nothing is written after it */
};

static int put_bytes(const char *bytes, size_t size, void *context)
{
	struct writer *writer = context;

	if (!writer->err && size && !gzwrite(writer->file, bytes, (unsigned int)size))
		writer->err = errno ? -errno : -EIO;
	return writer->err ? -1 : 0;
}

static void put(struct writer *writer, const char *text)
{
	put_bytes(text, strlen(text), writer);
}

static void start_value(struct writer *writer)
{
	if (writer->after_value)
		put(writer, ",");
	writer->after_value = true;
}

/* Opens an object or an array: a member if there is a key, or else an element. */
static void begin(struct writer *writer, const char *key, const char *bracket)
{
	start_value(writer);
	if (key) {
		put(writer, "\"");
		put(writer, key);
		put(writer, "\":");
	}
	put(writer, bracket);
	writer->after_value = false;
}

static void end(struct writer *writer, const char *bracket)
{
	put(writer, bracket);
	writer->after_value = true;
}

/* Takes the value. */
static void put_json(struct writer *writer, json_t *value)
{
	start_value(writer);
	if (json_dump_callback(value, put_bytes, writer, JSON_COMPACT | JSON_ENCODE_ANY) &&
	    !writer->err)
		writer->err = -ENOMEM;
	json_decref(value);
}

static void put_member(struct writer *writer, const char *key, json_t *value)
{
	begin(writer, key, "");
	put_json(writer, value);
}

static void put_integer(struct writer *writer, int64_t value)
{
	uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
	char digits[24];
	char *at = digits + sizeof(digits);

	/* There are millions of these, and printf() would take most of the time. */
	do
		*--at = (char)('0' + rest % 10);
	while (rest /= 10);
	if (value < 0)
		*--at = '-';
	start_value(writer);
	put_bytes(at, (size_t)(digits + sizeof(digits) - at), writer);
}

static void put_real(struct writer *writer, double value)
{
	if (value == floor(value) && value < 0x1p63)
		put_integer(writer, (int64_t)value);
	else
		put_json(writer, json_real(value));
}

static json_int_t clamped(uint64_t count)
{
	return (json_int_t)MIN(count, INT64_MAX);
}

static json_t *count_of(uint64_t count)
{
	return json_integer(clamped(count));
}

static json_t *whole_or_null(double value)
{
	if (!isfinite(value) || value < 0)
		return json_null();
	return value < 0x1p63 ? json_integer(llround(value)) : json_real(value);
}

static const char *text(const struct writer *writer, uint32_t string)
{
	return profile__text(writer->profile, string);
}

/* Offsets stay below 2^53, which is as far as jq and JavaScript count exactly. */
static json_int_t offset_of(const struct writer *writer, uint64_t time_ns)
{
	return (json_int_t)(time_ns - writer->profile->start_ns);
}

static int64_t place_of(const struct writer *writer, const void *entry)
{
	return (int64_t)hashmap__find(&writer->places, (uintptr_t)entry)->value;
}

/* One column of integers: `value` is evaluated for each `i` below `count`. */
#define PUT_COLUMN(writer, key, count, value)                                                      \
	do {                                                                                       \
		begin(writer, key, "[");                                                           \
		for (uint32_t i = 0; i < (count); i++)                                             \
			put_integer(writer, (int64_t)(value));                                     \
		end(writer, "]");                                                                  \
	} while (0)

static void put_sites(struct writer *writer, struct site_iter sites, const char *amount,
		      const char *objects)
{
	const char *keys[] = { "stack", amount, objects, "samples" };

	begin(writer, "sites", "{");
	for (size_t column = 0; column < ARRAY_SIZE(keys); column++) {
		struct site_iter iter = sites;
		struct site site;

		begin(writer, keys[column], "[");
		while (site_iter__next(&iter, &site)) {
			double row[] = { site.stack, site.weight.amount, site.weight.objects,
					 (double)clamped(site.weight.samples) };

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
	put_member(writer, "runtime", json_string(text(writer, kind->runtime)));
	put_member(writer, "kind", json_string(text(writer, kind->kind)));
	put_member(writer, "count", count_of(lengths->count));
	put_member(writer, "total_ns", count_of(lengths->total));
	put_member(writer, "max_ns", count_of(lengths->max));
	put_member(writer, "p50_ns", whole_or_null(pause_profile__p50(kind)));
	put_member(writer, "p99_ns", whole_or_null(pause_profile__p99(kind)));
	begin(writer, "histogram", "{");
	PUT_COLUMN(writer, "low_ns", lengths->buckets.count, bucket__low(&buckets[i]));
	PUT_COLUMN(writer, "count", lengths->buckets.count, buckets[i].count);
	end(writer, "}");
	put_sites(writer, pause_profile__sites(kind), "total_ns", "count");
	end(writer, "}");
}

static void put_heap(struct writer *writer, const struct heap_profile *heap)
{
	begin(writer, NULL, "{");
	put_member(writer, "runtime", json_string(text(writer, heap->runtime)));
	put_member(writer, "method", json_string(method_name(heap->method)));
	put_member(writer, "estimated", json_boolean(heap->estimated));
	put_member(writer, "bytes", whole_or_null(heap->bytes));
	put_member(writer, "objects", whole_or_null(heap->objects));
	put_member(writer, "samples", count_of(heap->samples));
	put_member(writer, "bytes_low", whole_or_null(heap->estimated ? heap->bytes_low : NAN));
	put_member(writer, "bytes_high", whole_or_null(heap->estimated ? heap->bytes_high : NAN));
	put_member(writer, "windows", count_of(heap->windows));
	put_sites(writer, heap_profile__sites(heap), "bytes", "objects");
	end(writer, "}");
}

static void put_faults(struct writer *writer, const struct fault_profile *faults)
{
	begin(writer, "faults", "{");
	put_member(writer, "bytes", whole_or_null(faults->touched.bytes));
	put_member(writer, "pages", whole_or_null(faults->touched.objects));
	put_member(writer, "samples", count_of(faults->touched.samples));
	put_member(writer, "rss_growth_bytes",
		   fabs(faults->rss_growth) < 0x1p63 ? json_integer(llround(faults->rss_growth))
						     : json_null());
	put_sites(writer, heap_profile__sites(&faults->touched), "bytes", "pages");
	end(writer, "}");
}

static void put_records(struct writer *writer, const struct pause_record **records, size_t count)
{
	PUT_COLUMN(writer, "kind", count, place_of(writer, records[i]->kind));
	PUT_COLUMN(writer, "tid", count, MAX(records[i]->tid, 0));
	PUT_COLUMN(writer, "start_ns", count, offset_of(writer, records[i]->start_ns));
	PUT_COLUMN(writer, "length_ns", count, clamped(records[i]->length_ns));
	PUT_COLUMN(writer, "own_ns", count, clamped(records[i]->own_ns));
	PUT_COLUMN(writer, "stack", count, records[i]->stack);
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

static void put_process(struct writer *writer, const struct process_profile *process)
{
	const struct profile *profile = writer->profile;

	begin(writer, NULL, "{");
	put_member(writer, "pid", process->pid > 0 ? json_integer(process->pid) : json_null());
	put_member(writer, "comm", json_string(text(writer, process->comm)));
	put_member(writer, "instances", count_of(process->instances));
	put_member(writer, "start_ns", json_integer(offset_of(writer, process->start_ns)));
	put_member(writer, "end_ns",
		   json_integer(offset_of(writer, process_profile__end_ns(process, profile))));
	put_member(writer, "traced_ns", count_of(process_profile__traced_ns(process, profile)));
	put_member(writer, "late_ns", count_of(process->late_ns));
	put_member(writer, "cpu_ns",
		   whole_or_null(process->cpu_ns ? (double)process->cpu_ns : NAN));
	put_member(writer, "stopped_ns", count_of(process->stopped_ns));
	begin(writer, "runtimes", "[");
	vec_for_each(runtime, &process->runtimes) {
		begin(writer, NULL, "{");
		put_member(writer, "name", json_string(text(writer, runtime->name)));
		put_member(writer, "version",
			   runtime->version ? json_string(text(writer, runtime->version))
					    : json_null());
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
	end(writer, "}");
}

static void put_tables(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	uint32_t frames = profile->frames.count;

	begin(writer, "strings", "[");
	for (uint32_t id = 0; id < profile->strings.count; id++)
		put_json(writer, json_string(text(writer, id)));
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
	PUT_COLUMN(writer, "process", count, place_of(writer, records[i]->kind->process));
	put_records(writer, records, count);
	end(writer, "}");
	free(records);
}

static json_t *counters(const void *values, const struct counter_field *field)
{
	json_t *object = json_object();

	for (; field->key; field++)
		json_object_set_new(object, field->key,
				    count_of(*counter_at(values, field->offset)));
	return object;
}

static json_t *instant(uint64_t ns)
{
	return json_pack("[II]", (json_int_t)(ns / NS_PER_S), (json_int_t)(ns % NS_PER_S));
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
	begin(writer, "start", "{");
	put_member(writer, "monotonic", instant(profile->start_ns));
	put_member(writer, "unix",
		   profile->start_unix_ns ? instant(profile->start_unix_ns) : json_null());
	end(writer, "}");
	put_member(writer, "lost", counters(&profile->lost, loss_fields));
	put_member(writer, "overhead",
		   cost_known ? counters(&profile->overhead, overhead_fields) : json_null());
	begin(writer, "notes", "[");
	vec_for_each(note, &profile->notes)
		put_json(writer, json_string(text(writer, *note)));
	end(writer, "]");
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
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy < 0)
		return -errno;
	/* The fastest level: while tracing, this time counts against the budget. */
	writer.file = gzdopen(copy, compress ? "w1" : "wT");
	if (!writer.file) {
		close(copy);
		return -ENOMEM;
	}
	put_profile(&writer);
	if (gzclose(writer.file) != Z_OK && !writer.err)
		writer.err = errno ? -errno : -EIO;
	hashmap__clear(&writer.places);
	return writer.err;
}
