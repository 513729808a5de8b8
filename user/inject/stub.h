/* What a borrowed thread is sent to, and what it finds on its stack. image.S shares this. */
#pragma once

/* Enough for all that the mask names: x87, SSE, AVX, AVX-512 and APX. */
#define VECTOR_STATE_SIZE 4096
#define VECTOR_STATE_MASK 0x800e7
#define RED_ZONE 128

#define STUB_ALL_SIGNALS (VECTOR_STATE_SIZE + 0)
#define STUB_BASE (VECTOR_STATE_SIZE + 8)
#define STUB_ENTRY (VECTOR_STATE_SIZE + 16)
#define STUB_IMAGE (VECTOR_STATE_SIZE + 24)
#define STUB_IMAGE_SIZE (VECTOR_STATE_SIZE + 32)
#define STUB_CODE_SIZE (VECTOR_STATE_SIZE + 40)
#define STUB_DATA_SIZE (VECTOR_STATE_SIZE + 48)
#define STUB_WHOLE_SIZE (VECTOR_STATE_SIZE + 56)
#define STUB_LINGER (VECTOR_STATE_SIZE + 64)
#define STUB_NAME (VECTOR_STATE_SIZE + 80)
#define STUB_FAILURE (VECTOR_STATE_SIZE + 96)
#define STUB_REQUEST (VECTOR_STATE_SIZE + 104)
#define STUB_SIGNAL_MASK (STUB_REQUEST + 16)
#define STUB_RESUME (STUB_REQUEST + 24)

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <time.h>

#include "gctrace/injection.h"

struct stub_frame {
	_Alignas(64) uint8_t vector_state[VECTOR_STATE_SIZE];
	uint64_t all_signals;
	uint64_t base;	/* of the library; 0 to load it */
	uint64_t entry; /* from the base */

	/* For loading it. */
	uint64_t image;
	uint64_t image_size;
	uint64_t code_size;
	uint64_t data_size;
	uint64_t whole_size;
	struct timespec linger; /* after a failure, so that gctrace can read it */
	char name[16];
	int64_t failure;

	struct injection_request request;
};

_Static_assert(offsetof(struct stub_frame, whole_size) == STUB_WHOLE_SIZE &&
		       offsetof(struct stub_frame, failure) == STUB_FAILURE &&
		       offsetof(struct stub_frame, request.signal_mask) == STUB_SIGNAL_MASK &&
		       offsetof(struct stub_frame, request.resume) == STUB_RESUME,
	       "image.S has these offsets");

extern const uint8_t stub_code[], stub_code_end[];
/* The library's ELF file. */
extern const uint8_t library_image[], library_image_end[];

#endif
