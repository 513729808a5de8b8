/*
 * HTTP, on libmicrohttpd, with a thread for each connection. A connection serves one request, and
 * is cut when it is slow to send that or to take the reply.
 */
#pragma once

#include "agent/listener.h"
#include "agent/routes.h"

struct server;

/* Takes the listener's socket over. The listener and the routes must outlive it. */
struct server *server__start(struct listener *listener, struct routes *routes, struct error *error);
/* The mailbox must have been closed. */
void server__stop(struct server *server);
/* Cuts the connections that are overdue. */
void server__sweep(struct server *server);
