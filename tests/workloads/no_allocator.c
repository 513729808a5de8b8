/* A program with no C library, and so nothing to trace. It ends with its input. */
#include <sys/syscall.h>

void run(void);

static long system_call(long number, long first, const void *second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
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
