/*
 * A flame graph as one SVG file, with the root on top. It is drawn here in full, so that it reads
 * where scripts do not run, as in a README. Its script then refits the boxes to the window and to a
 * zoom, from their data attributes; names are only ever XML text, never a part of the script.
 */
#include <math.h>

#include "digest/caveats.h"
#include "profile/censuses.h"
#include "profile/live.h"
#include "report/flame_layout.h"
#include "util/text.h"
#include "util/units.h"

/* In pixels. The script gets them from the attributes of #graph. */
#define WIDTH 1200
#define MARGIN 16
#define ROW_HEIGHT 19
#define LINE_HEIGHT 18
#define GLYPH_WIDTH 7.25
#define VISIBLE_MIN 0.3

#define LINE_CHARS 170
#define SHADES 8
#define CHANGE_SHADES 4
/* Without the script, one deep recursion would make the picture a tall, thin thread. */
#define STILL_ROWS_MAX 48

static const unsigned char style[] = {
#include "flame_graph.css.inc"
};

static const unsigned char script[] = {
#include "flame_graph.js.inc"
};

struct graph {
	const struct profile *profile;
	struct call_tree tree;
	enum metric metric;
	bool is_census;	 /* so that all is counted, and nothing took time */
	bool is_partial; /* a filter left only some of the pauses' stacks */
	double total;
	struct noise total_noise;
	box_list boxes;
	sentences caveats;
	sentences losses;
	FILE *out;
};

static void put_text(FILE *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '&')
			fputs("&amp;", out);
		else if (text[i] == '<')
			fputs("&lt;", out);
		else if (text[i] == '>')
			fputs("&gt;", out);
		else
			fputc(text[i], out);
	}
}

static struct sentence amount_of(const struct graph *graph, double value, enum certainty certainty)
{
	enum unit unit = metric__info(graph->metric)->unit;
	bool rough = certainty == CERTAINTY_ESTIMATED;
	struct sentence amount;
	struct figure figure;

	if (certainty == CERTAINTY_SHARES_ONLY)
		return (struct sentence){ "amount unknown" };
	if (unit == UNIT_NANOSECONDS)
		figure = format_duration(value);
	else if (unit == UNIT_OBJECTS)
		figure = format_count(
			(uint64_t)fmin(round(rough ? round_to_digits(value, 2) : value), 0x1p63));
	else
		figure = rough ? format_rough_size(value) : format_size(value);
	snprintf(amount.text, sizeof(amount.text), "%s%s%s%s", rough ? "about " : "", figure.text,
		 unit == UNIT_OBJECTS ? " objects" : "", rough ? " (estimated)" : "");
	return amount;
}

/* A total can come from samples too: that of some stacks, or of objects that nothing counted. */
static enum certainty total_certainty(const struct graph *graph)
{
	bool is_sampled = graph->tree.has_sampled_total ||
			  (graph->is_partial && graph->tree.whole.variance > 0);

	return MAX(graph->tree.certainty, is_sampled ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED);
}

static double pixels(const struct graph *graph, double value)
{
	return value / graph->total * (WIDTH - 2 * MARGIN);
}

/* A box that holds all stacks has the totals, which are surer than the sum of their parts. */
static const struct change *change_of(const struct graph *graph, const struct box *box)
{
	if (!graph->tree.changes.count || box->slivers)
		return NULL;
	if (box->depth < 2 && box->value == graph->total && !graph->is_partial)
		return &graph->tree.weigher.total;
	return &graph->tree.changes.items[box->node];
}

static bool is_real(const struct graph *graph, const struct change *change)
{
	return change__is_real(change,
			       change->has_stack ? &graph->tree.noise : &graph->total_noise);
}

/* Deeper with the part of the larger side that the difference is. */
static void put_change_class(const struct graph *graph, const struct change *change)
{
	FILE *out = graph->out;
	double rise = (change->values[NEW] - change->values[OLD]) /
		      fmax(change->values[OLD], change->values[NEW]);

	if (is_real(graph, change))
		fprintf(out, "%s%d", rise > 0 ? "more" : "less",
			(int)fmin(fabs(rise) * CHANGE_SHADES, CHANGE_SHADES - 1));
	else
		fputs("aside", out);
}

static struct figure format_side(const struct graph *graph, const struct change *change,
				 enum side side)
{
	double value = change__value(change, side);

	return change->has_stack ? site_weigher__format(&graph->tree.weigher, value)
				 : change__format_value(value, graph->metric);
}

