#include "trace/session.h"

/* Perf events close one at a time, and all must be closed before gctrace can end. */
#define MAX_BACKLOG 64
/* With no budget, line numbers are worth reading any reasonable amount of DWARF for. */
#define GENEROUS_DWARF_MEMORY (1ULL << 30)

bool session__is_swamped(const struct session *session)
{
	return workers__backlog(session->workers) >= MAX_BACKLOG;
}

void session__renew_resolver(struct session *session)
{
	stack_resolver__free(session->resolver);
	session->resolver = stack_resolver__new(session->profile);
	if (!session->options->budget)
		stack_resolver__limit_dwarf(session->resolver, GENEROUS_DWARF_MEMORY,
					    GENEROUS_DWARF_MEMORY);
}
