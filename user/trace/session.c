#include "trace/session.h"

#define MAX_MULTI_BACKLOG 24
/* With no budget, line numbers are worth reading any reasonable amount of DWARF for. */
#define GENEROUS_DWARF_MEMORY (1ULL << 30)

bool session__is_congested(const struct session *session, enum link_kind kind)
{
	return workers__backlog(session->workers) > (kind == LINK_MULTI ? MAX_MULTI_BACKLOG : 0);
}

void session__renew_resolver(struct session *session)
{
	stack_resolver__free(session->resolver);
	session->resolver = stack_resolver__new(session->profile);
	if (!session->options->budget)
		stack_resolver__limit_dwarf(session->resolver, GENEROUS_DWARF_MEMORY,
					    GENEROUS_DWARF_MEMORY);
}
