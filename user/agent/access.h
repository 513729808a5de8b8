/* Who may read what. */
#pragma once

#include "agent/listener.h"
#include "agent/routes.h"

/* False, with the refusal made, if that client may not. `authorization` is the header, or "". */
bool access__check(const struct listener *listener, const struct request *request,
		   const char *authorization, struct reply *reply);
