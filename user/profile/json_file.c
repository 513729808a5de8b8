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

struct input {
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
static unsigned int weigh_byte(struct input *input, unsigned char byte)
{
	static const unsigned char weights[256] = {
		[','] = 1, ['"'] = 1, [':'] = 2, ['['] = 4, ['{'] = 6
	};
	bool is_quote = byte == '"' && !input->is_escaped;

	input->is_escaped = input->in_string && byte == '\\' && !input->is_escaped;
	input->in_string ^= is_quote;
	return input->in_string && !is_quote ? 0 : weights[byte];
}

/*
 * A few bytes of gzip can stand for gigabytes of tree, so its size is reckoned before it is
 * built.
 */
static void weigh(struct input *input, const unsigned char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		unsigned int weight = weigh_byte(input, bytes[i]);

		input->values += weight;
		input->run = weight ? 0 : input->run + 1;
	}
	input->bytes += size;
	input->too_large =
		input->bytes > BYTES_MAX || input->values > VALUES_MAX || input->run > RUN_MAX;
}

static size_t pull(struct input *input, void *buffer, size_t size)
{
	int count = gzread(input->file, buffer, (unsigned int)size);

	if (count < 0)
		input->read_errno = errno;
	return (size_t)MAX(count, 0);
}

static size_t feed(void *buffer, size_t size, void *context)
{
	struct input *input = context;

	if (input->head_used < input->head_size) {
		size = MIN(size, input->head_size - input->head_used);
		memcpy(buffer, input->head + input->head_used, size);
		input->head_used += size;
	} else {
		size = input->too_large ? 0 : pull(input, buffer, size);
	}
	weigh(input, buffer, size);
	return size;
}

static bool is_utf16(const struct input *input)
{
	return !memcmp(input->head, "\xff\xfe", 2) || !memcmp(input->head, "\xfe\xff", 2) ||
	       (input->head_size == 4 &&
		(!memcmp(input->head, "{\0", 2) || !memcmp(input->head, "\0{", 2)));
}

/* What went wrong below the JSON, which comes first: a parser only sees its effects. */
static int check_source(struct input *input, const char *name, struct error *error)
{
	int status;

	gzerror(input->file, &status);
	if (status == Z_ERRNO) {
		error__set(error, -EIO, "cannot read %s: %s", name, strerror(input->read_errno));
		return error__cure(error, -EIO, NOT_A_RECORDING_CURE);
	}
	if (status != Z_OK) {
		error__set(error, -EINVAL, "%s is damaged: its gzip data is %s", name,
			   status == Z_BUF_ERROR ? "cut short" : "corrupt");
		return error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	}
	if (input->too_large) {
		error__set(error, -EFBIG, "%s is too large: it holds more than a recording can",
			   name);
		return error__cure(error, -EFBIG, NOT_A_RECORDING_CURE);
	}
	if (is_utf16(input)) {
		error__set(error, -EINVAL, "%s is in UTF-16, and a recording is in UTF-8", name);
		return error__cure(error, -EINVAL, "convert it with `iconv -f UTF-16 -t UTF-8`");
	}
	if (!input->bytes) {
		error__set(error, -EINVAL, "%s is empty", name);
		return error__cure(error, -EINVAL, DAMAGED_RECORDING_CURE);
	}
	return 0;
}

static void explain_syntax(const struct input *input, const json_error_t *syntax, const char *name,
			   struct error *error)
{
	if (memchr(input->head, '{', input->head_size)) {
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
	struct input input = { .file = copy < 0 ? NULL : gzdopen(copy, "r") };
	json_error_t syntax;
	json_t *root;

	if (!input.file) {
		error__set(error, -errno, "cannot read %s: %s", name, strerror(errno));
		if (copy >= 0)
			close(copy);
		return NULL;
	}
	input.head_size = pull(&input, input.head, sizeof(input.head));
	if (!memcmp(input.head, "\xef\xbb\xbf", 3))
		input.head_used = 3;
	root = json_load_callback(feed, &input,
				  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES,
				  &syntax);
	if (check_source(&input, name, error)) {
		json_decref(root);
		root = NULL;
	} else if (!root) {
		explain_syntax(&input, &syntax, name, error);
	}
	gzclose(input.file);
	return root;
}
