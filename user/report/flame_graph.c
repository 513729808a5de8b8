/*
 * A flame graph as one SVG file, with the root on top. It is drawn here in full, so that it reads
 * where scripts do not run, as in a README. Its script then refits the boxes to the window and to a
 * zoom, from their data attributes; names are only ever XML text, never a part of the script.
 */
#include <math.h>

#include "digest/caveats.h"
#include "profile/censuses.h"
#include "report/flame_layout.h"
#include "report/report.h"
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
#define HEAPS_NAMED 3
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
	view_list views;
	bool is_census;	 /* so that all is counted, and nothing took time */
	bool is_partial; /* a filter left only some of the pauses' stacks */
	double total;
	struct noise total_noise;
	box_list boxes;
	sentences caveats;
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

static void put_string(FILE *out, const char *text)
{
	put_text(out, text, strlen(text));
}

static void put_amount(const struct graph *graph, double value, enum certainty certainty)
{
	enum unit unit = metric__info(graph->metric)->unit;
	bool rough = certainty == CERTAINTY_ESTIMATED;
	struct figure figure;

	if (certainty == CERTAINTY_SHARES_ONLY) {
		fputs("amount unknown", graph->out);
		return;
	}
	if (unit == UNIT_NANOSECONDS)
		figure = format_duration(value);
	else if (unit == UNIT_OBJECTS)
		figure = format_count(
			(uint64_t)fmin(round(rough ? round_to_digits(value, 2) : value), 0x1p63));
	else
		figure = rough ? format_rough_size(value) : format_size(value);
	fprintf(graph->out, "%s%s%s%s", rough ? "about " : "", figure.text,
		unit == UNIT_OBJECTS ? " objects" : "", rough ? " (estimated)" : "");
}

/* The total of only some of the pauses' stacks comes from samples. */
static enum certainty total_certainty(const struct graph *graph)
{
	enum certainty certainty = graph->views.count ? graph->views.items->certainty : 0;
	bool is_sampled = graph->is_partial && graph->tree.whole.variance > 0;

	return MAX(certainty, is_sampled ? CERTAINTY_ESTIMATED : CERTAINTY_COUNTED);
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

	put_string(graph->out, format_side(graph, change, OLD).text);
	fputs(" → ", graph->out);
	put_string(graph->out, format_side(graph, change, NEW).text);
	fprintf(graph->out, ", change: %s%s", change__format(change).text,
		is_noise ? " (within sampling error or chance)" : "");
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
	else if (box->depth == 2 && graph->tree.heaps.count)
		fputs("program heap", out);
	else if (*name == '[')
		fputs("aside", out);
	else
		fprintf(out, "s%u", text_checksum(0, name) % SHADES);
}

static void put_heap_name(const struct graph *graph, const char *preposition, uint32_t runtime)
{
	fprintf(graph->out, "%s the ", preposition);
	put_string(graph->out, profile__text(graph->profile, runtime));
	fputs(" heap", graph->out);
}

/* Shares are those of the summary: where a program has two heaps, of one of them. */
static void put_figures(const struct graph *graph, const struct box *box)
{
	const struct call_tree *tree = &graph->tree;
	const struct heap_node *heap = call_tree__heap(tree, box->node);
	const struct site_sum *whole = heap ? &heap->whole : &tree->whole;
	double part = box->value / site_sum__value(whole);
	struct site_sum sum = call_tree__sum(tree, box->node);
	struct range share = box->slivers ? (struct range){ part, part, part }
					  : site_sum__likely_share(&sum, whole);
	enum certainty certainty = box->certainty;
	struct figure range = share__format_range(share);
	FILE *out = graph->out;

	if (tree->heaps.count && !heap) {
		fputs("Heaps are not added up: each has its own figures.", out);
		return;
	}
	if (share.low < share.high || (box->slivers && whole->variance > 0))
		certainty = MAX(certainty, CERTAINTY_ESTIMATED);
	if (heap && box->depth == 2)
		certainty = heap->certainty;
	else if (box->depth < 2 && tree->certainty == CERTAINTY_COUNTED)
		certainty = MAX(certainty, total_certainty(graph));
	put_string(out, format_percent(part).text);
	if (*range.text)
		fprintf(out, " (%s)", range.text);
	if (heap)
		put_heap_name(graph, " of", heap->runtime);
	fputs(", ", out);
	put_amount(graph, box->value, certainty);
	if (share.low < share.high)
		fprintf(out, ", %s", format_plural(sum.samples, "sample").text);
}

