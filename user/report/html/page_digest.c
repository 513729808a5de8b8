/*
 * Every scope that the reader can choose is written out: all processes, each program, and each
 * process. So the page never has to rank, judge or word anything.
 */
#include "report/html/page_digest.h"

#include <jansson.h>
#include <math.h>

#include "digest/caveats.h"
#include "digest/findings.h"
#include "profile/censuses.h"
#include "util/gzip.h"

#define RANKS_SHOWN 5
/* Among all processes, beside those of the leading programs. */
#define LEAK_LISTS_SHOWN 10
/* Ranges take room, so the processes share this many. Each gets a table's first rows. */
#define RANGES_IN_ALL 4000
#define RANGES_MIN 12
#define RANGES_MAX 2000

/* How the page names each metric, and where the recording has its stacks. */
static const struct page_metric {
	enum metric metric;
	const char *label;
	const char *title; /* or NULL for the metric's own */
	const char *list;  /* in a process, that a set's place is in; or NULL */
	const char *table;
} metrics[] = {
	{ METRIC_ALLOC_BYTES, "Bytes", NULL, "allocations", "sites" },
	{ METRIC_ALLOC_OBJECTS, "Objects", NULL, "allocations", "sites" },
	{ METRIC_LIVE_BYTES, "Live", "Bytes still allocated", "allocations", "live/sites" },
	{ METRIC_LIVE_OBJECTS, "Live objects", "Objects still allocated", "allocations",
	  "live/sites" },
	{ METRIC_PEAK_BYTES, "Peak", NULL, "allocations", "live/at_peak" },
	{ METRIC_GROWTH, "Leaks", NULL, "allocations", "live/growth" },
	{ METRIC_CHURN, "Churn", NULL, "allocations", "live/churn" },
	{ METRIC_FAULT_BYTES, "New memory", NULL, NULL, "faults/sites" },
	{ METRIC_PAUSE_TIME, "Pauses", NULL, "pauses", "sites" },
};

/* The class of each topic's tiles, and the card that has its rankings. */
static const struct {
	const char *tile;
	const char *card;
	const char *title;
	const char *note;
} topics[TOPIC_COUNT] = {
	[TOPIC_LEAKS] = { NULL, "leaks", "Suspected leaks", "live bytes keep rising" },
	[TOPIC_PAUSES] = { .tile = "stopped" },
	[TOPIC_LIVE] = { "live", "kept", "Still allocated", "by live bytes" },
	[TOPIC_ALLOCATIONS] = { "rate", "sites", "Top sites", "by allocated bytes" },
	[TOPIC_NEW_MEMORY] = { "faults", "touches", "New memory", "who first touches it" },
};

struct writer {
	const struct profile *profile;
	gzFile file;
	struct hashmap places; /* of each process in the recording */
	diagnostic_marks unlisted;
	size_t scopes;
	size_t leak_lists;
	const char *why_no_pauses;
	int err;
};

static int put_bytes(const char *bytes, size_t size, void *file)
{
	return !size || gzwrite(file, bytes, (unsigned int)size) ? 0 : -1;
}

/* Takes the value. Its reals only place, sort and match: the figures to be read are text. */
static void put_json(struct writer *writer, const char *before, json_t *value)
{
	gzputs(writer->file, before);
	if (json_dump_callback(value, put_bytes, writer->file,
			       JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)))
		writer->err = -ENOMEM;
	json_decref(value);
}

struct member {
	const char *key;
	json_t *value; /* NULL leaves the member out */
};

static json_t *object_of(const struct member *members)
{
	json_t *object = json_object();

	for (; members->key; members++)
		json_object_set_new(object, members->key, members->value);
	return object;
}

#define OBJECT(...) object_of((struct member[]){ __VA_ARGS__, { 0 } })

static json_t *number(double value)
{
	return json_real(value) ?: json_null();
}

static const char *text(const struct writer *writer, uint32_t string)
{
	return profile__text(writer->profile, string);
}

static json_int_t place_of(const struct writer *writer, const struct process_profile *process)
{
	return (json_int_t)hashmap__find(&writer->places, (uintptr_t)process)->value;
}

static json_t *add_sentences(json_t *array, const sentences *list)
{
	vec_for_each(sentence, list)
		json_array_append_new(array,
				      OBJECT({ "text", json_string(sentence->text) },
					     { "isWarning", json_boolean(sentence->is_warning) }));
	return array;
}

static json_t *take_sentences(sentences *list)
{
	json_t *array = add_sentences(json_array(), list);

	sentences__clear(list);
	return array;
}

