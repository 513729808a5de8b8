/*
 * What a reader is written with. It is a file of runtime/ that defines
 *
 *	__noinline int NAME_read(struct reading *reading, struct NAME_state *state);
 *
 * and ends by defining READER as NAME and including handler.h. The function is global, so that it
 * is verified once: it must check both pointers, and return 0. `state` is the channel's own copy of
 * what the runtime's open() hook filled in, and the reader may write to it.
 *
 * Older kernels allow a chain of 8 calls, and 512 bytes of stack for them all.
 */
#pragma once

#include "arch.h"

#define OWN_STRUCT(type, room)                                                                     \
	({                                                                                         \
		_Static_assert(sizeof(type) <= sizeof(room), #type " is too large");               \
		(type *)&(room);                                                                   \
	})

/* Its struct NAME_kept for this thread, and its struct NAME_details of this hit. */
#define KEPT(name, reading) OWN_STRUCT(struct name##_kept, (reading)->kept)
#define DETAILS(name, reading) OWN_STRUCT(struct name##_details, (reading)->found.details)

/* From the target's memory. False if it cannot be read. */
#define load_user(object, address)                                                                 \
	(!bpf_probe_read_user(object, sizeof(*(object)), (const void *)(address)))
