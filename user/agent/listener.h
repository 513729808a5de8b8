/* The agent's socket and its credentials: all that can be wrong before tracing starts. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "util/error.h"

#define DEFAULT_GROUP "gctrace-readers"

struct listener_options {
	const char *address; /* HOST:PORT */
	const char *token_file;
	const char *certificate_file;
	const char *key_file;
	const char *group; /* or NULL, for the default */
	bool without_auth; /* everyone may read everything, even beyond loopback */
};

struct listener {
	int fd;
	bool is_loopback;
	char url[NI_MAXHOST + NI_MAXSERV + 16];
	/* NULL where there is none. */
	const char *group; /* whose members may read stacks, as root may */
	char *token;
	char *certificate;
	char *key;
};

/* A failure is wrong usage. */
int listener_options__check(const struct listener_options *options, struct error *error);
/* It must be closed either way. */
int listener__open(struct listener *listener, const struct listener_options *options,
		   struct error *error);
void listener__close(struct listener *listener);
