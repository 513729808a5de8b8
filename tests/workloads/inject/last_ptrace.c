/* Preloaded, it kills its process after the LAST_PTRACE="REQUEST COUNT"th such call of ptrace. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	PEEKTEXT = 1
};

long ptrace(int request, int tid, void *address, void *data)
{
	static long seen;
	char *last = getenv("LAST_PTRACE");
	long word, result = syscall(SYS_ptrace, request, tid, address,
				    request == PEEKTEXT ? &word : data);

	if (last && request == strtol(last, &last, 10) && ++seen == strtol(last, NULL, 10))
		kill(getpid(), SIGKILL);
	return request == PEEKTEXT && !result ? word : result;
}
