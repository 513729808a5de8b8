#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "util/alloc.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "top", top_command },	      { "agent", agent_command }, { "census", census_command },
	{ "report", report_command }, { "diff", diff_command },	  { "doctor", doctor_command },
};

int main(int argc, char **argv)
{
	xmalloc_set_program_name("gctrace");
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	}
	return trace_command(argc, argv);
}
