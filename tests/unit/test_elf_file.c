/* Symbols, separate debug files, USDT notes and the cache, on files that the toolchain made. */
#include <sys/stat.h>

#include "elf_fixture.h"
#include "gctrace/registers.h"
#include "target/usdt.h"

static const char library_source[] =
	"#include <stdio.h>\n"
	"static __attribute__((noipa)) int private(int x) { return puts(\"x\") + x; }\n"
	"int public(int x) { return private(x) + 1; }\n"
	"int __p(int) __attribute__((alias(\"public\")));\n"
	"static void *pick(void) { return public; }\n"
	"int indirect(int) __attribute__((ifunc(\"pick\")));\n"
	"long counter = 0x1122334455;\n"
	"__thread int per_thread;\n";

static __thread long own_thread_local = 1;

static struct elf_symbol symbol_of(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	if (!elf_file__symbol(file, name, &symbol))
		fail_msg("no symbol %s", name);
	return symbol;
}

static bool has_symbol(struct fixture *fixture, const char *path, const char *name)
{
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct fixture uncached = { .root_fd = fixture->root_fd, .cache = cache };
	struct elf_file *file = fixture__open(&uncached, path);
	struct elf_symbol symbol;
	bool is_found;

	assert_non_null(file);
	is_found = elf_file__symbol(file, name, &symbol);
	elf_file__put(file);
	elf_cache__free(cache);
	return is_found;
}

static void finds_what_is_defined_with_either_hash_style(void **state)
{
	static const char *const styles[] = { "-s -Wl,--hash-style=gnu", "-s -Wl,--hash-style=sysv",
					      "" };

	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		struct elf_symbol symbol;
		struct elf_file *file;
		long counter;

		build_library("lib.so", styles[i], library_source);
		file = fixture__open(*state, "lib.so");
		assert_true(symbol_of(file, "public").is_function);
		assert_true(symbol_of(file, "per_thread").is_thread_local);
		assert_string_equal(elf_file__section_at(file, symbol_of(file, "public").address),
				    ".text");
		assert_int_equal(
			elf_file__read(file, symbol_of(file, "counter").address, &counter, 8), 8);
		assert_int_equal(counter, 0x1122334455);
		assert_int_equal(elf_file__symbol(file, "private", &symbol), !styles[i][0]);
		assert_false(elf_file__symbol(file, "puts", &symbol));
		assert_false(elf_file__symbol(file, "indirect", &symbol));
		assert_false(elf_file__symbol(file, "publi", &symbol));
		elf_file__put(file);
	}
}

static void prefers_the_default_version(void **state)
{
	static const char script[] = "V1 {}; V2 {} V1; V3 {} V2;";
	struct elf_file *file;

	write_file("versions", script, strlen(script));
	build_library("lib.so", "-Wl,--version-script=versions",
		      "__attribute__((symver(\"f@V1\"))) int older(void) { return 1; }\n"
		      "__attribute__((symver(\"f@@V2\"))) int usual(void) { return 2; }\n"
		      "__attribute__((symver(\"f@V3\"))) int newer(void) { return 3; }\n");
	file = fixture__open(*state, "lib.so");
	assert_int_equal(symbol_of(file, "f").address, symbol_of(file, "usual").address);
	elf_file__put(file);
}

static void names_by_size_and_bounds_by_eh_frame(void **state)
{
	struct elf_symbol private, public;
	struct elf_file *whole, *stripped;
	struct address_range range;
	char name[64];

	build_library("lib.so", "", library_source);
	run("strip lib.so -o stripped.so");
	whole = fixture__open(*state, "lib.so");
	stripped = fixture__open(*state, "stripped.so");
	private = symbol_of(whole, "private");
	public = symbol_of(whole, "public");

	assert_true(elf_file__function_name(whole, public.address + public.size - 1, name, 64));
	assert_string_equal(name, "public");
	assert_false(elf_file__function_name(stripped, public.address + public.size, name, 64));
	assert_false(elf_file__function_name(stripped, private.address + 1, name, 64));
	assert_true(elf_file__function_range(stripped, private.address + 1, &range));
	assert_int_equal(range.start, private.address);
	assert_int_equal(range.end, private.address + private.size);
	elf_file__put(whole);
	elf_file__put(stripped);
}

static void finds_every_symbol_of_a_large_table(void **state)
{
	struct elf_file *file;
	char name[128], found[128];

	/* Long names that differ only at their ends. */
	run("seq 6000 | awk '{ n = sprintf(\"f%%d_%%070d\", $1 / 8, $1); "
	    "print \".type \" n \", @function\\n\" n \": ret\\n.size \" n \", 1\" }' >many.s && "
	    "gcc -shared -nostdlib -Wa,--noexecstack many.s -o lib.so");
	file = fixture__open(*state, "lib.so");
	for (int i = 1; i <= 6000; i++) {
		snprintf(name, sizeof(name), "f%d_%070d", i / 8, i);
		assert_true(
			elf_file__function_name(file, symbol_of(file, name).address, found, 128));
		assert_string_equal(found, name);
	}
	elf_file__put(file);
}

