#include "target/mini_debug.h"

#include <errno.h>
#include <lzma.h>

#include "util/vec.h"

/* `xz -9` needs 65 MiB, of which only as much is touched as it writes. */
#define MAX_DECODER_MEMORY (80 << 20)
#define MAX_PACKED_SIZE (MAX_MINI_DEBUG_SIZE / 4)
#define STEP (1 << 20)

/* The caller frees `bytes` in any case. */
static int inflate_all(lzma_stream *stream, uint8_t **bytes)
{
	lzma_ret status = lzma_stream_decoder(stream, MAX_DECODER_MEMORY, 0);

	while (status == LZMA_OK && stream->total_out <= MAX_MINI_DEBUG_SIZE) {
		stream->avail_out = MAX(STEP, stream->total_out / 8);
		*bytes = xrealloc(*bytes, stream->total_out + stream->avail_out);
		stream->next_out = *bytes + stream->total_out;
		status = lzma_code(stream, LZMA_FINISH);
	}
	if (stream->total_out > MAX_MINI_DEBUG_SIZE || status == LZMA_MEMLIMIT_ERROR)
		return -E2BIG;
	return status == LZMA_STREAM_END ? 0 : -EINVAL;
}

int mini_debug_open(const struct elf_image *image, struct elf_image **mini)
{
	const Elf64_Shdr *section = elf_image__section(image, ".gnu_debugdata");
	uint8_t *packed = elf_image__load(image, section, MAX_PACKED_SIZE), *bytes = NULL;
	lzma_stream stream = LZMA_STREAM_INIT;
	int err;

	if (!packed)
		return elf_image__holds(image, section) ? -E2BIG : -ENOENT;
	stream.next_in = packed;
	stream.avail_in = section->sh_size;
	err = inflate_all(&stream, &bytes);
	if (err)
		free(bytes);
	else
		*mini = elf_image__of_bytes(bytes, stream.total_out);
	lzma_end(&stream);
	free(packed);
	return err ?: *mini ? 0 : -EINVAL;
}
