/* Built for arm64 in place of the rest, whose stub and relocations are x86-64's. It refuses. */
#include <errno.h>

#include "gctrace/registers.h"
#include "gctrace/sampler_library.h"
#include "inject/injection.h"
#include "inject/survey.h"

static int refuse(struct error *error)
{
	error__set(error, -ENOTSUP, "gctrace does not support --inject on " ARCH_NAME);
	return error__cure(
		error, -ENOTSUP,
		"leave it out to sample with probes; or launch the program with gctrace, or with LD_PRELOAD=" SAMPLER_LIBRARY);
}

int survey__take(struct survey *survey, const struct process *process,
		 const struct address_space *space, struct error *error)
{
	*survey = (struct survey){ .process = process, .space = space };
	return refuse(error);
}

struct injection *injection__new(int pid, struct error *error)
{
	(void)pid;
	refuse(error);
	return NULL;
}

/* With no injection to be had, nothing calls these. */

void injection__free(struct injection *injection)
{
	(void)injection;
}

int injection__begin(struct injection *injection, uint64_t interval, struct error *error)
{
	(void)injection, (void)interval;
	return refuse(error);
}

void injection__end(struct injection *injection, bool is_live, struct profile *profile)
{
	(void)injection, (void)is_live, (void)profile;
}