static void put_change(const struct graph *graph, const struct change *change)
{
	bool is_noise = !graph->is_census && !is_real(graph, change) &&
			change__value(change, OLD) != change__value(change, NEW);
	struct sentence words;

	snprintf(words.text, sizeof(words.text), "%s → %s, change: %s%s",
		 format_side(graph, change, OLD).text, format_side(graph, change, NEW).text,
		 change__format(change).text, is_noise ? " (within sampling error or chance)" : "");
	put_text(graph->out, words.text, strlen(words.text));
}

/* A function has the same shade wherever it is, and in every graph. */
static void put_class(const struct graph *graph, const struct box *box, const char *name,
		      const struct change *change)
{
	FILE *out = graph->out;

	if (box->slivers)
		fputs("aside slivers", out);
	else if (change)
		put_change_class(graph, change);
	else if (box->depth < 2)
		fputs("program", out);
	else if (*name == '[')
		fputs("aside", out);
	else
		fprintf(out, "s%u", text_checksum(0, name) % SHADES);
}

static void put_figures(const struct graph *graph, const struct box *box)
{
	struct range share = { box->value / graph->total, box->value / graph->total,
			       box->value / graph->total };
	enum certainty certainty = box->certainty;
	uint32_t samples = graph->tree.samples.items[box->node].count;
	FILE *out = graph->out;

	if (!box->slivers)
		share = call_tree__share(&graph->tree, box->node);
	if (share.low < share.high || (box->slivers && graph->tree.whole.variance > 0))
		certainty = MAX(certainty, CERTAINTY_ESTIMATED);
	if (box->depth < 2 && graph->tree.certainty == CERTAINTY_COUNTED)
		certainty = MAX(certainty, total_certainty(graph));
	if (share_is_unsure(share))
		fprintf(out, " (%s)", format_percent_range(share.low, share.high).text);
	fprintf(out, ", %s", amount_of(graph, box->value, certainty).text);
	if (share.low < share.high)
		fprintf(out, ", %s sample%s", format_count(samples).text, samples == 1 ? "" : "s");
}

static void put_box(const struct graph *graph, const struct box *box)
{
	double x = MARGIN + pixels(graph, box->start), width = pixels(graph, box->value);
	size_t room = (size_t)fmax((width - 8) / GLYPH_WIDTH, 0);
	const char *name = call_tree__name(&graph->tree, box->node);
	struct figure share = format_percent(box->value / graph->total);
	bool hidden = width < VISIBLE_MIN || box->depth >= STILL_ROWS_MAX;
	unsigned int y = box->depth * ROW_HEIGHT;
	FILE *out = graph->out;
	const struct change *change = change_of(graph, box);
	char merged[80];

	if (box->slivers) {
		snprintf(merged, sizeof(merged), "[%s too small to draw]",
			 format_count(box->slivers).text);
		name = merged;
	}
	fputs("<g class=\"", out);
	put_class(graph, box, name, change);
	fprintf(out, "\" data-box=\"%u %.10g %.8g\"%s><title>", box->depth,
		box->start / graph->total, box->value / graph->total,
		hidden ? " display=\"none\"" : "");
	put_text(out, name, strlen(name));
	fputc('\n', out);
	put_text(out, share.text, strlen(share.text));
	fputs(change ? ", " : "", out);
	if (change)
		put_change(graph, change);
	else if (!graph->tree.changes.count)
		put_figures(graph, box);
	fputs("</title>", out);
	fprintf(out,
		"<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\"/><text x=\"%.1f\" y=\"%u\">",
		x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, x + 4, y + 13);
	if (text_width(name) <= room) {
		put_text(out, name, strlen(name));
	} else if (room >= 3) {
		put_text(out, name, text_prefix(name, room - 1));
		fputs("…", out);
	}
	fputs("</text></g>\n", out);
}

/* SVG does not wrap text. Returns the y below it; with no `out`, that is all it does. */
static int put_paragraph(FILE *out, const char *class, int y, const char *text)
{
	for (; *text; y += LINE_HEIGHT) {
		size_t length = text_prefix(text, LINE_CHARS);
		const char *blank = text[length] ? memrchr(text, ' ', length) : NULL;

		if (blank)
			length = (size_t)(blank - text) + 1;
		if (out) {
			fprintf(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, MARGIN, y);
			put_text(out, text, length);
			fputs("</text>\n", out);
		}
		text += length;
	}
	return y;
}

