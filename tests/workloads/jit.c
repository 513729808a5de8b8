/* Calls malloc from code that it has generated, once for each line of its input. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define BLOCK_SIZE 1000000
#define PAGE_SIZE 4096

typedef void *allocator(size_t size);

NAMED static void run(void *(*generated)(size_t size, allocator *allocate))
{
	free(generated(BLOCK_SIZE, malloc));
}

int main(void)
{
#ifdef __aarch64__
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #16; ret */
	static const unsigned int code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd,
					     0xd65f03c0 };
#else
	/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3 };
#endif
	void *page = mmap(NULL, PAGE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char letter;

	if (page == MAP_FAILED)
		fail("cannot map a page for code");
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, (char *)page + sizeof(code));
	print("{\"ready\": %d, \"code\": %zu}\n", getpid(), (size_t)page);
	while (read(STDIN_FILENO, &letter, 1) == 1) {
		if (letter != '\n')
			continue;
		run(page);
		print("{\"done\": true}\n");
	}
	return 0;
}