/* Every scope may have the same ones, so each is only a row of `allNotes`. */
static json_t *notes_of(const struct writer *writer, const struct scope *scope)
{
	json_t *notes = json_array();
	diagnostic_refs shown = { 0 };
	sentences more = { 0 };
	size_t others = diagnostics__select(writer->profile,
					    (struct process_profile *const *)scope->members.items,
					    scope->members.count, &writer->unlisted, &shown);

	vec_for_each(note, &shown)
		json_array_append_new(
			notes, json_integer(*note - writer->profile->diagnostics.list.items));
	vec_free(&shown);
	caveats__more_notes(others, &more);
	add_sentences(notes, &more);
	sentences__clear(&more);
	return notes;
}

static json_t *tile(const char *class, const char *title, const char *figure, const char *detail)
{
	return OBJECT({ "class", json_string(class ?: "") }, { "title", json_string(title) },
		      { "figure", json_string(figure) }, { "details", json_pack("[s?]", detail) },
		      { "qualifiers", json_array() }, { "remarks", json_array() });
}

static json_t *finding_tile(const struct writer *writer, const struct finding *finding)
{
	bool has_rate = *finding->rate.text;
	struct figure rate = format_figure("%s%s", finding->rate_mark ?: "", finding->rate.text);
	json_t *result = tile(topics[finding->topic].tile, finding->title.text,
			      has_rate ? rate.text : finding->amount.text,
			      has_rate ? finding->amount.text : NULL);

	if (finding->heap && finding->heap->runtime)
		json_object_set_new(result, "heap",
				    json_string(text(writer, finding->heap->runtime)));
	json_array_append_new(json_object_get(result, "details"), json_pack("s?", finding->detail));
	add_sentences(json_object_get(result, "qualifiers"), &finding->qualifiers);
	add_sentences(json_object_get(result, "remarks"), &finding->remarks);
	return result;
}

/* The record of a pause has those inside it too, which a kind's maximum does not. */
static json_t *worst_pause_tile(const struct writer *writer, const struct process_profile *sum)
{
	struct pause_record worst =
		sum->longest.count ? sum->longest.items[0] : (struct pause_record){ 0 };
	double offset_ns = fmax((double)(int64_t)(worst.start_ns - writer->profile->start_ns), 0);
	json_t *result;
	char *label;

	vec_for_each(kind, &sum->pauses) {
		if (!sum->longest.count && (*kind)->is_gc &&
		    (*kind)->lengths.max >= worst.length_ns)
			worst = (struct pause_record){ .length_ns = (*kind)->lengths.max,
						       .kind = *kind };
	}
	label = pause_profile__label(worst.kind, writer->profile);
	if (sum->longest.count)
		label = reconcat(label, label, ", at ", format_duration(offset_ns).text, NULL);
	result = tile("worst", "Worst pause", format_duration((double)worst.length_ns).text, label);
	free(label);
	return result;
}

static void add_pause_tiles(const struct writer *writer, const struct scope *scope,
			    const struct finding *finding, json_t *tiles)
{
	struct histogram lengths = process_profile__gc_lengths(scope->sum);
	bool is_whole = scope->members.count == writer->profile->processes.count;
	json_t *stopped = finding ? finding_tile(writer, finding)
				  : tile("stopped", "Pauses", "none seen", NULL);
	json_t *detail = json_string(is_whole || scope->sum->has_unseen_pauses
					     ? writer->why_no_pauses
					     : "No GC pause was seen in this selection.");

	json_array_append_new(tiles, stopped);
	if (lengths.count) {
		json_string_set(
			detail,
			format_figure("in %s", format_plural(lengths.count, "pause").text).text);
		json_array_append_new(tiles, worst_pause_tile(writer, scope->sum));
	}
	json_array_append_new(json_object_get(stopped, "details"), detail);
	vec_free(&lengths.buckets);
}

/* It only heads what has a card of its own: rankings, or the table of other stops. */
static bool is_heading(const struct finding *finding)
{
	return !*finding->amount.text && !finding->qualifiers.count && !finding->remarks.count &&
	       (finding->rankings.count ||
		(finding->is_first && finding->topic == TOPIC_OTHER_STOPS));
}

