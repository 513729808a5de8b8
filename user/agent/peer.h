/* Who is at the other end of a TCP connection within this host. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct peer {
	uid_t user;	/* who made its socket, as our own user namespace numbers them */
	uint32_t inode; /* of that socket */
};

/* Returns 0; -ENOENT if the other end is elsewhere or closed; or why the kernel cannot be asked. */
int peer__identify(struct peer *peer, int socket_fd);
/* `group` is a name or a number. False if there is none by that name. */
bool find_group(const char *group, gid_t *id);
/* By the user database, or because its process was given the group, as a unit or container can. */
bool peer__is_in_group(const struct peer *peer, gid_t group);
