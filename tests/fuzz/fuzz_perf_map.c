/* A perf map that grows or is written anew at each NUL, and is asked for names in between. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "stack/perf_map.h"
#include "util/clock.h"

/* This process, with the directory `root` for its root. */
static const struct process *self(void)
{
	static struct process process;

	if (!process.pid) {
		if (process__open(&process, getpid()))
			abort();
		mkdir("root", 0755);
		mkdir("root/tmp", 0755);
		close(process.root_fd);
		process.root_fd = open("root", O_PATH);
	}
	return &process;
}

FUZZ(input)
{
	struct perf_map_user user = { .process = self() };
	struct profile *profile = profile__new();
	struct perf_maps *maps = perf_maps__new(profile);
	char *path = xasprintf("root/tmp/perf-%d.map", getpid());

	for (int round = 0; input.size && round < 8; round++) {
		char *text = input__text(&input);
		FILE *file = fopen(path, *text == '!' ? "w" : "a");

		fputs(text, file);
		fclose(file);
		user.time_ns = now_ns();
		for (const char *line = text; line; line = strchr(line + (*line != 0), '\n')) {
			const char *name =
				perf_maps__find(maps, &user, strtoull(line, NULL, 16) + 1);

			assert(!name || strlen(name) <= PERF_MAP_MAX_NAME);
		}
		free(text);
	}
	unlink(path);
	free(path);
	perf_maps__free(maps);
	profile__free(profile);
}
