#include "trace/source.h"

/* In order of preference. The last serves every heap. */
#define SOURCES(X)                                                                                 \
	X(library_source)                                                                          \
	X(slow_path_source)                                                                        \
	X(entry_probes_source)

#define DECLARE(name) extern const struct source name;
#define ADDRESS(name) &(name),

SOURCES(DECLARE)

static const struct source *const sources[] = { SOURCES(ADDRESS) };

const struct source *source_for(const struct instance *instance)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(sources) && !sources[i]->serves(instance))
		i++;
	return sources[i];
}
