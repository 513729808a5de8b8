/* Usage: host LIBRARY [FILE...]. Maps the files as code, and calls the library once for each line.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	void (*entry)(void) = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "entry");

	for (int i = 2; i < argc; i++) {
		int fd = open(argv[i], O_RDONLY);

		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return EXIT_FAILURE;
		close(fd);
	}
	for (puts("ready"); !fflush(stdout) && getchar() == '\n'; puts("done"))
		entry();
	return 0;
}
