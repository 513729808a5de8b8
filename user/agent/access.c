#include "agent/access.h"

#include <errno.h>
#include <microhttpd.h>
#include <strings.h>

#include "agent/peer.h"

#define BEARER "Bearer "

/* In a time that does not tell how much of it was right. */
static bool carries_token(const char *offered, const char *token)
{
	size_t length, offered_length;
	unsigned char difference;

	if (strncasecmp(offered, BEARER, strlen(BEARER)) != 0)
		return false;
	offered += strlen(BEARER);
	length = strlen(token);
	offered_length = strlen(offered);
	difference = length != offered_length;
	for (size_t i = 0; i < offered_length; i++)
		difference |= (unsigned char)(offered[i] ^ token[i % length]);
	return !difference;
}

/* The group is looked up each time, so that making or filling it takes no restart. */
static bool check_peer(const char *group, int socket, struct reply *reply)
{
	struct peer peer;
	int err = peer__identify(&peer, socket);
	gid_t id;
	bool exists = find_group(group, &id);

	if (!err && (!peer.user || (exists && peer__is_in_group(&peer, id))))
		return true;
	reply__say(reply, MHD_HTTP_FORBIDDEN,
		   "stacks, function names and paths are only for root and the group %s", group);
	if (err == -ENOENT)
		fputs("this connection belongs to no user of this host, or the kernel lacks tcp_diag\n",
		      reply->body);
	else if (err)
		fprintf(reply->body,
			"the agent cannot tell who is asking, which takes AF_NETLINK: %s\n",
			strerror(-err));
	else if (exists)
		fprintf(reply->body, "use sudo, or let user %u in: sudo usermod -aG %s USER\n",
			peer.user, group);
	else
		fprintf(reply->body,
			"use sudo, or let user %u in: sudo groupadd --system %s && sudo usermod -aG %s USER\n",
			peer.user, group, group);
	fputs("or start the agent with --token-file FILE; --no-auth opens it to everyone\n",
	      reply->body);
	return false;
}

bool access__check(const struct listener *listener, const struct request *request,
		   const char *authorization, struct reply *reply)
{
	enum secrecy secrecy = route_secrecy(request->path);

	if (secrecy == SHOWS_NOTHING)
		return true;
	if (!listener->token)
		return secrecy == SHOWS_FIGURES || !listener->group ||
		       check_peer(listener->group, request->socket, reply);
	if (carries_token(authorization, listener->token))
		return true;
	reply__say(reply, MHD_HTTP_UNAUTHORIZED, "send the header Authorization: Bearer TOKEN");
	return false;
}
