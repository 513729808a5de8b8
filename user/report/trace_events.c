/*
 * The Trace Event format, for Perfetto: each pause is a slice of its thread. Times are those of
 * CLOCK_MONOTONIC, so that they line up with an application's own trace.
 */
#include <inttypes.h>
#include <jansson.h>

#include "digest/caveats.h"
#include "profile/census.h"
#include "profile/live.h"
#include "report/report.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define STACK_NAMES 12
#define CENSUS_TRACKS 8
/* Entries that stand for many processes have no PID, and get numbers that no process has. */
#define FIRST_MADE_UP_PID (1 << 23)

struct writer {
	const struct profile *profile;
	FILE *out;
	const char *separator;
	/* As JSON text, since a million pauses share a few of each. */
	struct hashmap strings;
	struct hashmap stacks;
	struct hashmap pids;
};

/* Takes the value. */
static char *encode(json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

	json_decref(value);
	return text ?: xstrdup("null");
}

static const char *quoted(struct writer *writer, uint32_t string)
{
	struct hashmap_entry *entry = hashmap__insert(&writer->strings, string);

	if (!entry->pointer)
		entry->pointer = encode(json_string(profile__text(writer->profile, string)));
	return entry->pointer;
}

static const char *stack_names(struct writer *writer, uint32_t stack)
{
	const struct profile *profile = writer->profile;
	struct hashmap_entry *entry = hashmap__insert(&writer->stacks, stack);
	json_t *names;

	if (entry->pointer)
		return entry->pointer;
	names = json_array();
	for (; stack && json_array_size(names) < STACK_NAMES;
	     stack = profile__stack_at(profile, stack)->parent)
		json_array_append_new(
			names,
			json_string(profile__text(profile, profile__leaf(profile, stack)->name)));
	return entry->pointer = encode(names);
}

static void begin_event(struct writer *writer, char phase, const struct process_profile *process)
{
	fprintf(writer->out, "%s{\"ph\":\"%c\",\"pid\":%" PRIu64, writer->separator, phase,
		hashmap__find(&writer->pids, (uintptr_t)process)->value);
	writer->separator = ",\n";
}

/* In microseconds, but exact. */
static void put_time(struct writer *writer, const char *key, uint64_t ns)
{
	fprintf(writer->out, ",\"%s\":%" PRIu64 ".%03u", key, ns / NS_PER_US,
		(unsigned int)(ns % NS_PER_US));
}

static void put_pause(struct writer *writer, const struct pause_record *pause)
{
	const struct pause_profile *kind = pause->kind;

	begin_event(writer, 'X', kind->process);
	put_time(writer, "ts", pause->start_ns);
	put_time(writer, "dur", pause->length_ns);
	fprintf(writer->out, ",\"tid\":%d,\"name\":%s,\"cat\":\"%s\",\"args\":{\"runtime\":%s",
		pause->tid, quoted(writer, kind->kind), kind->is_gc ? "gc" : "stop",
		quoted(writer, kind->runtime));
	if (pause->stack)
		fprintf(writer->out, ",\"stack\":%s", stack_names(writer, pause->stack));
	for (const struct counter_field *field = pause_detail_fields; field->key; field++) {
		double value = *figure_at(&pause->details, field->offset);

		if (!isnan(value))
			fprintf(writer->out, ",\"%s\":%.0f", field->key, value);
	}
	fputs("}}", writer->out);
}

static void put_count(struct writer *writer, const struct process_profile *process,
		      const char *name, uint32_t label, uint64_t time_ns, double value)
{
	begin_event(writer, 'C', process);
	put_time(writer, "ts", time_ns);
	fprintf(writer->out, ",\"name\":\"%s\",\"args\":{%s:%.0f}}", name,
		label ? quoted(writer, label) : "\"bytes\"", value);
}

static void put_rates(struct writer *writer, const struct process_profile *process,
		      const struct heap_profile *heap)
{
	for (size_t i = 1; i < heap->allocated.count; i++) {
		const struct point *from = &heap->allocated.items[i - 1], *to = from + 1;

		if (to->time_ns > from->time_ns)
			put_count(writer, process, "allocated bytes per second", heap->runtime,
				  from->time_ns,
				  fmax(to->bytes - from->bytes, 0) * NS_PER_S /
					  (double)(to->time_ns - from->time_ns));
	}
}