static int put_caveats(const struct graph *graph, FILE *out, int y)
{
	vec_for_each(caveat, &graph->caveats)
		y = put_paragraph(out, "caveat", y, caveat->text);
	vec_for_each(loss, &graph->losses)
		y = put_paragraph(out, "detail", y, loss->text);
	return y;
}

static void put_title(const struct graph *graph)
{
	size_t count;
	const uint32_t *programs = call_tree__children(&graph->tree, CALL_TREE_ROOT, &count);
	const char *subject = count > 1 ? "several programs" : "";

	if (count == 1)
		subject = call_tree__name(&graph->tree, programs[0]);
	fputs(metric__info(graph->metric)->title, graph->out);
	fputs(graph->tree.changes.count ? ", old against new" : "", graph->out);
	fputs(!*subject ? "" : graph->tree.changes.count ? ": " : " of ", graph->out);
	put_text(graph->out, subject, text_prefix(subject, 40));
	fputs(graph->tree.certainty != CERTAINTY_COUNTED ? " (estimated)" : "", graph->out);
}

/* Of the heaps that the graph is drawn from. */
static void put_methods(const struct graph *graph)
{
	bool of_live = metric__info(graph->metric)->is_level;
	unsigned int methods = 0;

	vec_for_each(process, &graph->profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			if (((*heap)->bytes != 0 || (*heap)->samples) &&
			    (!of_live || (*heap)->live))
				methods |= 1u << (*heap)->method;
		}
	}
	for (unsigned int method = 0; methods >> method; method++) {
		if (methods >> method & 1)
			fprintf(graph->out, " · %s", method_name((enum method)method));
	}
}

static void put_trace_detail(const struct graph *graph)
{
	bool of_pauses = graph->metric == METRIC_PAUSE_TIME;
	uint64_t samples = graph->tree.whole.samples;
	FILE *out = graph->out;

	if (graph->boxes.count && graph->tree.certainty != CERTAINTY_SHARES_ONLY)
		fprintf(out, "%s %s ", amount_of(graph, graph->total, total_certainty(graph)).text,
			metric__info(graph->metric)->is_level ? "left of what was allocated in"
							      : "in");
	fputs(format_duration(of_pauses ? profile__pauses_duration_ns(graph->profile)
					: (double)graph->profile->duration_ns)
		      .text,
	      out);
	if (of_pauses)
		fputs(" · summed over threads, by the stack that set each pause off", out);
	else if (graph->metric == METRIC_FAULT_BYTES)
		fputs(" · anonymous pages, by the stack that first touched them", out);
	else
		put_methods(graph);
	fprintf(out, " · %s sample%s", format_count(samples).text, samples == 1 ? "" : "s");
}

static void put_census_detail(const struct graph *graph)
{
	if (graph->boxes.count)
		fprintf(graph->out, "%s · ",
			amount_of(graph, graph->total, CERTAINTY_COUNTED).text);
	fputs("a census, by kind, module and type", graph->out);
}

static void put_header(const struct graph *graph)
{
	const struct profile *profile = graph->profile;
	FILE *out = graph->out;

	fprintf(out, "<text id=\"heading\" x=\"%d\" y=\"32\">", MARGIN);
	put_title(graph);
	fprintf(out, "</text>\n<text class=\"detail\" x=\"%d\" y=\"54\">", MARGIN);
	if (graph->tree.changes.count) {
		put_change(graph, change_of(graph, &(struct box){ .value = graph->total }));
		if (!graph->is_census)
			fprintf(out, " · %s and %s samples",
				format_count(graph->tree.noise.wholes[OLD].samples).text,
				format_count(graph->tree.noise.wholes[NEW].samples).text);
		fprintf(out,
			" · red is more, blue is less, grey is %s · each %s is as wide as its larger side</text>\n",
			graph->is_census ? "the same" : "within sampling error or chance",
			graph->is_census ? "type" : "stack");
		return;
	}
	if (graph->is_census)
		put_census_detail(graph);
	else
		put_trace_detail(graph);
	if (profile->start_unix_ns) {
		struct figure stamp = format_timestamp(profile->start_unix_ns);

		fprintf(out, " · %.10s %.8s", stamp.text, stamp.text + strlen("YYYY-MM-DDT"));
	}
	fputs(" · gctrace</text>\n", out);
}

