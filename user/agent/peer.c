/*
 * TCP has no SO_PEERCRED, so the client's socket is looked up by its addresses with sock_diag. That
 * has two traps: with no such connection it answers with whatever listens on the client's port, and
 * a socket that its owner has closed may read as root's.
 */
#include "agent/peer.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <pwd.h>
#include <unistd.h>

#include "target/proc.h"

/* In every network namespace. It matches a socket that is bound to no device, too. */
#define LOOPBACK_INDEX 1
/* For one entry of the user database; a group's holds the names of all its members. */
#define ENTRY_SIZE (1 << 20)
#define MAX_GROUPS 65536

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static void copy_address(const union address *address, __be32 ip[4], __be16 *port)
{
	if (address->any.sa_family == AF_INET6) {
		memcpy(ip, &address->v6.sin6_addr, sizeof(address->v6.sin6_addr));
		*port = address->v6.sin6_port;
	} else {
		ip[0] = address->v4.sin_addr.s_addr;
		*port = address->v4.sin_port;
	}
}

static int ask_kernel(const struct inet_diag_req_v2 *wanted, struct inet_diag_msg *found)
{
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = { { sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST },
		      *wanted };
	struct {
		struct nlmsghdr header;
		union {
			struct inet_diag_msg socket;
			struct nlmsgerr failure;
		};
	} reply = { 0 };
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), err = 0;

	if (fd < 0)
		return -errno;
	/* Once it is connected, no process can answer in the kernel's place. */
	if (connect(fd, (const struct sockaddr *)&kernel, sizeof(kernel)) ||
	    send(fd, &request, sizeof(request), 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		err = -errno;
	else if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
		err = reply.failure.error ?: -EPROTO;
	close(fd);
	*found = reply.socket;
	return err;
}

int peer__identify(struct peer *peer, int socket_fd)
{
	struct inet_diag_req_v2 wanted = {
		.sdiag_protocol = IPPROTO_TCP,
		.id = { .idiag_if = LOOPBACK_INDEX,
			.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	union address ours = { .v6 = { 0 } }, theirs = { .v6 = { 0 } };
	struct inet_diag_msg found = { 0 };
	int err;

	if (getsockname(socket_fd, &ours.any, &(socklen_t){ sizeof(ours) }) ||
	    getpeername(socket_fd, &theirs.any, &(socklen_t){ sizeof(theirs) }))
		return -ENOENT;
	wanted.sdiag_family = (__u8)theirs.any.sa_family;
	copy_address(&theirs, wanted.id.idiag_src, &wanted.id.idiag_sport);
	copy_address(&ours, wanted.id.idiag_dst, &wanted.id.idiag_dport);
	err = ask_kernel(&wanted, &found);
	if (err)
		return err;
	if (found.id.idiag_dport != wanted.id.idiag_dport || !found.idiag_inode)
		return -ENOENT;
	*peer = (struct peer){ found.idiag_uid, found.idiag_inode };
	return 0;
}

bool find_group(const char *group, gid_t *id)
{
	struct group entry, *found = NULL;
	char *buffer, *end;
	unsigned long long number = strtoull(group, &end, 10);

	*id = (gid_t)number;
	if (isdigit((unsigned char)*group) && !*end)
		return number < (gid_t)-1;
	buffer = xmalloc(ENTRY_SIZE);
	if (!getgrnam_r(group, &entry, buffer, ENTRY_SIZE, &found) && found)
		*id = entry.gr_gid;
	free(buffer);
	return found;
}

static bool is_listed_in(uid_t user, gid_t group)
{
	gid_t *groups = xmalloc(MAX_GROUPS * sizeof(*groups));
	char *buffer = xmalloc(ENTRY_SIZE);
	struct passwd entry, *found = NULL;
	int count = MAX_GROUPS;
	bool is_listed = false;

	if (!getpwuid_r(user, &entry, buffer, ENTRY_SIZE, &found) && found &&
	    getgrouplist(entry.pw_name, entry.pw_gid, groups, &count) >= 0) {
		while (count--)
			is_listed |= groups[count] == group;
	}
	free(buffer);
	free(groups);
	return is_listed;
}

static bool lists_group(const char *status, gid_t group)
{
	const char *at = strstr(status, "\nGroups:\t");
	char *end;

	for (at = at ? strchr(at, '\t') + 1 : ""; isdigit((unsigned char)*at); at = end + 1) {
		if (strtoul(at, &end, 10) == group)
			return true;
		if (*end != ' ')
			break;
	}
	return false;
}

static bool holds_socket(DIR *descriptors, uint32_t inode)
{
	char wanted[32], link[32];
	int length = snprintf(wanted, sizeof(wanted), "socket:[%u]", inode);

	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		if (readlinkat(dirfd(descriptors), entry->d_name, link, sizeof(link)) == length &&
		    !memcmp(link, wanted, (size_t)length))
			return true;
	}
	return false;
}

/* The user must match too, since anyone can pass a socket to a process that has the group. */
static bool is_client_with_group(int pid, const struct peer *peer, gid_t group)
{
	/* Opened first: should the PID go to another process, this then lists nothing. */
	int fd = open_proc(O_RDONLY | O_DIRECTORY, "%d/fd", pid);
	DIR *descriptors = fd < 0 ? NULL : fdopendir(fd);
	char *status;
	bool is_it;

	if (!descriptors) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	status = read_thread_status(pid);
	is_it = status_number(status, "Uid:") == peer->user &&
		(status_number(status, "Gid:") == group || lists_group(status, group)) &&
		holds_socket(descriptors, peer->inode);
	free(status);
	closedir(descriptors);
	return is_it;
}

bool peer__is_in_group(const struct peer *peer, gid_t group)
{
	bool is_member = is_listed_in(peer->user, group);
	pid_list pids = { 0 };

	if (!is_member)
		list_processes(&pids);
	for (size_t i = 0; !is_member && i < pids.count; i++)
		is_member = is_client_with_group(pids.items[i], peer, group);
	vec_free(&pids);
	return is_member;
}
