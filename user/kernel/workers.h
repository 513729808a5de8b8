/*
 * Threads for work that blocks in the kernel. Closing a probe waits for an RCU grace period, tens
 * of milliseconds in which the event loop must go on.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct workers;

struct workers *workers__new(void);
/* Finishes all jobs first. */
void workers__free(struct workers *workers);

void workers__run(struct workers *workers, void (*job)(void *argument), void *argument);
/* Jobs that wait or run. */
size_t workers__backlog(struct workers *workers);
/* With a backlog of this, what would add to it waits: all must be done before gctrace can end. */
#define SWAMPING_BACKLOG 64
void workers__wait(struct workers *workers);
/* Up to the end of each one's last job. */
uint64_t workers__cpu_ns(struct workers *workers);
