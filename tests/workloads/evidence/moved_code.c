/*
 * moved_code HOW WHEN: replaces code with a copy, "before" it is ready or "during" the trace. Then
 * it allocates and collects. HOW is "whole", "memfd" or "part" for libc's code, or "collector" for
 * its own function of that name. With "discard", it only drops the page that malloc is in.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

enum {
	BLOCKS = 100,
	BLOCK_SIZE = 1000,
};

struct code {
	char *start;
	size_t size;
};

static struct site site = { .function = "allocate" };

static NAMED void collector(void)
{
	__asm__ volatile("nop; nop");
}

static NAMED void allocate(void)
{
	free(counted(&site, malloc(BLOCK_SIZE), BLOCK_SIZE));
}

static struct code pages_of(uintptr_t start, size_t size)
{
	uintptr_t mask = (uintptr_t)getpagesize() - 1;

	return (struct code){ (char *)(start & ~mask),
			      ((start + size + mask) & ~mask) - (start & ~mask) };
}

/* Widens `context` to the segment that it is in. */
static int find_segment(struct dl_phdr_info *library, size_t size __attribute__((unused)),
			void *context)
{
	struct code *code = context;

	for (int i = 0; i < library->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &library->dlpi_phdr[i];
		uintptr_t start = library->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)code->start - start < segment->p_memsz) {
			*code = pages_of(start, segment->p_memsz);
			return 1;
		}
	}
	return 0;
}

static void replace(struct code code, bool in_memfd)
{
	int fd = in_memfd ? memfd_create("code", 0) : -1;
	char *copy;

	if (in_memfd && write(fd, code.start, code.size) != (ssize_t)code.size)
		fail("cannot fill a memfd");
	copy = mmap(NULL, code.size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | (in_memfd ? 0 : MAP_ANONYMOUS), fd, 0);
	if (copy == MAP_FAILED)
		fail("out of memory");
	if (!in_memfd)
		memcpy(copy, code.start, code.size);
	__builtin___clear_cache(copy, copy + code.size);
	if (mprotect(copy, code.size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, code.size, code.size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start) ==
		    MAP_FAILED)
		fail("cannot replace the code");
}

static void move(const char *how)
{
	struct code code = pages_of((uintptr_t)dlsym(RTLD_NEXT, "malloc"), 1);

	if (!strcmp(how, "collector"))
		code = pages_of((uintptr_t)collector, 1);
	if (!strcmp(how, "whole") || !strcmp(how, "memfd"))
		dl_iterate_phdr(find_segment, &code);
	if (!strcmp(how, "discard"))
		madvise(code.start, code.size, MADV_DONTNEED);
	else
		replace(code, !strcmp(how, "memfd"));
}

int main(int argc, char **argv)
{
	if (argc != 3)
		fail("usage: moved_code HOW WHEN");
	if (!strcmp(argv[2], "during"))
		wait_for_go();
	move(argv[1]);
	wait_for_go();
	for (int i = 0; i < BLOCKS; i++) {
		allocate();
		collector();
	}
	print_sites(&site, 1);
	return 0;
}
