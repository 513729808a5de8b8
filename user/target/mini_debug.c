#include "target/mini_debug.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/minmax.h"

/* `xz -9` needs 65 MiB, of which only as much is touched as it writes. */
#define MAX_DECODER_MEMORY (80 << 20)
#define MAX_PACKED_SIZE (MAX_MINI_DEBUG_SIZE / 4)
#define STEP (32 << 10)

struct inflater {
	lzma_stream stream;
	uint8_t in[STEP], out[STEP];
};

static int inflate_into(int fd, struct inflater *inflater, const struct elf_image *image,
			const Elf64_Shdr *section)
{
	uint8_t *in = inflater->in, *out = inflater->out;
	lzma_stream *stream = &inflater->stream;
	lzma_ret status = LZMA_OK;

	while (status == LZMA_OK) {
		size_t size;

		if (!stream->avail_in) {
			stream->next_in = in;
			stream->avail_in = MIN(STEP, section->sh_size - stream->total_in);
			if (!elf_image__read(image, section->sh_offset + stream->total_in, in,
					     stream->avail_in))
				return -EINVAL;
		}
		stream->next_out = out;
		stream->avail_out = STEP;
		status = lzma_code(stream, LZMA_RUN);
		size = STEP - stream->avail_out;
		if (stream->total_out > MAX_MINI_DEBUG_SIZE || status == LZMA_MEMLIMIT_ERROR ||
		    write(fd, out, size) != (ssize_t)size)
			return -E2BIG;
	}
	return status == LZMA_STREAM_END ? 0 : -EINVAL;
}

int mini_debug_open(const struct elf_image *image, struct elf_image **mini, uint64_t *inflated)
{
	const Elf64_Shdr *section = elf_image__section(image, ".gnu_debugdata");
	struct inflater inflater = { .stream = LZMA_STREAM_INIT };
	int fd, err = -E2BIG;

	if (!elf_image__holds(image, section))
		return -ENOENT;
	if (section->sh_size > MAX_PACKED_SIZE)
		return -E2BIG;
	fd = memfd_create("mini-debug", MFD_CLOEXEC);
	if (fd < 0)
		return -E2BIG;
	if (lzma_stream_decoder(&inflater.stream, MAX_DECODER_MEMORY, 0) == LZMA_OK)
		err = inflate_into(fd, &inflater, image, section);
	*inflated = inflater.stream.total_out;
	lzma_end(&inflater.stream);
	if (err) {
		close(fd);
		return err;
	}
	*mini = elf_image__open(fd);
	return *mini ? 0 : -EINVAL;
}
