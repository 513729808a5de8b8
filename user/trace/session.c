#include "trace/session.h"

/* Perf events close one at a time, and all must be closed before gctrace can end. */
#define MAX_BACKLOG 64

bool session__is_swamped(const struct session *session)
{
	return workers__backlog(session->workers) >= MAX_BACKLOG;
}
