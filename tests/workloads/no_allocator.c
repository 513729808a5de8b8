/* A program with no C library, and so nothing to trace. It ends with its input. */
#include <sys/syscall.h>

void run(void);

static long system_call(long number, long first, const void *second, long third)
{
#ifdef __aarch64__
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x2 __asm__("x2") = third;
	register const void *x1 __asm__("x1") = second;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
	return x0;
#else
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
#endif
}

void run(void)
{
	static const char ready[] = "{\"ready\": null}\n";
	static char byte;

	system_call(SYS_write, 1, ready, sizeof(ready) - 1);
	while (system_call(SYS_read, 0, &byte, 1) > 0)
		continue;
	system_call(SYS_exit, 0, 0, 0);
}
