/* gctrace doctor: what works on this host or process, and how to fix the rest. */
#include <errno.h>
#include <getopt.h>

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

static int parse_request(int argc, char **argv, pid_list *pids, bool *wants_help,
			 struct error *error)
{
	static const struct option options[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option;

	while ((option = getopt_long(argc, argv, ":p:h", options, NULL)) != -1) {
		*wants_help = option == 'h';
		if (*wants_help)
			return 0;
		if (option == 'p' ? parse_pids("-p", optarg, pids, error)
				  : take_shared_option("gctrace doctor", option, argv, NULL, error))
			return -EINVAL;
	}
	if (optind < argc)
		return error__refuse(error, "doctor", argv[optind], "name a process with -p PID");
	return 0;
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
	bool wants_help = false;
	int status = EXIT_USAGE;
	pid_list pids = { 0 };
	struct error error;

	if (parse_request(argc, argv, &pids, &wants_help, &error))
		error__print(&error);
	else
		status = wants_help ? print_and_flush(help) : examine_all(&pids);
	vec_free(&pids);
	return status;
}
