#include "agent/exposition.h"

#include <inttypes.h>
#include <math.h>
#include <stdio_ext.h>
#include <unistd.h>

#include "kernel/worker_process.h"
#include "sandbox/sandbox.h"
#include "target/process.h"

/* Each is a bound of the histograms' own buckets. */
static const struct {
	uint64_t ns;
	const char *text;
} bounds[] = {
	{ 10000, "1e-05" },   { 20000, "2e-05" },   { 50000, "5e-05" },	   { 100000, "0.0001" },
	{ 200000, "0.0002" }, { 500000, "0.0005" }, { 1000000, "0.001" },  { 2000000, "0.002" },
	{ 5000000, "0.005" }, { 10000000, "0.01" }, { 20000000, "0.02" },  { 50000000, "0.05" },
	{ 100000000, "0.1" }, { 200000000, "0.2" }, { 500000000, "0.5" },  { 1000000000, "1" },
	{ 2000000000, "2" },  { 5000000000, "5" },  { 10000000000, "10" },
};

struct page {
	const struct counters *counters;
	VEC(struct service *) services; /* that have not expired */
	FILE *out;
	const char *name; /* of the metric at hand */
};

char *add_label(char *labels, const char *key, const char *value)
{
	char *escaped, *end, *longer;

	if (!value || !*value)
		return labels;
	/* A profile's text has no line breaks. */
	for (end = escaped = xmalloc(2 * strlen(value) + 1); *value; *end++ = *value++) {
		if (*value == '"' || *value == '\\')
			*end++ = '\\';
	}
	*end = '\0';
	longer = xasprintf("%s%s%s=\"%s\"", labels ?: "", labels ? "," : "", key, escaped);
	free(escaped);
	free(labels);
	return longer;
}

static void begin(struct page *page, const char *name, const char *type, const char *help)
{
	page->name = name;
	fprintf(page->out, "# HELP gctrace_%s %s\n# TYPE gctrace_%s %s\n", name, help, name, type);
}

/* A figure that is not known has no sample. */
static void put_part(struct page *page, const char *suffix, const char *labels, double value)
{
	if (isnan(value))
		return;
	if (labels)
		fprintf(page->out, "gctrace_%s%s{%s} %.15g\n", page->name, suffix, labels, value);
	else
		fprintf(page->out, "gctrace_%s%s %.15g\n", page->name, suffix, value);
}

static void put(struct page *page, const char *labels, double value)
{
	put_part(page, "", labels, value);
}

static void put_with(struct page *page, const char *key, const char *text, double value)
{
	char *labels = add_label(NULL, key, text);

	put(page, labels, value);
	free(labels);
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static char *labels_with_runtime(const struct page *page, const struct service *service,
				 uint32_t runtime)
{
	return add_label(xstrdup(service->labels), "runtime",
			 profile__text(page->counters->profile, runtime));
}

static void put_buckets(struct page *page, const char *labels, const struct histogram *lengths)
{
	char *head = xasprintf("gctrace_%s_bucket{%s,le=\"", page->name, labels);
	uint64_t count = 0;
	size_t at = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++) {
		count += histogram__take_below(lengths, bounds[i].ns, &at);
		fprintf(page->out, "%s%s\"} %" PRIu64 "\n", head, bounds[i].text, count);
	}
	fprintf(page->out, "%s+Inf\"} %" PRIu64 "\n", head, lengths->count);
	free(head);
}

static void put_kinds(struct page *page, const struct service *service, bool is_gc)
{
	vec_for_each(entry, &service->entry->pauses) {
		const struct pause_profile *kind = *entry;
		char *labels;

		if (kind->is_gc != is_gc)
			continue;
		labels = add_label(labels_with_runtime(page, service, kind->runtime), "kind",
				   profile__text(page->counters->profile, kind->kind));
		if (is_gc)
			put_buckets(page, labels, &kind->lengths);
		put_part(page, "_sum", labels, seconds(kind->lengths.total));
		put_part(page, "_count", labels, (double)kind->lengths.count);
		free(labels);
	}
}

/* These return NAN for no sample. */
static double recent_max(const struct service *service)
{
	return service->entry->pauses.count ? seconds(service__recent_max_ns(service)) : NAN;
}

static double stopped(const struct service *service)
{
	return service->entry->pauses.count && !service->misses_pauses
		       ? seconds(service->stopped_ns)
		       : NAN;
}

