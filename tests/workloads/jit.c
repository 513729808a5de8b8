/*
 * Usage: jit [MAPPINGS]. Calls malloc from code that it has generated, once for each line of its
 * input. It first makes so many other mappings of code.
 */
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

/* Every second page, or the kernel would join them. */
static void map_code_apart(size_t count)
{
	size_t step = 2 * (size_t)getpagesize();
	char *area = mmap(NULL, count * step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < count; i++) {
		if (mprotect(area + i * step, step / 2, PROT_READ | PROT_EXEC))
			fail("cannot map more code");
	}
}

int main(int argc, char **argv)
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
	map_code_apart(argc > 1 ? strtoul(argv[1], NULL, 10) : 0);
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