static json_t *tiles_of(const struct writer *writer, struct findings *findings)
{
	bool is_whole = findings->scope->members.count == writer->profile->processes.count;
	json_t *tiles = json_array();

	if (!findings__last(findings, TOPIC_PAUSES))
		add_pause_tiles(writer, findings->scope, NULL, tiles);
	vec_for_each(finding, &findings->list) {
		if (finding->is_first && finding->topic == TOPIC_PAUSES)
			add_pause_tiles(writer, findings->scope, finding, tiles);
		else if (!is_heading(finding))
			json_array_append_new(tiles, finding_tile(writer, finding));
	}
	if (!findings__last(findings, TOPIC_ALLOCATIONS))
		json_array_append_new(tiles,
				      tile("rate", "Allocations", "none seen",
					   is_whole ? caveats__why_no_allocations(writer->profile)
						    : "No allocation was seen in this selection."));
	return tiles;
}

static json_t *ranks_of(const struct ranking *ranking)
{
	json_t *ranks = json_array();

	for (size_t i = 0; i < MIN(ranking->ranks.count, RANKS_SHOWN); i++) {
		const struct rank *rank = &ranking->ranks.items[i];
		json_t *names = json_array();

		for (uint32_t name = 0; name < rank->site.count; name++)
			json_array_append_new(names, json_integer(rank->site.names[name]));
		json_array_append_new(ranks,
				      OBJECT({ "names", names }, { "value", number(rank->value) },
					     { "share", number(rank->share) },
					     { "figure", json_string(rank->figure.text) },
					     { "range", json_string(rank->range.text) }));
	}
	return ranks;
}

/* Those that lead are shown for all processes too, which have no ranking of their own. */
static json_t *rankings_of(struct writer *writer, const struct findings *findings, bool is_program,
			   bool is_leading)
{
	json_t *rankings = json_array();

	vec_for_each(finding, &findings->list) {
		bool leads = is_leading || (is_program && finding->topic == TOPIC_LEAKS &&
					    writer->leak_lists++ < LEAK_LISTS_SHOWN);

		vec_for_each(ranking, &finding->rankings) {
			if (ranking->metric && ranking->ranks.count)
				json_array_append_new(
					rankings,
					OBJECT({ "card", json_string(topics[finding->topic].card
									     ?: "sites") },
					       { "title", json_string(ranking->title) },
					       { "heap", json_string(text(
								 writer, finding->heap->runtime)) },
					       { "metric",
						 json_string(metric__info(ranking->metric)->name) },
					       { "leads", json_boolean(leads) },
					       { "ranks", ranks_of(ranking) }));
		}
	}
	return rankings;
}

/* A number to sort by, and its text. */
static json_t *cell(double value, struct figure (*format)(double))
{
	return json_pack("[os]", number(value), isnan(value) ? "unknown" : format(value).text);
}

static json_t *kinds_of(const struct writer *writer, const struct process_profile *sum)
{
	json_t *kinds = json_array();

	vec_for_each(entry, &sum->pauses) {
		const struct pause_profile *kind = *entry;
		const struct histogram *lengths = &kind->lengths;
		char *label = pause_profile__label(kind, writer->profile);
		json_t *cells = OBJECT(
			{ "Count", cell((double)lengths->count, format_amount) },
			{ "Total", cell((double)lengths->total, format_duration) },
			{ "p50", cell(pause_profile__p50(kind), format_duration) },
			{ "p90", cell(histogram__quantile(lengths, 0.9), format_duration) },
			{ "p99", cell(pause_profile__p99(kind), format_duration) },
			{ "p99.9", cell(histogram__quantile(lengths, 0.999), format_duration) },
			{ "Max", cell((double)lengths->max, format_duration) },
			{ "Copied", cell(kind->copied_bytes, format_size) },
			{ "Collected", cell(kind->collected_objects, format_amount) });

		json_array_append_new(
			kinds, OBJECT({ "runtime", json_string(text(writer, kind->runtime)) },
				      { "kind", json_string(text(writer, kind->kind)) },
				      { "isGc", json_boolean(kind->is_gc) },
				      { "label", json_string(label) }, { "cells", cells }));
		free(label);
	}
	return kinds;
}

/* But for censuses, which have a page of their own. */
static json_t *sets_of(const struct writer *writer, const struct view *view,
		       const struct page_metric *metric)
{
	json_t *sets = json_array();

	vec_for_each(set, &view->sets) {
		json_t *path = metric->list ? json_sprintf("%s/%zu/%s", metric->list, set->place,
							   metric->table)
					    : json_string(metric->table);

		if (set->is_census)
			json_decref(path);
		else
			json_array_append_new(
				sets,
				OBJECT({ "process", json_integer(place_of(writer, set->process)) },
				       { "path", path },
				       { "certainty",
					 json_integer(stack_set__total_certainty(set)) }));
	}
	return sets;
}

