#include "profile/json_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "util/alloc.h"

#define BYTES_MAX ((size_t)512 << 20)
/* Jansson takes about 40 bytes for a number, which makes this 1.2 GB. */
#define VALUES_MAX ((size_t)30 * 1000 * 1000)
#define RUN_MAX ((size_t)16 << 20)

struct source {
	gzFile file;
	unsigned char head[4];
	size_t head_size;
	size_t head_used;
	size_t bytes;
	size_t values;
	size_t run; /* bytes since the last value, which jansson may be holding twice over */
	bool in_string;
	bool is_escaped;
	bool too_large;
	int read_errno;
};

/* Punctuation inside a string is only text, and the names of types are full of it. */
static unsigned int weigh_byte(struct source *source, unsigned char byte)
{
	static const unsigned char weights[256] = {
		[','] = 1, ['"'] = 1, [':'] = 2, ['['] = 4, ['{'] = 6
	};
	bool is_quote = byte == '"' && !source->is_escaped;

	source->is_escaped = source->in_string && byte == '\\' && !source->is_escaped;
	source->in_string ^= is_quote;
	return source->in_string && !is_quote ? 0 : weights[byte];
}

/*
 * A few bytes of gzip can stand for gigabytes of tree, so its size is reckoned before it is
 * built.
 */
static void weigh(struct source *source, const unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		unsigned int weight = weigh_byte(source, bytes[i]);

		source->values += weight;
		source->run = weight ? 0 : source->run + 1;
	}
	source->bytes += size;
	source->too_large =
		source->bytes > BYTES_MAX || source->values > VALUES_MAX || source->run > RUN_MAX;
}

static size_t pull(struct source *source, void *buffer, size_t size)
{
	int count = gzread(source->file, buffer, (unsigned int)size);

	if (count < 0)
		source->read_errno = errno;
	return (size_t)MAX(count, 0);
}

static size_t feed(void *buffer, size_t size, void *context)
{
	struct source *source = context;

	if (source->head_used < source->head_size) {
		size = MIN(size, source->head_size - source->head_used);
		memcpy(buffer, source->head + source->head_used, size);
		source->head_used += size;
	} else {
		size = source->too_large ? 0 : pull(source, buffer, size);
	}
	weigh(source, buffer, size);
	return size;
}

static bool is_utf16(const struct source *source)
{
	return !memcmp(source->head, "\xff\xfe", 2) || !memcmp(source->head, "\xfe\xff", 2) ||
	       (source->head_size == 4 &&
		(!memcmp(source->head, "{\0", 2) || !memcmp(source->head, "\0{", 2)));
}

/* What went wrong below the JSON, which comes first: a parser only sees its effects. */
static int check_source(struct source *source, const char *name, struct error *error)
{
	int status;

	gzerror(source->file, &status);
	if (status == Z_ERRNO) {
		error__set(error, -EIO, "cannot read %s: %s", name, strerror(source->read_errno));
		return error__cure(error, -EIO, NOT_A_RECORDING_CURE);
	}
	if (status != Z_OK) {
		error__set(error, -EINVAL, "%s is damaged: its gzip data is %s", name,
			   status == Z_BUF_ERROR ? "cut short" : "corrupt");
		return error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	}
	if (source->too_large) {
		error__set(error, -EFBIG, "%s is too large: it holds more than a recording can",
			   name);
		return error__cure(error, -EFBIG, NOT_A_RECORDING_CURE);
	}
	if (is_utf16(source)) {
		error__set(error, -EINVAL, "%s is in UTF-16, and a recording is in UTF-8", name);
		return error__cure(error, -EINVAL, "convert it with `iconv -f UTF-16 -t UTF-8`");
	}
	if (!source->bytes) {
		error__set(error, -EINVAL, "%s is empty", name);
		return error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	}
	return 0;
}

static void explain_syntax(const struct source *source, const json_error_t *syntax,
			   const char *name, struct error *error)
{
	if (memchr(source->head, '{', source->head_size)) {
		error__set(error, -EINVAL, "%s is damaged: line %d, column %d: %s", name,
			   syntax->line, syntax->column,
			   json_error_code(syntax) == json_error_premature_end_of_input
				   ? "it is cut short"
				   : syntax->text);
		error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	} else {
		error__set(error, -EINVAL, "%s is not a gctrace recording: it is not JSON", name);
		error__cure(error, -EINVAL, NOT_A_RECORDING_CURE);
	}
}

json_t *json_file__load(int fd, const char *name, struct error *error)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct source source = { .file = copy < 0 ? NULL : gzdopen(copy, "r") };
	json_error_t syntax;
	json_t *root;

	if (!source.file) {
		error__set(error, -errno, "cannot read %s: %s", name, strerror(errno));
		if (copy >= 0)
			close(copy);
		return NULL;
	}
	source.head_size = pull(&source, source.head, sizeof(source.head));
	if (!memcmp(source.head, "\xef\xbb\xbf", 3))
		source.head_used = 3;
	root = json_load_callback(feed, &source,
				  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES,
				  &syntax);
	if (check_source(&source, name, error)) {
		json_decref(root);
		root = NULL;
	} else if (!root) {
		explain_syntax(&source, &syntax, name, error);
	}
	gzclose(source.file);
	return root;
}
