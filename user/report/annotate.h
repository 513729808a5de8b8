/* Where within one function a metric's samples fall: by source line and by code address. */
#pragma once

#include "report/report.h"

/* Fails, naming the functions that come nearest, if no sample passes through it. */
int annotate__check(const struct profile *profile, const struct report_options *options,
		    struct error *error);
