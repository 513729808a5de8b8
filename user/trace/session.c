#include "trace/session.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_MULTI_BACKLOG 24
/* With no budget, line numbers are worth reading any reasonable amount of DWARF for. */
#define GENEROUS_DWARF_MEMORY (1ULL << 30)

void session__note(struct session *session, const char *format, ...)
{
	char sentence[512];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	profile__note(session->profile, sentence);
}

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