static void split_library(const char *flags)
{
	build_library("lib.so", flags, library_source);
	run("objcopy --only-keep-debug lib.so lib.debug && "
	    "objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so");
}

static void finds_a_debug_file_by_build_id_in_the_root(void **state)
{
	split_library("-g -Wl,--build-id=0xabcdef0123456789");
	run("mv lib.debug elsewhere");
	assert_false(has_symbol(*state, "lib.so", "private"));
	/* An absolute link is followed within the root. */
	run("mkdir -p usr/lib/debug/.build-id/ab && "
	    "ln -s /elsewhere usr/lib/debug/.build-id/ab/cdef0123456789.debug");
	assert_true(has_symbol(*state, "lib.so", "private"));
}

static void checks_a_debuglink_by_its_checksum(void **state)
{
	split_library("-g -Wl,--build-id=none");
	assert_true(has_symbol(*state, "lib.so", "private"));
	run("mkdir .debug && mv lib.debug .debug/");
	assert_true(has_symbol(*state, "lib.so", "private"));
	run("echo >>.debug/lib.debug");
	assert_false(has_symbol(*state, "lib.so", "private"));
}

static void refuses_a_debug_file_that_is_not_the_right_one(void **state)
{
	struct fixture *fixture = *state;

	split_library("-g");
	run("mv lib.debug right && ln -s %s/right lib.debug", fixture->directory);
	assert_false(has_symbol(fixture, "lib.so", "private"));
	run("rm lib.debug && mkfifo lib.debug");
	assert_false(has_symbol(fixture, "lib.so", "private"));
	run("rm lib.debug");
	build_library("lib.debug", "-g -O1", library_source);
	assert_false(has_symbol(fixture, "lib.so", "private"));
	run("mv right lib.debug");
	assert_true(has_symbol(fixture, "lib.so", "private"));
	/* Only root can give a file away. */
	if (!geteuid() && !chown("lib.debug", 12345, 12345))
		assert_false(has_symbol(fixture, "lib.so", "private"));
}

static void shares_a_file_and_keeps_it_after_deletion(void **state)
{
	struct fixture *fixture = *state;
	struct elf_file *first, *second, *found;
	struct stat status;

	build_library("lib.so", "", library_source);
	assert_int_equal(stat("lib.so", &status), 0);
	first = fixture__open(fixture, "lib.so");
	second = fixture__open(fixture, "lib.so");
	assert_ptr_equal(first, second);
	elf_file__put(first);
	elf_file__put(second);
	found = elf_cache__find(fixture->cache, status.st_dev, status.st_ino);
	assert_ptr_equal(found, first);
	run("sleep 0.02 && rm lib.so"); /* change times move in ticks */
	assert_true(symbol_of(found, "private").is_function);
	assert_null(elf_cache__find(fixture->cache, status.st_dev, status.st_ino));
	elf_file__put(found);
	assert_null(fixture__open(fixture, "source.c"));
}

static void reads_nothing_from_a_file_that_was_rewritten(void **state)
{
	struct elf_symbol symbol;
	struct elf_file *old, *new;

	build_library("lib.so", "", library_source);
	run("cp lib.so copy && touch -d yesterday lib.so");
	old = fixture__open(*state, "lib.so");
	run("cat copy >lib.so");
	assert_false(elf_file__symbol(old, "public", &symbol));
	new = fixture__open(*state, "lib.so");
	assert_true(elf_file__symbol(new, "public", &symbol));
	elf_file__put(old);
	elf_file__put(new);
}

static void drops_idle_files_but_none_in_use(void **state)
{
	struct fixture *fixture = *state;
	struct stat held_status, idle_status;
	struct elf_file *held;

	build_library("lib.so", "", library_source);
	run("for i in $(seq 0 99); do cp lib.so $i; done");
	held = fixture__open(fixture, "lib.so");
	for (int i = 0; i < 100; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		elf_file__put(fixture__open(fixture, name));
	}
	assert_int_equal(stat("lib.so", &held_status) | stat("0", &idle_status), 0);
	assert_null(elf_cache__find(fixture->cache, idle_status.st_dev, idle_status.st_ino));
	assert_ptr_equal(elf_cache__find(fixture->cache, held_status.st_dev, held_status.st_ino),
			 held);
	elf_file__put(held);
	elf_file__put(held);
}

