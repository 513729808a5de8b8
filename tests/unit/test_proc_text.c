/* Lines of /proc/PID/maps that end too soon. */
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/mapped_code.h"

#define LINE_BUFFER_SIZE 120 /* that getline() starts with */

static char maps[2 * LINE_BUFFER_SIZE];

/* It takes the place of open(), so that every file holds `maps`. */
int open_maps(const char *path, int flags, ...) __asm__("open");

int open_maps(const char *path, int flags, ...)
{
	int fd = memfd_create(path, 0);

	(void)flags;
	assert_int_equal(pwrite(fd, maps, strlen(maps), 0), strlen(maps));
	return fd;
}

static void count_code(void *count, const struct mapped_code *code)
{
	*(size_t *)count += strlen(code->path) + 1;
}

TEST(a_line_is_not_read_past_its_end)
{
	static const char *const starts[] = { "", "1000-2000 r-xp 00000000 " };
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		snprintf(maps, sizeof(maps), "%s%0*d", starts[i],
			 (int)(LINE_BUFFER_SIZE - 1 - strlen(starts[i])), 0);
		process__for_each_code(&(struct process){ .tid = 1, .pidfd = -1 }, count_code,
				       &count);
		assert_int_equal(count, i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_line_is_not_read_past_its_end) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
