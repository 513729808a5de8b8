/* Packets on a stream socket: a word, a message, and perhaps descriptors. */
#pragma once

#include "sandbox/message.h"

#define MAX_PACKET_FDS 3

struct packet {
	int64_t word;
	struct message message;
	int fds[MAX_PACKET_FDS];
	size_t fd_count;
};

/* Asked after each partial transfer or timeout of the socket. An error ends the wait. */
struct waiter {
	int (*check)(struct waiter *waiter);
};

/* Both return 0, -EPIPE or the waiter's error. With no waiter, a timeout is -EPIPE too. */
int channel__send(int fd, const struct packet *packet, struct waiter *waiter);
/*
 * Takes at most `most_fds` descriptors, or none and -EMFILE. A message over `limit` is -E2BIG. On
 * failure, the packet holds nothing to release.
 */
int channel__receive(int fd, struct packet *packet, size_t limit, size_t most_fds,
		     struct waiter *waiter);
/* Closes the descriptors too. */
void packet__clear(struct packet *packet);
