/*
 * Unwinds and names samples on another thread. Each process has a bounded queue, out of which its
 * events come back in the order in which they went in. All these calls are for one thread, the
 * control loop, and none of them waits for a name.
 */
#pragma once

#include "stack/target_view.h"

/* For the events in all queues. One process gets half of what the others leave. */
#define SYMBOLIZER_MEMORY (128 << 20)

struct symbolizer;
struct stack_queue;

struct symbolizer *symbolizer__new(struct error *error);
/* After its queues. A thread that is stuck is left behind. */
void symbolizer__free(struct symbolizer *symbolizer);
/* Hands over all that was queued since the last call. Call it often: it also notices stalls. */
void symbolizer__flush(struct symbolizer *symbolizer);
/* Becomes readable when there are stacks to take, until symbolizer__acknowledge(). */
int symbolizer__fd(const struct symbolizer *symbolizer);
/* Moves the diagnostics of naming into the profile. */
void symbolizer__acknowledge(struct symbolizer *symbolizer, struct profile *profile);
uint64_t symbolizer__cpu_ns(struct symbolizer *symbolizer);

/* An event on its way out. */
struct queued_event {
	const struct event_header *header;
	struct named_stack *stack; /* of a sample; NULL if it was lost */
	uint64_t naming_ns;
	bool is_lost;
};

/*
 * It keeps copies of the process and of its address space, which must last as long as samples are
 * added. `born_ns` is when the program started, or 0 if that was not seen.
 */
struct stack_queue *stack_queue__new(struct symbolizer *symbolizer, const struct process *process,
				     const struct address_space *space, uint64_t born_ns);
void stack_queue__free(struct stack_queue *queue);
/* The process's memory is another program's from now on. */
void stack_queue__note_exec(struct stack_queue *queue);

/* These copy the event, or return false if there is no room. The last room is for the second. */
bool stack_queue__add_sample(struct stack_queue *queue, const struct sample_event *sample,
			     const struct sample_origin *origin);
bool stack_queue__add_event(struct stack_queue *queue, const struct event_header *event,
			    size_t size);

/* The first event, or NULL if there is none or it awaits its stack. */
const struct queued_event *stack_queue__peek(struct stack_queue *queue);
void stack_queue__pop(struct stack_queue *queue);
/* When the first event was added; UINT64_MAX if there is none. */
uint64_t stack_queue__oldest_ns(const struct stack_queue *queue);
/* Every sample that awaits its stack is lost, so that all events can be taken. */
void stack_queue__give_up(struct stack_queue *queue);
/* By how much the process's samplers should stretch their intervals, so as not to fill it. */
uint64_t stack_queue__backoff(const struct stack_queue *queue);
