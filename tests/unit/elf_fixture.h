/* A scratch directory in which a test builds ELF files with the real toolchain. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "target/elf_file.h"
#include "util/alloc.h"
#include "util/error.h"

/* The test runs inside the directory, which also serves as a target's root. */
struct fixture {
	char directory[32];
	int root_fd;
	struct elf_cache *cache;
};

PRINTF_LIKE(1, 2) static inline void run(const char *format, ...)
{
	char command[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	/* NOLINTNEXTLINE(cert-env33-c): the commands are the tests' own. */
	if (system(command))
		fail_msg("failed: %s", command);
}

static inline void write_file(const char *name, const void *bytes, size_t size)
{
	FILE *file = fopen(name, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, size, file), size);
	assert_int_equal(fclose(file), 0);
}

static inline void build_library(const char *name, const char *flags, const char *source)
{
	write_file("source.c", source, strlen(source));
	run("gcc -O2 -shared -fPIC -Wl,--build-id source.c %s -o %s", flags, name);
}

static inline struct elf_file *fixture__open(struct fixture *fixture, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/%s", name);
	return elf_cache__open(fixture->cache, open(name, O_RDONLY), path, fixture->root_fd);
}

static inline int fixture__set_up(void **state)
{
	struct fixture *fixture = xcalloc(1, sizeof(*fixture));

	strcpy(fixture->directory, "/tmp/gctrace-elf-XXXXXX");
	assert_non_null(mkdtemp(fixture->directory));
	assert_int_equal(chdir(fixture->directory), 0);
	fixture->root_fd = open(".", O_PATH);
	fixture->cache = elf_cache__new_unconfined();
	*state = fixture;
	return 0;
}

static inline int fixture__tear_down(void **state)
{
	struct fixture *fixture = *state;

	elf_cache__free(fixture->cache);
	close(fixture->root_fd);
	assert_int_equal(chdir("/"), 0);
	run("rm -r %s", fixture->directory);
	free(fixture);
	return 0;
}

#define fixture_test(test)                                                                         \
	cmocka_unit_test_setup_teardown(test, fixture__set_up, fixture__tear_down)
