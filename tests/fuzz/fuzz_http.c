/* The path and the query of a request to the agent, once libmicrohttpd has taken it apart. */
#include "agent/routes.h"
#include "fuzz.h"
#include "target/selector.h"

FUZZ(input)
{
	struct reply reply = { .body = fopen("/dev/null", "w") };
	struct mailbox mailbox;
	struct routes routes;
	char *texts[4];

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		texts[i] = input__text(&input);
	/* Closed, since there is no tracing thread to answer. */
	mailbox__init(&mailbox);
	mailbox__close(&mailbox);
	routes__init(&routes, &mailbox, true);
	routes__answer(&routes,
		       &(struct request){ texts[0], *texts[1] ? texts[1] : NULL,
					  *texts[2] ? texts[2] : NULL, texts[3], .socket = -1 },
		       &reply);
	assert(reply.status >= 400 || route_secrecy(texts[0]) == SHOWS_NOTHING);
	comm_matches(texts[3], "aaaaaaaaaaaaaaa");
	mailbox__clear(&mailbox);
	fclose(reply.body);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free(texts[i]);
}
