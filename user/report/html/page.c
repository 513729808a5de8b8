/*
 * The interactive report: one page that carries the recording, its digest, and the scripts of this
 * folder, which filter and draw them.
 *
 * All data is in base64, so no name that a target chose ever meets the HTML parser. The exception
 * is the summary, which is escaped, and stands in for the rest where scripts may not run.
 */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/recording.h"
#include "report/html/page_digest.h"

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

static int write_recording(const struct profile *profile,
			   const struct report_options *options __attribute__((unused)), int fd)
{
	return recording__write(profile, fd, true);
}

static int embed(const char *id,
		 int (*write_gzipped)(const struct profile *, const struct report_options *,
				      int fd),
		 const struct profile *profile, const struct report_options *options, FILE *out)
{
	int fd = memfd_create(id, MFD_CLOEXEC);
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
	err = write_gzipped(profile, options, fd);
	if (!err && fseek(packed, 0, SEEK_SET))
		err = -errno;
	fprintf(out, "<script id=\"%s\" type=\"application/gzip\">", id);
	while (!err && (size = fread(chunk, 1, sizeof(chunk), packed)))
		put_base64(chunk, size, out);
	fputs("</script>\n", out);
	if (!err && ferror(packed))
		err = -EIO;
	fclose(packed);
	return err;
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
	err = put_summary(profile, options, out) ?: embed("digest", page_digest__write, profile, options, out) ?: embed("recording", write_recording, profile, options, out);
	fprintf(out, "<script type=\"module\">%.*s</script>\n</body>\n</html>\n",
		(int)sizeof(script), (const char *)script);
	return err;
}