static void put_absence(struct page *page, const char *labels, const char *metric,
			const char *reason)
{
	char *more;

	if (!reason)
		return;
	more = add_label(add_label(xstrdup(labels), "metric", metric), "reason", reason);
	put(page, more, 1);
	free(more);
}

static void write_services(struct page *page)
{
	begin(page, "gc_pause_seconds", "histogram",
	      "Garbage collection pauses, each less the pauses inside it.");
	vec_for_each(service, &page->services)
		put_kinds(page, *service, true);
	begin(page, "gc_pause_max_seconds", "gauge", "The longest pause of the last five minutes.");
	vec_for_each(service, &page->services)
		put(page, (*service)->labels, recent_max(*service));
	begin(page, "other_stop_seconds", "summary", "Stops that are not for garbage collection.");
	vec_for_each(service, &page->services)
		put_kinds(page, *service, false);
	begin(page, "gc_stopped_seconds_total", "counter",
	      "Time in which a process was in any pause, summed over processes.");
	vec_for_each(service, &page->services)
		put(page, (*service)->labels, stopped(*service));
	begin(page, "traced_seconds_total", "counter", "Time traced, summed over processes.");
	vec_for_each(service, &page->services)
		put(page, (*service)->labels, seconds((*service)->entry->traced_ns));
	begin(page, "heap_after_gc_bytes", "gauge",
	      "Live bytes after the last collection, summed over running processes.");
	vec_for_each(service, &page->services)
		put(page, (*service)->labels, round((*service)->heap_after_gc));
}

static const char *const total_names[TOTAL_COUNT] = {
	[TOTAL_BYTES] = "allocated_bytes_total",
	[TOTAL_OBJECTS] = "allocated_objects_total",
};

/* The figure at that offset of each series, unless it needs a total that is absent. */
static void put_series(struct page *page, size_t offset, enum total needed)
{
	vec_for_each(service, &page->services) {
		vec_for_each(series, &(*service)->series) {
			const struct heap_profile *sum = &(*series)->heap;
			const struct allocator *allocator =
				service__allocator(*service, sum->runtime);
			char *labels;

			if (!(needed == TOTAL_OBJECTS ? sum->objects : sum->bytes) ||
			    (needed != TOTAL_COUNT && allocator->why_absent[needed]))
				continue;
			labels = labels_with_runtime(page, *service, sum->runtime);
			labels = add_label(labels, "method", method_traits[sum->method].name);
			labels = add_label(labels, "estimated", sum->estimated ? "true" : "false");
			put(page, labels, round(*figure_at(sum, offset)));
			free(labels);
		}
	}
}

static void put_allocators(struct page *page, void (*put_one)(struct page *page, const char *labels,
							      const struct allocator *allocator))
{
	vec_for_each(service, &page->services) {
		vec_for_each(allocator, &(*service)->allocators) {
			char *labels = labels_with_runtime(page, *service, allocator->runtime);

			put_one(page, labels, allocator);
			free(labels);
		}
	}
}

static void put_live(struct page *page, const char *labels, const struct allocator *allocator)
{
	if (!allocator->why_no_live)
		put(page, labels, round(allocator->live_bytes));
}

static void put_live_error(struct page *page, const char *labels, const struct allocator *allocator)
{
	if (!allocator->why_no_live && !isnan(allocator->live_bytes))
		put(page, labels, round(2 * sqrt(allocator->live_variance)));
}

static void put_absences(struct page *page, const char *labels, const struct allocator *allocator)
{
	for (int total = 0; total < TOTAL_COUNT; total++)
		put_absence(page, labels, total_names[total], allocator->why_absent[total]);
	put_absence(page, labels, "live_bytes", allocator->why_no_live);
}

static void put_left_out(struct page *page, const char *labels, const struct allocator *allocator)
{
	char *more;

	if (!allocator->leaves_out)
		return;
	more = add_label(xstrdup(labels), "what",
			 profile__text(page->counters->profile, allocator->leaves_out));
	put(page, more, 1);
	free(more);
}

