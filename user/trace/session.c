#include "trace/session.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_MULTI_BACKLOG 24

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