static void put_graph(const struct graph *graph)
{
	const struct profile *profile = graph->profile;
	int top = put_caveats(graph, NULL, 74) - 4;
	unsigned int rows = 4;
	FILE *out = graph->out;
	int height;

	vec_for_each(box, &graph->boxes) {
		if (pixels(graph, box->value) >= VISIBLE_MIN)
			rows = MAX(rows, box->depth + 1);
	}
	height = top + (int)MIN(rows, STILL_ROWS_MAX + 1) * ROW_HEIGHT + MARGIN;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"%s\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n<title>",
		graph->metric == METRIC_PAUSE_TIME ? "pauses" : "allocations", WIDTH, height, WIDTH,
		height);
	put_title(graph);
	fprintf(out, "</title>\n<style><![CDATA[\n%.*s]]></style>\n", (int)sizeof(style), style);
	fputs("<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	put_header(graph);
	put_caveats(graph, out, 74);
	if (!graph->boxes.count) {
		put_paragraph(out, "empty", top + 2 * ROW_HEIGHT,
			      metric__info(graph->metric)->why_empty(profile));
		fputs("</svg>\n", out);
		return;
	}
	if (rows > STILL_ROWS_MAX)
		put_paragraph(
			out, "detail still", height - MARGIN,
			"Some stacks go deeper. Open this file in a browser to see all of them.");
	fprintf(out,
		"<g id=\"graph\" transform=\"translate(0 %d)\" data-layout=\"%d %d %d %g %g\"%s>\n",
		top, top, MARGIN, ROW_HEIGHT, GLYPH_WIDTH, VISIBLE_MIN,
		graph->tree.whole.variance > 0 ? " data-sampled=\"\"" : "");
	vec_for_each(box, &graph->boxes)
		put_box(graph, box);
	fprintf(out, "</g>\n<script><![CDATA[\n%.*s]]></script>\n</svg>\n", (int)sizeof(script),
		script);
}

/* By default: the live heap if it was asked for, and pauses if there is nothing else. */
static enum metric choose_metric(const struct profile *profile, enum metric asked)
{
	bool allocated = false, paused = false, touched = false;

	if (asked != METRIC_DEFAULT)
		return asked;
	vec_for_each(process, &profile->processes) {
		vec_for_each(heap, &(*process)->heaps) {
			if ((*heap)->live && (*heap)->live->bytes > 0 &&
			    !(*heap)->live->given_up_ns)
				return METRIC_LIVE_BYTES;
			allocated |= (*heap)->bytes > 0 || (*heap)->samples;
		}
		paused |= (*process)->stopped_ns > 0;
		touched |= (*process)->faults && (*process)->faults->touched.bytes > 0;
	}
	if (allocated)
		return METRIC_ALLOC_BYTES;
	if (touched)
		return METRIC_FAULT_BYTES;
	return paused ? METRIC_PAUSE_TIME : METRIC_ALLOC_BYTES;
}

static bool has_some_sites(const struct profile *profile)
{
	vec_for_each(process, &profile->processes) {
		vec_for_each(kind, &(*process)->pauses) {
			if ((*kind)->has_some_sites)
				return true;
		}
	}
	return false;
}

int flame_graph__write(const struct profile *profile, const struct report_options *options,
		       FILE *out)
{
	struct graph graph = { .profile = profile,
			       .metric = options->comparison
						 ? options->metric
						 : choose_metric(profile, options->metric),
			       .is_census = profile__is_census(profile),
			       .out = out };

	struct report_options chosen = *options;

	chosen.metric = graph.metric;
	call_tree__build(&graph.tree, profile, &chosen, true);
	call_tree__accumulate(&graph.tree);
	graph.total = graph.tree.values.items[CALL_TREE_ROOT];
	flame_layout(&graph.tree, &graph.boxes);
	graph.is_partial = graph.metric == METRIC_PAUSE_TIME && has_some_sites(profile);
	graph.total_noise = noise__of_totals();
	if (!options->comparison)
		caveats__sampling(profile, graph.metric, &graph.caveats);
	else if (metric__info(graph.metric)->is_level)
		caveats__live(profile, &graph.caveats);
	else if (graph.tree.weigher.shared[OLD])
		sentences__add(
			&graph.caveats,
			"The totals are too rough for rates, so stacks are compared by their shares.");
	caveats__notes(profile, NULL, 0, &graph.caveats);
	if (metric__info(graph.metric)->is_level)
		caveats__censuses(profile, options->comparison, &graph.caveats);
	caveats__gaps(profile, &graph.caveats);
	caveats__counted_losses(profile, &graph.losses);
	put_graph(&graph);
	vec_free(&graph.caveats);
	vec_free(&graph.losses);
	vec_free(&graph.boxes);
	call_tree__clear(&graph.tree);
	return 0;
}