static void write_allocators(struct page *page)
{
	begin(page, total_names[TOTAL_BYTES], "counter", "Bytes allocated.");
	put_series(page, offsetof(struct heap_profile, bytes), TOTAL_BYTES);
	/* It holds whatever else is not known. */
	begin(page, "allocated_low_bytes_total", "counter", "The low end of their likely range.");
	put_series(page, offsetof(struct heap_profile, bytes_low), TOTAL_COUNT);
	begin(page, "allocated_high_bytes_total", "counter", "The high end of their likely range.");
	put_series(page, offsetof(struct heap_profile, bytes_high), TOTAL_BYTES);
	begin(page, total_names[TOTAL_OBJECTS], "counter", "Objects allocated.");
	put_series(page, offsetof(struct heap_profile, objects), TOTAL_OBJECTS);
	begin(page, "live_bytes", "gauge",
	      "With --live: bytes allocated while traced and not yet freed.");
	put_allocators(page, put_live);
	begin(page, "live_error_bytes", "gauge", "How far off those may be, 19 times in 20.");
	put_allocators(page, put_live_error);
	begin(page, "unknown", "gauge", "1 for a metric that has no sample just now, and why.");
	put_allocators(page, put_absences);
	vec_for_each(service, &page->services)
		put_absence(page, (*service)->labels, "gc_stopped_seconds_total",
			    (*service)->misses_pauses ? "not-visible" : NULL);
	begin(page, "left_out", "gauge", "1 for what no figure of an allocator includes.");
	put_allocators(page, put_left_out);
}

static void write_health(struct page *page, const uint64_t omissions[OMISSION_COUNT])
{
	const struct counters *counters = page->counters;
	const struct profile *traced = counters->copier.from;

	begin(page, "traced_processes", "gauge", "Running processes that are traced in full.");
	put(page, NULL, (double)omissions[NOT_OMITTED]);
	begin(page, "untraced_processes", "gauge",
	      "Running processes that were seen, and are not traced or only in part.");
	for (int omission = NOT_OMITTED + 1; omission < OMISSION_COUNT; omission++)
		put_with(page, "reason", omission_name(omission), (double)omissions[omission]);
	begin(page, "lost_total", "counter", "What was dropped, missed or cut short.");
	for (const struct counter_field *field = loss_fields; field->key; field++)
		put_with(page, "what", field->key,
			 (double)(*counter_at(&traced->lost, field->offset) +
				  *counter_at(&counters->profile->lost, field->offset)));
	put_with(page, "what", "crowded_out_processes", (double)counters->crowded_out);
	put_with(page, "what", "folded_stacks", (double)counters->folded_stacks);
	put_with(page, "what", "dropped_stacks", (double)counters->dropped_stacks);
	begin(page, "diagnostics_total", "counter", "Diagnostics, counted once for each process.");
	for (size_t i = 0; diagnostic_kinds[i].code; i++)
		put_with(page, "code", diagnostic_kinds[i].code,
			 (double)traced->diagnostics.counts[i]);
	begin(page, "services", "gauge", "Sets of comm, unit and container that have series.");
	put(page, NULL, (double)page->services.count);
}

static void write_cost(struct page *page)
{
	const struct profile *traced = page->counters->copier.from;
	struct process self = { .pid = getpid(), .tid = getpid() };

	begin(page, "cost_cpu_seconds_total", "counter",
	      "CPU time of the agent itself, and of its probes in the traced processes.");
	put_with(page, "part", "agent",
		 seconds(worker_process__process_cpu_ns() + sandbox_cpu_ns()));
	put_with(page, "part", "pause_probes", seconds(traced->overhead.pause_probe_ns));
	put_with(page, "part", "alloc_probes", seconds(traced->overhead.alloc_probe_ns));
	begin(page, "target_cpu_seconds_total", "counter", "CPU time of the traced processes.");
	put(page, NULL, seconds(traced->overhead.target_ns));
	begin(page, "agent_resident_bytes", "gauge", "The agent's resident memory.");
	put(page, NULL, (double)process__resident_size(&self));
	begin(page, "agent_start_time_seconds", "gauge", "When tracing began, since the epoch.");
	put(page, NULL, floor(seconds(traced->start_unix_ns)));
	begin(page, "build_info", "gauge", "The agent's version.");
	put_with(page, "version", GCTRACE_VERSION, 1);
}

void exposition__write(const struct counters *counters, const uint64_t omissions[OMISSION_COUNT],
		       FILE *out)
{
	struct page page = { .counters = counters, .out = out };

	__fsetlocking(out, FSETLOCKING_BYCALLER);
	vec_for_each(service, &counters->services) {
		if (service__is_current(*service, counters))
			vec_push(&page.services, *service);
	}
	write_services(&page);
	write_allocators(&page);
	write_health(&page, omissions);
	write_cost(&page);
	vec_free(&page.services);
}
