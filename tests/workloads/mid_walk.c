/* Preloaded into gctrace, it stops that at its third large read of a process's memory. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
			 const struct iovec *there, unsigned long there_count, unsigned long flags)
{
	static int large_reads;

	if (here->iov_len >= 32768 && ++large_reads == 3)
		raise(SIGSTOP);
	return syscall(SYS_process_vm_readv, pid, here, here_count, there, there_count, flags);
}
