#include "trace/source.h"

extern const struct source library_source, slow_path_source, entry_probes_source;

/* The first that serves a heap gets it. The last is not asked, and takes all the rest. */
static const struct source *const sources[] = {
	&library_source,
	&slow_path_source,
	&entry_probes_source,
};

const struct source *source_for(const struct instance *instance)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(sources) && !sources[i]->serves(instance))
		i++;
	return sources[i];
}
