/* gctrace doctor: what works on this host or process, and how to fix the rest. */

#include "cli/commands.h"
#include "cli/preload.h"
#include "cli/usage.h"
#include "doctor/doctor.h"

static const char help[] =
	"Usage: gctrace doctor [-p PID]\n"
	"\n"
	"Checks that tracing works on this host, and names the cure for what does not. It probes\n"
	"only itself. The exit status is 1 if tracing cannot work.\n"
	"\n"
	"  -p, --pid PID[,PID...]  also show a process's runtimes, the probes and the method that\n"
	"                          each would get, and what would improve its stacks\n"
	"  -h, --help              show this help\n";

static int check_operands(const word_list *operands, struct error *error)
{
	if (!operands->count)
		return 0;
	return error__refuse(error, "doctor", operands->items[0], "name a process with -p PID");
}

static int examine_all(const pid_list *pids)
{
	char *library = find_sampler_library();
	bool works = examine_host(library);

	free(library);
	vec_for_each(pid, pids) {
		putchar('\n');
		works &= examine_process(*pid);
	}
	return print_and_flush(works ? "\nTracing works.\n" : "\nTracing cannot work.\n") ?: !works;
}

int doctor_command(int argc, char **argv)
{
	word_list operands = { 0 };
	pid_list pids = { 0 };
	const struct command_option options[] = {
		{ "--pid", 'p', .pids = &pids },
		{ 0 },
	};
	struct command_syntax syntax = { "gctrace doctor", help, { options }, NULL, &operands };
	int status = parse_options(&syntax, argc, argv);
	struct error error;

	if (status == OPTIONS_PARSED)
		status = check_operands(&operands, &error) ? usage_error(&error)
							   : examine_all(&pids);
	vec_free(&operands);
	vec_free(&pids);
	return status;
}
