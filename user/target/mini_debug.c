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

static int inflate_into(int fd, lzma_stream *stream, const struct elf_image *image,
			const Elf64_Shdr *section)
{
	uint8_t in[STEP], out[STEP];
	lzma_ret status = LZMA_OK;

	while (status == LZMA_OK) {
		size_t size;

		if (!stream->avail_in) {
			stream->next_in = in;
			stream->avail_in = MIN(sizeof(in), section->sh_size - stream->total_in);
			if (!elf_image__read(image, section->sh_offset + stream->total_in, in,
					     stream->avail_in))
				return -EINVAL;
		}
		stream->next_out = out;
		stream->avail_out = sizeof(out);
		status = lzma_code(stream, LZMA_RUN);
		size = sizeof(out) - stream->avail_out;
		if (stream->total_out > MAX_MINI_DEBUG_SIZE || status == LZMA_MEMLIMIT_ERROR ||
		    write(fd, out, size) != (ssize_t)size)
			return -E2BIG;
	}
	return status == LZMA_STREAM_END ? 0 : -EINVAL;
}

int mini_debug_open(const struct elf_image *image, struct elf_image **mini, uint64_t *inflated)
{
	const Elf64_Shdr *section = elf_image__section(image, ".gnu_debugdata");
	lzma_stream stream = LZMA_STREAM_INIT;
	int fd, err = -E2BIG;

	if (!elf_image__holds(image, section))
		return -ENOENT;
	if (section->sh_size > MAX_PACKED_SIZE)
		return -E2BIG;
	fd = memfd_create("mini-debug", MFD_CLOEXEC);
	if (fd < 0)
		return -E2BIG;
	if (lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0) == LZMA_OK)
		err = inflate_into(fd, &stream, image, section);
	*inflated = stream.total_out;
	lzma_end(&stream);
	if (err) {
		close(fd);
		return err;
	}
	*mini = elf_image__open(fd);
	return *mini ? 0 : -EINVAL;
}