static json_t *ranges_of(const struct writer *writer, const struct scope *scope,
			 const struct view *view)
{
	size_t limit = RANGES_IN_ALL * scope->members.count / writer->profile->processes.count;
	json_t *ranges = json_array();
	site_sums sums =
		view__largest_sums(view, writer->profile, MIN(MAX(limit, RANGES_MIN), RANGES_MAX));

	vec_for_each(sum, &sums)
		json_array_append_new(
			ranges,
			json_pack("[oos]", json_integer((json_int_t)MIN(sum->samples, INT64_MAX)),
				  number(site_sum__value(sum)),
				  share__format_range(site_sum__likely_share(sum, &view->whole))
					  .text));
	vec_free(&sums);
	return ranges;
}

static json_t *view_label(const struct writer *writer, const struct scope *scope,
			  const struct view *view)
{
	const struct stack_set *set = view->sets.items;
	json_t *result;
	char *label;

	if (view->is_of_all)
		return json_string(view->metric == METRIC_PAUSE_TIME ? "All kinds" : "All heaps");
	vec_for_each(kind, &scope->sum->pauses) {
		if (view->metric != METRIC_PAUSE_TIME || (*kind)->runtime != set->runtime ||
		    (*kind)->kind != set->kind)
			continue;
		label = pause_profile__label(*kind, writer->profile);
		result = json_string(label);
		free(label);
		return result;
	}
	return json_string(text(writer, set->runtime));
}

static void add_views(const struct writer *writer, const struct scope *scope,
		      const struct page_metric *metric, json_t *array)
{
	view_list views = find_views(metric->metric, scope->members.items, scope->members.count);

	vec_for_each(view, &views) {
		json_t *sets = sets_of(writer, view, metric);
		sentences caveats = { 0 };

		if (!json_array_size(sets)) {
			json_decref(sets);
			continue;
		}
		caveats__view(view, "", &caveats);
		json_array_append_new(
			array,
			OBJECT({ "metric", json_string(metric__info(metric->metric)->name) },
			       { "isOfAll", json_boolean(view->is_of_all) },
			       { "label", view_label(writer, scope, view) }, { "sources", sets },
			       { "ranges",
				 view__is_sampled(view) ? ranges_of(writer, scope, view) : NULL },
			       { "caveats", take_sentences(&caveats) }));
	}
	views__clear(&views);
}

/* `program` is the number of the scope of its program, which may be its own; or -1 for all. */
static void put_scope(struct writer *writer, const struct scope *scope, json_int_t program,
		      bool is_leading)
{
	struct findings findings = { .scope = scope };
	json_t *members = json_array(), *views = json_array(), *rankings;

	findings__of_trace(&findings);
	vec_for_each(member, &scope->members)
		json_array_append_new(members, json_integer(place_of(writer, *member)));
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		add_views(writer, scope, &metrics[i], views);
	rankings = program < 0 ? NULL
			       : rankings_of(writer, &findings,
					     program == (json_int_t)writer->scopes, is_leading);
	put_json(writer, writer->scopes++ ? "," : "",
		 OBJECT({ "program", json_integer(program) }, { "members", members },
			{ "which", json_string(scope__which(scope).text) },
			{ "duration", json_string(format_duration(scope->wall_ns).text) },
			{ "tiles", tiles_of(writer, &findings) }, { "rankings", rankings },
			{ "kinds", kinds_of(writer, scope->sum) }, { "views", views },
			{ "notes", notes_of(writer, scope) }));
	findings__clear(&findings);
}

/* The first is what the page opens with. A program's processes follow it, if it has several. */
static void put_scopes(struct writer *writer)
{
	struct digest digest;
	struct scope scope;

	digest__init(&digest, writer->profile);
	if (digest.programs.count != 1 && !profile__is_census(writer->profile)) {
		scope__of_all(&scope, writer->profile);
		put_scope(writer, &scope, -1, false);
		scope__clear(&scope);
	}
	for (size_t i = 0; i < digest.programs.count; i++) {
		const struct scope *program = &digest.programs.items[i];
		json_int_t place = (json_int_t)writer->scopes;

		put_scope(writer, program, place, i < digest.leading);
		for (size_t j = 0; j < program->members.count && program->members.count > 1; j++) {
			scope__of_process(&scope, writer->profile, program->members.items[j]);
			put_scope(writer, &scope, place, false);
			scope__clear(&scope);
		}
	}
	digest__clear(&digest);
}

