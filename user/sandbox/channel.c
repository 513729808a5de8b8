#include "sandbox/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/alloc.h"

struct header {
	int64_t word;
	uint64_t size;
};

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(MAX_PACKET_FDS * sizeof(int))];
};

/* Moves past what was transferred. Returns 1 while there is more to come, and else 0 or an error.
 */
static int advance(struct msghdr *rest, ssize_t done, struct waiter *waiter)
{
	if (!done || (done < 0 && errno != EINTR && (errno != EAGAIN || !waiter)))
		return -EPIPE;
	for (size_t left = (size_t)MAX(done, 0); rest->msg_iovlen; rest->msg_iovlen--) {
		size_t part = MIN(left, rest->msg_iov->iov_len);

		rest->msg_iov->iov_base = (char *)rest->msg_iov->iov_base + part;
		rest->msg_iov->iov_len -= part;
		left -= part;
		if (rest->msg_iov->iov_len)
			return (waiter ? waiter->check(waiter) : 0) ?: 1;
		rest->msg_iov++;
	}
	return 0;
}

int channel__send(int fd, const struct packet *packet, struct waiter *waiter)
{
	struct header header = { packet->word, packet->message.size };
	struct iovec parts[] = { { &header, sizeof(header) },
				 { packet->message.bytes, header.size } };
	size_t fds_size = packet->fd_count * sizeof(int);
	union control control = { 0 };
	struct msghdr rest = { .msg_iov = parts,
			       .msg_iovlen = header.size ? 2 : 1,
			       .msg_control = &control,
			       .msg_controllen = fds_size ? CMSG_SPACE(fds_size) : 0 };
	int status;

	control.header.cmsg_len = CMSG_LEN(fds_size);
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(&control.header), packet->fds, fds_size);
	do {
		ssize_t done = sendmsg(fd, &rest, MSG_NOSIGNAL);

		rest.msg_controllen = done > 0 ? 0 : rest.msg_controllen;
		status = advance(&rest, done, waiter);
	} while (status > 0);
	return status;
}

/* The kernel drops the descriptors that there is no room for, without the wait of a close(). */
static int receive(int fd, struct iovec part, struct packet *packet, size_t most_fds,
		   struct waiter *waiter)
{
	struct msghdr rest = { .msg_iov = &part, .msg_iovlen = 1 };
	union control control;
	int status;

	do {
		ssize_t done;

		rest.msg_control = most_fds ? &control : NULL;
		rest.msg_controllen = most_fds ? CMSG_LEN(most_fds * sizeof(int)) : 0;
		done = recvmsg(fd, &rest, MSG_CMSG_CLOEXEC);
		if (done > 0 && most_fds) {
			if (rest.msg_controllen >= CMSG_LEN(0))
				packet->fd_count =
					(control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
			memcpy(packet->fds, CMSG_DATA(&control.header),
			       packet->fd_count * sizeof(int));
			if (rest.msg_flags & MSG_CTRUNC)
				return -EMFILE;
			most_fds = 0;
		}
		status = advance(&rest, done, waiter);
	} while (status > 0);
	return status;
}

int channel__receive(int fd, struct packet *packet, size_t limit, size_t most_fds,
		     struct waiter *waiter)
{
	struct header header = { 0 };
	int err;

	*packet = (struct packet){ 0 };
	err = receive(fd, (struct iovec){ &header, sizeof(header) }, packet, most_fds, waiter);
	if (!err && header.size > limit)
		err = -E2BIG;
	if (!err && header.size) {
		packet->message = (struct message){ .bytes = xmalloc(header.size),
						    .size = header.size,
						    .capacity = header.size };
		err = receive(fd, (struct iovec){ packet->message.bytes, header.size }, packet, 0,
			      waiter);
	}
	packet->word = header.word;
	if (err)
		packet__clear(packet);
	return err;
}

void packet__clear(struct packet *packet)
{
	while (packet->fd_count)
		close(packet->fds[--packet->fd_count]);
	message__clear(&packet->message);
}
