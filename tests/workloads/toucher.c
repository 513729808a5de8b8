/* toucher MODE [MIB]: touches new memory, and other memory, in each way that there is. */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define PAGE ((size_t)getpagesize())
#define HUGE_PAGE (PAGE / sizeof(void *) * PAGE)
#define PRIVATE (MAP_PRIVATE | MAP_ANONYMOUS)

static struct site sites[8];
static size_t site_count, size;
static pthread_barrier_t started;

/* One write makes a page, so there is no need to fill it. */
#define TOUCH(memory, length)                                                                      \
	for (size_t at = 0; at < (length); at += PAGE)                                             \
	((volatile char *)(memory))[at] = 1

static void expect(const char *function, size_t bytes)
{
	sites[site_count++] = (struct site){ function, bytes, bytes / PAGE };
}

static char *map(size_t length, int flags, int fd)
{
	char *memory = mmap(NULL, length, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED)
		fail("mmap");
	madvise(memory, length, MADV_NOHUGEPAGE);
	return memory;
}

NAMED static void from_mmap(void)
{
	char *memory = map(3 * PAGE, PRIVATE, -1);

	TOUCH(memory, 3 * PAGE);
}

NAMED static void from_arena(char **next)
{
	TOUCH(*next, PAGE);
	*next += PAGE;
}

/* Strictly periodic, which a sampler with a fixed stride would get wrong. */
static void two_sites(void)
{
	char *arena = map(size, PRIVATE, -1);

	for (size_t i = 0; i < size / PAGE; i++) {
		from_mmap();
		from_arena(&arena);
	}
	expect("from_mmap", 3 * size);
	expect("from_arena", size);
}

NAMED static void *old_thread(void *memory)
{
	pthread_barrier_wait(&started);
	TOUCH(memory, size);
	return NULL;
}

NAMED static void *new_thread(void *memory)
{
	TOUCH(memory, size);
	return NULL;
}

static void threads(pthread_t old)
{
	pthread_t new;

	pthread_create(&new, NULL, new_thread, map(size, PRIVATE, -1));
	pthread_barrier_wait(&started);
	pthread_join(new, NULL);
	pthread_join(old, NULL);
	expect("old_thread", size);
	expect("new_thread", size);
}

NAMED static void by_read(void)
{
	if (read(open("/dev/zero", O_RDONLY), map(size, PRIVATE, -1), size) != (ssize_t)size)
		fail("read");
	expect(__func__, size);
}

NAMED static void by_populate(void)
{
	map(size, PRIVATE | MAP_POPULATE, -1);
	expect(__func__, size);
}

NAMED static void twice(void)
{
	char *memory = map(size, PRIVATE, -1);

	TOUCH(memory, size);
	TOUCH(memory, size);
	madvise(memory, size, MADV_DONTNEED);
	TOUCH(memory, size);
	expect(__func__, 2 * size);
}

NAMED static void only_reads(void)
{
	volatile char *memory = map(size, PRIVATE, -1);

	for (size_t at = 0; at < size; at += PAGE)
		(void)memory[at];
	expect(__func__, 0);
}

/* Each page of the file is followed by a fall in anonymous memory, which must not claim it. */
NAMED static void file_pages(char *spare)
{
	int fd = open("pages", O_RDWR | O_CREAT | O_TRUNC, 0600);
	char *memory;

	if (fd < 0 || unlink("pages") || ftruncate(fd, (off_t)size))
		fail("no file");
	memory = map(size, MAP_SHARED, fd);
	for (size_t done = 0; done < size; done += PAGE) {
		TOUCH(memory + done, PAGE);
		madvise(spare + done, PAGE, MADV_DONTNEED);
	}
	expect(__func__, 0);
}

NAMED static void huge_pages(void)
{
	char *memory = map(size + HUGE_PAGE, PRIVATE, -1);

	memory += -(uintptr_t)memory % HUGE_PAGE;
	madvise(memory, size, MADV_HUGEPAGE);
	TOUCH(memory, size);
	expect(__func__, size);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "sites";
	char *spare = NULL;
	pthread_t old = 0;

	size = number_argument(argc, argv, 2, 4) << 20;
	if (!strcmp(mode, "threads")) {
		pthread_barrier_init(&started, NULL, 2);
		pthread_create(&old, NULL, old_thread, map(size, PRIVATE, -1));
	} else if (!strcmp(mode, "ways")) {
		spare = map(size, PRIVATE | MAP_POPULATE, -1);
	}
	wait_for_go();
	if (!strcmp(mode, "child")) {
		if (fork())
			return wait(NULL) < 0;
		wait_for_go();
	}
	if (old) {
		threads(old);
	} else if (spare) {
		by_read();
		by_populate();
		twice();
		only_reads();
		file_pages(spare);
	} else if (!strcmp(mode, "huge")) {
		huge_pages();
	} else {
		two_sites();
	}
	print_sites(sites, site_count);
	return 0;
}