static void put_census_point(struct writer *writer, const struct process_profile *process,
			     const struct census_point *point)
{
	put_count(writer, process,
		  process->census->includes_garbage ? "census bytes, garbage included"
						    : "census bytes",
		  process->census->runtime, point->time_ns, (double)point->bytes);
	if (point->held_ns == CENSUS_UNKNOWN)
		return;
	begin_event(writer, 'X', process);
	put_time(writer, "ts", point->time_ns);
	put_time(writer, "dur", point->held_ns);
	fprintf(writer->out, ",\"tid\":%d,\"name\":\"held for a census\",\"cat\":\"census\"}",
		process->pid);
}

/* Each of the types that are the largest in the end gets a counter. */
static void put_census_type(struct writer *writer, const struct process_profile *process,
			    const struct census_type *type)
{
	const struct census_series *series = &process->census->series;

	if (!series->points.count)
		put_count(writer, process, "census bytes of", type->name, process->census->time_ns,
			  (double)type->bytes);
	vec_for_each(share, &series->shares) {
		if (share->name == type->name)
			put_count(writer, process, "census bytes of", type->name,
				  series->points.items[share->point].time_ns, (double)share->bytes);
	}
}

static void put_census(struct writer *writer, const struct process_profile *process)
{
	const struct census *census = process->census;

	if (!census->series.points.count)
		put_census_point(writer, process,
				 &(struct census_point){ census->time_ns, census->totals.held_ns,
							 .bytes = census->totals.bytes });
	vec_for_each(point, &census->series.points)
		put_census_point(writer, process, point);
	for (size_t i = 0; i < MIN(census->types.count, CENSUS_TRACKS); i++)
		put_census_type(writer, process, &census->types.items[i]);
}

static void put_process(struct writer *writer, const struct process_profile *process)
{
	begin_event(writer, 'M', process);
	fprintf(writer->out, ",\"name\":\"process_name\",\"args\":{\"name\":%s}}",
		quoted(writer, process->comm));
	if (process->census)
		put_census(writer, process);
	vec_for_each(point, &process->rss)
		put_count(writer, process, "RSS", STRING_NONE, point->time_ns, point->bytes);
	vec_for_each(heap, &process->heaps) {
		put_rates(writer, process, *heap);
		if (!(*heap)->live)
			continue;
		vec_for_each(point, &(*heap)->live->series)
			put_count(writer, process, "live bytes", (*heap)->runtime, point->time_ns,
				  point->bytes);
	}
}

/* As instants at the start, since a viewer shows nothing else of a file's own words. */
static void put_caveats(struct writer *writer)
{
	const struct profile *profile = writer->profile;
	sentences caveats = { 0 };

	caveats__all(profile, &caveats);
	caveats__censuses(profile, NULL, &caveats);
	if (profile->timeline.dropped)
		sentences__add(&caveats, "Only the latest and the longest pauses are shown.");
	vec_for_each(caveat, &caveats) {
		char *name = encode(json_string(caveat->text));

		begin_event(writer, 'i', profile->processes.items[0]);
		put_time(writer, "ts", profile->start_ns);
		fprintf(writer->out, ",\"tid\":0,\"s\":\"g\",\"cat\":\"note\",\"name\":%s}", name);
		free(name);
	}
	sentences__clear(&caveats);
}

static void free_texts(struct hashmap *texts)
{
	hashmap_for_each(entry, texts)
		free(entry->pointer);
	hashmap__clear(texts);
}

int trace_events__write(const struct profile *profile,
			const struct report_options *options __attribute__((unused)), FILE *out)
{
	const struct pause_record **pauses = timeline__sorted(&profile->timeline);
	struct writer writer = { .profile = profile, .out = out, .separator = "" };

	fprintf(out,
		"{\"displayTimeUnit\":\"ns\",\"otherData\":{\"clock\":\"CLOCK_MONOTONIC\",\"pauses_left_out\":%" PRIu64
		"},\n\"traceEvents\":[\n",
		saturating_add(profile->timeline.dropped, profile->lost.pauses));
	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct process_profile *process = profile->processes.items[i];

		hashmap__insert(&writer.pids, (uintptr_t)process)->value =
			process->pid > 0 ? (uint64_t)process->pid : FIRST_MADE_UP_PID + i;
		put_process(&writer, process);
	}
	if (profile->processes.count)
		put_caveats(&writer);
	for (size_t i = 0; i < timeline__count(&profile->timeline) && !ferror(out); i++) {
		const struct pause_record *pause = pauses[i];

		put_pause(&writer, pause);
		if (!isnan(pause->details.live_bytes))
			put_count(&writer, pause->kind->process, "heap after GC",
				  pause->kind->runtime, pause->start_ns + pause->length_ns,
				  pause->details.live_bytes);
	}
	fputs("\n]}\n", out);
	free(pauses);
	free_texts(&writer.strings);
	free_texts(&writer.stacks);
	hashmap__clear(&writer.pids);
	return 0;
}
