/* The digest as the page's scripts read it: JSON, whose stacks and names are the recording's. */
#pragma once

#include "report/report.h"

/* Gzipped. Returns 0 or a negative errno, and leaves `fd` open. */
int page_digest__write(const struct profile *profile, const struct report_options *options, int fd);
