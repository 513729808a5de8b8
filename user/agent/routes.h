/* What each path answers. It runs on a request's own thread. */
#pragma once

#include <semaphore.h>

#include "agent/mailbox.h"

/* The query's values; NULL where one is absent. */
struct request {
	const char *path;
	const char *seconds;
	const char *pid;
	const char *comm;
	bool accepts_gzip;
	int socket; /* to tell who the client is, and whether it has gone */
};

struct reply {
	unsigned int status;
	const char *type;
	bool is_gzipped; /* as a content encoding */
	FILE *body;	 /* a file in memory */
};

enum secrecy {
	SHOWS_STACKS,  /* what /proc keeps from other users */
	SHOWS_FIGURES, /* by the names of programs, units and containers */
	SHOWS_NOTHING, /* those who restart a stuck agent have no token */
};

struct routes {
	struct mailbox *mailbox;
	bool has_live; /* frees are followed */
	sem_t writers; /* a view takes memory and CPU time while it is written out */
	sem_t waiters; /* and so does one that waits for ?seconds= */
};

void routes__init(struct routes *routes, struct mailbox *mailbox, bool has_live);
/* One that does not exist shows only the list of paths. */
enum secrecy route_secrecy(const char *path);
/* `reply` comes with an empty body. */
void routes__answer(struct routes *routes, const struct request *request, struct reply *reply);
PRINTF_LIKE(3, 4)
void reply__say(struct reply *reply, unsigned int status, const char *format, ...);
