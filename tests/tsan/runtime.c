/* Linked into everything that is built with ThreadSanitizer. */
#include <errno.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
const char *__tsan_default_options(void);
int __wrap_clone(void);
int __wrap_pthread_setschedparam(void);
int __wrap_pthread_attr_setstacksize(void);

/* The launched command and the parsers are forked from a process with threads. */
const char *__tsan_default_options(void)
{
	return "die_after_fork=0";
}

/* It cannot follow a process that shares our memory. With none to be had, workers are threads. */
int __wrap_clone(void)
{
	errno = EAGAIN;
	return -1;
}

/* It keeps its own state on each thread's stack, which leaves no room in a small one. */
int __wrap_pthread_attr_setstacksize(void)
{
	return 0;
}

/* Its own locks spin, which a real-time thread would do for ever. */
int __wrap_pthread_setschedparam(void)
{
	return EPERM;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