static json_t *census_of(const struct writer *writer, const struct process_profile *process)
{
	uint64_t free_bytes = census__free_bytes(process->census);
	json_t *caveats = json_array(), *omissions = json_array(), *notes;
	struct scope scope;
	struct findings findings = { .scope = &scope };

	scope__of_process(&scope, writer->profile, process);
	findings__of_census(&findings);
	vec_for_each(finding, &findings.list)
		add_sentences(finding->topic == TOPIC_PAGES ? omissions : caveats,
			      &finding->qualifiers);
	notes = notes_of(writer, &scope);
	findings__clear(&findings);
	scope__clear(&scope);
	return OBJECT({ "process", json_integer(place_of(writer, process)) },
		      { "free", json_string(free_bytes == CENSUS_UNKNOWN
						    ? "unknown"
						    : format_size((double)free_bytes).text) },
		      { "sentences", caveats }, { "omissions", omissions }, { "notes", notes });
}

/* What does not depend on the scope. */
static json_t *common_part(const struct writer *writer, enum metric asked)
{
	static const char *const columns[] = {
		[UNIT_BYTES] = "bytes", [UNIT_OBJECTS] = "objects", [UNIT_NANOSECONDS] = "total_ns"
	};
	json_t *known = json_object(), *cards = json_array(), *censuses = json_array();
	const struct profile *profile = writer->profile;
	sentences closing = { 0 }, notes = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++) {
		const struct metric_info *info = metric__info(metrics[i].metric);

		json_object_set_new(
			known, info->name,
			OBJECT({ "label", json_string(metrics[i].label) },
			       { "title", json_string(metrics[i].title ?: info->title) },
			       { "column", json_string(columns[info->unit]) },
			       { "per",
				 json_string(metrics[i].metric == METRIC_GROWTH ? "/min" : "") },
			       { "leafIsSite", json_boolean(info->leaf_is_site) }));
	}
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		if (topics[i].card)
			json_array_append_new(cards,
					      OBJECT({ "id", json_string(topics[i].card) },
						     { "title", json_string(topics[i].title) },
						     { "note", json_string(topics[i].note) }));
	}
	vec_for_each(process, &profile->processes) {
		if ((*process)->census)
			json_array_append_new(censuses, census_of(writer, *process));
	}
	vec_for_each(diagnostic, &profile->diagnostics.list)
		sentences__warn(&notes, "%s", diagnostic->text);
	caveats__closing(profile, false, &closing);
	return OBJECT({ "version", json_string(GCTRACE_VERSION) },
		      { "rangesLegend", json_string(RANGES_LEGEND) },
		      { "askedMetric", json_string(asked ? metric__info(asked)->name : NULL) },
		      { "whyNotAsked",
			json_string(asked ? metric__info(asked)->why_empty(profile) : NULL) },
		      { "metrics", known }, { "cards", cards }, { "censuses", censuses },
		      { "allNotes", take_sentences(&notes) },
		      { "closing", take_sentences(&closing) });
}

/* For each stack, how many of its innermost frames are the allocator's. */
static void put_allocator_frames(struct writer *writer)
{
	const struct profile *profile = writer->profile;

	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		uint32_t site = stack__above_allocator(profile, stack), frames = 0;

		for (uint32_t at = stack; at != site; at = profile__stack_at(profile, at)->parent)
			frames++;
		/* There may be a million, and nearly all have one digit. */
		if (stack)
			gzputc(writer->file, ',');
		if (frames < 10)
			gzputc(writer->file, (int)('0' + frames));
		else
			gzprintf(writer->file, "%u", frames);
	}
}

int page_digest__write(const struct profile *profile, const struct report_options *options, int fd)
{
	struct writer writer = { profile, gzip_open(fd, true),
				 .why_no_pauses = caveats__why_no_pauses(profile) };

	if (!writer.file)
		return -errno;
	for (size_t i = 0; i < profile->processes.count; i++)
		hashmap__insert(&writer.places, (uintptr_t)profile->processes.items[i])->value = i;
	diagnostics__mark_unlisted(profile, &writer.unlisted);
	put_json(&writer, "{\"common\":", common_part(&writer, options->metric));
	gzputs(writer.file, ",\"scopes\":[");
	put_scopes(&writer);
	gzputs(writer.file, "],\"allocatorFrames\":[");
	put_allocator_frames(&writer);
	gzputs(writer.file, "]}");
	hashmap__clear(&writer.places);
	vec_free(&writer.unlisted);
	return gzip_close(writer.file) ?: writer.err;
}