static void put_box(const struct graph *graph, const struct box *box)
{
	double x = MARGIN + pixels(graph, box->start), width = pixels(graph, box->value);
	size_t room = (size_t)fmax((width - 8) / GLYPH_WIDTH, 0);
	bool hidden = width < VISIBLE_MIN || box->depth >= STILL_ROWS_MAX;
	unsigned int y = box->depth * ROW_HEIGHT;
	FILE *out = graph->out;
	const struct change *change = change_of(graph, box);
	struct figure merged =
		format_figure("[%s too small to draw]", format_count(box->slivers).text);
	const char *name = box->slivers ? merged.text : call_tree__name(&graph->tree, box->node);

	fputs("<g class=\"", out);
	put_class(graph, box, name, change);
	fprintf(out, "\" data-box=\"%u %.10g %.8g\"%s><title>", box->depth,
		box->start / graph->total, box->value / graph->total,
		hidden ? " display=\"none\"" : "");
	put_string(out, name);
	fputc('\n', out);
	if (graph->tree.changes.count)
		put_string(out, format_percent(box->value / graph->total).text);
	else
		put_figures(graph, box);
	if (change) {
		fputs(", ", out);
		put_change(graph, change);
	}
	fputs("</title>", out);
	fprintf(out,
		"<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\"/><text x=\"%.1f\" y=\"%u\">",
		x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, x + 4, y + 13);
	if (text_width(name) <= room) {
		put_string(out, name);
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
			fprintf(graph->out, " · %s", method_traits[method].name);
	}
}

static void put_totals(const struct graph *graph)
{
	if (!graph->tree.heaps.count) {
		put_amount(graph, graph->total, total_certainty(graph));
		return;
	}
	for (size_t i = 0; i < MIN(graph->views.count, HEAPS_NAMED); i++) {
		const struct view *view = &graph->views.items[i];

		fputs(i ? ", " : "", graph->out);
		put_amount(graph, site_sum__value(&view->whole), view->certainty);
		put_heap_name(graph, " on", view->sets.items->runtime);
	}
	fputs(graph->views.count > HEAPS_NAMED ? " and more" : "", graph->out);
}

static void put_trace_detail(const struct graph *graph)
{
	bool of_pauses = graph->metric == METRIC_PAUSE_TIME;
	FILE *out = graph->out;

	if (graph->boxes.count &&
	    (graph->tree.heaps.count || graph->tree.certainty != CERTAINTY_SHARES_ONLY)) {
		put_totals(graph);
		fputs(metric__info(graph->metric)->is_level ? " left of what was allocated in "
							    : " in ",
		      out);
	}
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
	fprintf(out, " · %s", format_plural(graph->tree.whole.samples, "sample").text);
}

static void put_census_detail(const struct graph *graph)
{
	if (graph->boxes.count) {
		put_totals(graph);
		fputs(" · ", graph->out);
	}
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
			       .metric = options->metric || options->comparison
						 ? options->metric
						 : metric__most_telling(profile),
			       .is_census = profile__is_census(profile),
			       .out = out };
	struct call_tree_options shape = { graph.metric, options->top,
					   .comparison = options->comparison, .may_share = true };

	graph.views = profile__views(profile, graph.metric);
	shape.by_heap = !options->comparison && !views__add_up(&graph.views);
	call_tree__build(&graph.tree, profile, &shape);
	call_tree__sort(&graph.tree);
	call_tree__accumulate(&graph.tree);
	graph.total = graph.tree.values.items[CALL_TREE_ROOT];
	flame_layout(&graph.tree, &graph.boxes);
	graph.is_partial = graph.metric == METRIC_PAUSE_TIME && has_some_sites(profile);
	graph.total_noise = noise__of_totals();
	if (graph.tree.weigher.shared[OLD])
		sentences__add(
			&graph.caveats,
			"The totals are too rough for rates, so stacks are compared by their shares.");
	caveats__of_stacks(profile, graph.metric, options->comparison, &graph.caveats);
	put_graph(&graph);
	sentences__clear(&graph.caveats);
	views__clear(&graph.views);
	vec_free(&graph.boxes);
	call_tree__clear(&graph.tree);
	return 0;
}
