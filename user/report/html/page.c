/*
 * The interactive report: one page that carries the recording itself, and the scripts of this
 * folder to read it. A new field of the recording thus needs nothing here.
 *
 * All data is in base64, so no name that a target chose ever meets the HTML parser. The exception
 * is the summary, which is escaped, and stands in for the rest where scripts may not run.
 */
#include <errno.h>
#include <jansson.h>
#include <sys/mman.h>
#include <unistd.h>

#include "digest/caveats.h"
#include "profile/live_verdict.h"
#include "profile/recording.h"
#include "report/report.h"

/* Whole groups of three bytes, so that only the last chunk is padded. */
#define CHUNK_GROUPS 4096

static const unsigned char style[] = {
#include "html/page.css.inc"
};

static const unsigned char script[] = {
#include "html/bundle.js.inc"
};

/* Only this style and this script may run, and they may fetch nothing. */
static const char policy[] = "default-src 'none'; base-uri 'none'; form-action 'none'; style-src "
#include "html/page.css.hash"
			     "; script-src "
#include "html/bundle.js.hash"
	;

static void put_base64(const unsigned char *bytes, size_t size, FILE *out)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, (size_t)3);
		uint32_t group = 0;

		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			putc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
	}
}

static int put_recording(const struct profile *profile, FILE *out)
{
	int fd = memfd_create("recording", MFD_CLOEXEC);
	FILE *packed = fd < 0 ? NULL : fdopen(fd, "r");
	unsigned char chunk[3 * CHUNK_GROUPS];
	size_t size;
	int err;

	if (!packed) {
		err = -errno;
		if (fd >= 0)
			close(fd);
		return err;
	}
	err = recording__write(profile, fd, true);
	if (!err && fseek(packed, 0, SEEK_SET))
		err = -errno;
	fputs("<script id=\"recording\" type=\"application/gzip\">", out);
	while (!err && (size = fread(chunk, 1, sizeof(chunk), packed)))
		put_base64(chunk, size, out);
	fputs("</script>\n", out);
	if (!err && ferror(packed))
		err = -EIO;
	fclose(packed);
	return err;
}

static json_t *take_sentences(sentences *list)
{
	json_t *array = json_array();

	vec_for_each(sentence, list)
		json_array_append_new(array, json_string(sentence->text));
	vec_free(list);
	return array;
}

static json_t *loss_sentences(const struct profile *profile)
{
	sentences losses = { 0 };

	caveats__losses(profile, &losses);
	return take_sentences(&losses);
}

/* A list for each process. */
static json_t *census_sentences(const struct profile *profile)
{
	json_t *lists = json_array();

	vec_for_each(process, &profile->processes) {
		sentences caveats = { 0 };

		if ((*process)->census)
			caveats__census(profile, (*process)->census, &caveats);
		json_array_append_new(lists, take_sentences(&caveats));
	}
	return lists;
}

/* A list for each process. */
static json_t *live_verdicts(const struct profile *profile)
{
	json_t *lists = json_array();

	vec_for_each(process, &profile->processes) {
		json_t *list = json_array();

		vec_for_each(heap, &(*process)->heaps) {
			char *text = heap_profile__live_verdict(*heap, *process, profile);

			if (text && (*heap)->samples)
				json_array_append_new(
					list, json_pack("{sssb}", "text", text, "clear",
							(*heap)->live->verdict == LIVE_CLEAR));
			free(text);
		}
		json_array_append_new(lists, list);
	}
	return lists;
}

/* What the other formats say too, so that it is worded once. */
static int put_words(const struct profile *profile, const struct report_options *options, FILE *out)
{
	const struct metric_info *metric = metric__info(options->metric);
	struct sentence overhead = caveats__overhead(profile);
	json_t *words = json_object();
	char *text;

	json_object_set_new(words, "version", json_string(GCTRACE_VERSION));
	if (options->metric != METRIC_DEFAULT) {
		json_object_set_new(words, "metric", json_string(metric->name));
		json_object_set_new(words, "whyNoMetric", json_string(metric->why_empty(profile)));
	}
	json_object_set_new(words, "losses", loss_sentences(profile));
	json_object_set_new(words, "censusCaveats", census_sentences(profile));
	json_object_set_new(words, "liveVerdicts", live_verdicts(profile));
	json_object_set_new(words, "overhead", json_string(overhead.text));
	json_object_set_new(words, "exactFigures", json_string(caveats__advice(profile)));
	json_object_set_new(words, "nothingLost", json_boolean(caveats__nothing_lost(profile)));
	json_object_set_new(words, "rangesLegend", json_string(RANGES_LEGEND));
	json_object_set_new(words, "whyNoPauses", json_string(caveats__why_no_pauses(profile)));
	json_object_set_new(words, "whyNoAllocations",
			    json_string(caveats__why_no_allocations(profile)));
	text = json_dumps(words, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(words);
	if (!text)
		return -ENOMEM;
	fputs("<script id=\"words\" type=\"text/plain\">", out);
	put_base64((const unsigned char *)text, strlen(text), out);
	fputs("</script>\n", out);
	free(text);
	return 0;
}

static int put_summary(const struct profile *profile, const struct report_options *options,
		       FILE *out)
{
	struct report_options plain = *options;
	char *text = NULL;
	size_t size = 0;
	FILE *memory = open_memstream(&text, &size);
	int err;

	if (!memory)
		return -errno;
	plain.color = false;
	err = summary__write(profile, &plain, memory);
	if (fclose(memory) && !err)
		err = -ENOMEM;
	fputs("<div id=\"fallback\"><p>The full report needs JavaScript. This is its summary.</p><pre>",
	      out);
	for (size_t i = 0; !err && i < size; i++) {
		if (text[i] == '<' || text[i] == '&')
			fprintf(out, "&#%d;", text[i]);
		else
			fputc(text[i], out);
	}
	fputs("</pre></div>\n", out);
	free(text);
	return err;
}

int html__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	int err;

	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<title>gctrace</title>\n<style>%.*s</style>\n</head>\n<body>\n",
		policy, (int)sizeof(style), (const char *)style);
	err = put_summary(profile, options, out) ?: put_words(profile, options, out) ?: put_recording(profile, out);
	fprintf(out, "<script type=\"module\">%.*s</script>\n</body>\n</html>\n",
		(int)sizeof(script), (const char *)script);
	return err;
}
