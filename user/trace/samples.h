/*
 * The way of a process's samples: from the ring into its queue, and from there, with their stacks,
 * to the heap or collector that they are for. What must come after a sample takes the same way.
 */
#pragma once

#include "trace/heap.h"
#include "trace/tracee.h"

/* Any event of the sample ring, of `size` bytes. */
void samples__submit(struct probes *probes, const struct event_header *event, size_t size);
/* Has the heap's window ended, once the samples that were submitted before have their stacks. */
void samples__end_window(struct heap *heap);
/* Passes on some of the events that are ready. Returns whether there are more. */
bool samples__deliver(struct tracee *tracee, uint64_t now);
/* When the first event that has yet to be passed on was submitted; UINT64_MAX if there is none. */
uint64_t samples__oldest_ns(const struct tracee *tracee);
