#include "target/footprint.h"

static double size_in(const char *status, const char *label)
{
	return (double)MAX(status_number(status, label), 0) * 1024;
}

bool process__read_footprint(const struct process *process, struct footprint *footprint)
{
	char *status = NULL;

	for_live_thread(tid, process) {
		free(status);
		status = read_thread_status(tid);
	}
	*footprint = (struct footprint){
		.anonymous = size_in(status, "RssAnon:"),
		.shared = size_in(status, "RssShmem:"),
		.elsewhere = size_in(status, "VmSwap:") + size_in(status, "HugetlbPages:"),
		.main_stack = size_in(status, "VmStk:"),
		.mapped = size_in(status, "VmSize:"),
		.threads = (double)status_number(status, "Threads:"),
	};
	free(status);
	return footprint->mapped > 0 && !process__has_ended(process);
}