static void locates_thread_locals_of_executables_only(void **state)
{
	struct fixture *fixture = *state;
	struct elf_file *self =
		elf_cache__open(fixture->cache, open("/proc/self/exe", O_RDONLY), "self", -1);
	struct elf_symbol symbol = symbol_of(self, "own_thread_local");
	struct elf_file *library;
	int64_t offset;

	assert_true(elf_file__tls_offset(self, &symbol, &offset));
	assert_int_equal((uintptr_t)__builtin_thread_pointer() + offset,
			 (uintptr_t)&own_thread_local);
	build_library("lib.so", "", library_source);
	library = fixture__open(fixture, "lib.so");
	symbol = symbol_of(library, "per_thread");
	assert_false(elf_file__tls_offset(library, &symbol, &offset));
	elf_file__put(library);
	elf_file__put(self);
}

static void reads_the_vdso(void **state)
{
	struct elf_file *vdso = elf_cache__vdso(((struct fixture *)*state)->cache);

	assert_non_null(vdso);
	assert_true(symbol_of(vdso, "__vdso_clock_gettime").is_function);
	elf_file__put(vdso);
}

static void assert_arg(const struct usdt_arg *arg, int kind, int reg, int size, int64_t value)
{
	assert_int_equal(arg->kind, kind);
	assert_int_equal(arg->reg, reg);
	assert_int_equal(arg->size, size);
	assert_int_equal(arg->value, value);
}

static void parses_usdt_locations_and_arguments(void **state)
{
	usdt_locations locations = { 0 };
	struct elf_file *file;
	uint8_t opcode;

	build_library(
		"lib.so", "",
		"#define _SDT_HAS_SEMAPHORES 1\n"
		"#include <sys/sdt.h>\n"
		"unsigned short gc_start_semaphore, gc_start2_semaphore;\n"
		"void f(int a, long b) { STAP_PROBE3(gc, start, a, b, -7); }\n"
		"void g(void) { STAP_PROBE(gc, start2); }\n"
		"asm(STAP_PROBE_ASM(gc, start, -2@-24(%rbp) 1@%r9b 8@(%rax) 8@(%rax,%rbx,8) 4@x(%rip)));\n");
	file = fixture__open(*state, "lib.so");
	usdt_find(file, "gc:sta", &locations);
	usdt_find(file, "g:start", &locations);
	assert_int_equal(locations.count, 0);
	usdt_find(file, "gc:start", &locations);
	assert_int_equal(locations.count, 2);
	vec_for_each(location, &locations) {
		assert_int_equal(location->semaphore,
				 symbol_of(file, "gc_start_semaphore").address);
		assert_int_equal(elf_file__read(file, location->address, &opcode, 1), 1);
		assert_int_equal(opcode, 0x90);
		if (location->arg_count == 3) {
			assert_arg(&location->args[0], USDT_ARG_REGISTER, DWARF_RDI, 4, 0);
			assert_arg(&location->args[1], USDT_ARG_REGISTER, DWARF_RSI, 8, 0);
			assert_arg(&location->args[2], USDT_ARG_CONSTANT, 0, 4, -7);
			continue;
		}
		assert_int_equal(location->arg_count, 5);
		assert_arg(&location->args[0], USDT_ARG_MEMORY, DWARF_RBP, 2, -24);
		assert_arg(&location->args[1], USDT_ARG_REGISTER, DWARF_R9, 1, 0);
		assert_arg(&location->args[2], USDT_ARG_MEMORY, DWARF_RAX, 8, 0);
		assert_int_equal(location->args[3].kind, USDT_ARG_UNSUPPORTED);
		assert_int_equal(location->args[4].kind, USDT_ARG_UNSUPPORTED);
	}
	vec_free(&locations);
	elf_file__put(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(finds_what_is_defined_with_either_hash_style),
		fixture_test(prefers_the_default_version),
		fixture_test(names_by_size_and_bounds_by_eh_frame),
		fixture_test(finds_every_symbol_of_a_large_table),
		fixture_test(finds_a_debug_file_by_build_id_in_the_root),
		fixture_test(checks_a_debuglink_by_its_checksum),
		fixture_test(refuses_a_debug_file_that_is_not_the_right_one),
		fixture_test(shares_a_file_and_keeps_it_after_deletion),
		fixture_test(reads_nothing_from_a_file_that_was_rewritten),
		fixture_test(drops_idle_files_but_none_in_use),
		fixture_test(locates_thread_locals_of_executables_only),
		fixture_test(reads_the_vdso),
		fixture_test(parses_usdt_locations_and_arguments),
	};

	return cmocka_run_group_tests_name("elf_file", tests, NULL, NULL);
}
