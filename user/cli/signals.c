#include "cli/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/clock.h"

/* Whoever signals a group goes through it in turn. */
#define WITNESS_PATIENCE_NS (30 * NS_PER_MS)

static const int ending[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

static _Noreturn void run_witness(int channel)
{
	struct timespec patience = to_timespec(WITNESS_PATIENCE_NS);
	unsigned char number;

	/* Not under gctrace's name, or `pkill gctrace` would pass for a signal to all. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(channel, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	while (read(STDIN_FILENO, &number, 1) == 1) {
		sigset_t asked;
		bool got_it;

		sigemptyset(&asked);
		sigaddset(&asked, number);
		got_it = sigtimedwait(&asked, NULL, &patience) > 0;
		send(STDIN_FILENO, &got_it, 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

static void start_witness(struct signals *signals)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return;
	signals->witness = fork();
	if (!signals->witness)
		run_witness(ends[1]);
	close(ends[1]);
	signals->witness_fd = ends[0];
}

static bool witness_got(const struct signals *signals, unsigned char number)
{
	bool got_it = false;

	return send(signals->witness_fd, &number, 1, MSG_NOSIGNAL) == 1 &&
	       read(signals->witness_fd, &got_it, 1) == 1 && got_it;
}

void signals__take_over(struct signals *signals, bool has_command)
{
	struct sigaction hangup;
	sigset_t handled;

	sigemptyset(&handled);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		sigaddset(&handled, ending[i]);
	sigaddset(&handled, SIGUSR1);
	sigaddset(&handled, SIGTSTP);
	/* nohup means it. */
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN)
		sigdelset(&handled, SIGHUP);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGTTOU, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	*signals = (struct signals){ .witness_fd = -1 };
	if (has_command)
		start_witness(signals);
	signals->fd = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
}

void signals__close(struct signals *signals)
{
	if (signals->witness > 0) {
		kill(signals->witness, SIGKILL);
		waitpid(signals->witness, NULL, 0);
		close(signals->witness_fd);
	}
	if (signals->fd > 0)
		close(signals->fd);
}

int signals__next(struct signals *signals, int command)
{
	struct signalfd_siginfo info;
	int number;

	if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	number = (int)info.ssi_signo;
	signals->keyboard_interrupt |= number == SIGINT && info.ssi_code == SI_KERNEL;
	if (command <= 0 || number == SIGUSR1 || number == SIGTSTP)
		return number;
	/* A command that has left our group missed what went to the group, but not a terminal's. */
	if (!witness_got(signals, (unsigned char)number) ||
	    (getpgid(command) != getpgrp() && info.ssi_code != SI_KERNEL))
		kill(command, number);
	return number;
}

void signals__wait_for(struct signals *signals, int command)
{
	struct pollfd fds[] = { { (int)syscall(SYS_pidfd_open, command, 0), POLLIN, 0 },
				{ signals->fd, POLLIN, 0 } };

	if (fds[0].fd < 0)
		return;
	while (!fds[0].revents) {
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 &&
		    signals__next(signals, command) == SIGTSTP)
			raise(SIGSTOP);
	}
	close(fds[0].fd);
}

void signals__release(void)
{
	sigset_t released;

	sigemptyset(&released);
	for (size_t i = 0; i < ARRAY_SIZE(ending); i++)
		sigaddset(&released, ending[i]);
	sigprocmask(SIG_UNBLOCK, &released, NULL);
}
