/* One library, in each form in which symbols and debug data are shipped, gives one stack. */
#include "own_stack.h"
#include "stack/source_map.h"

#define ID "abcdef0123456789"
#define LINK " -O2 -shared -fPIC -Wl,--build-id=0x" ID " other.c source.c -o lib.so "
#define GCC "gcc" LINK
/* Only with -c does it put a .dwo file beside the object. */
#define CLANG(flags)                                                                               \
	"clang -O2 -fPIC -c other.c source.c " flags " && gcc -shared other.o source.o -o lib.so"
#define SPLIT_OFF " && objcopy --only-keep-debug lib.so lib.debug && strip lib.so"
#define LINKED SPLIT_OFF " && objcopy --add-gnu-debuglink=lib.debug lib.so"
#define MOVED(to) " && mkdir -p $(dirname " to ") && mv lib.debug " to
#define BY_ID "usr/lib/debug/.build-id/ab/cdef0123456789.debug"
#define DWZ(flags) " && cp lib.so twin.so && dwz -qm shared.debug " flags " lib.so twin.so"
#define PACKED(tool) " && " tool " -o lib.so.dwp *.dwo && rm *.dwo"
#define MINI                                                                                       \
	" && objcopy -S -R .comment -K leaf -K middle lib.debug && xz lib.debug"                   \
	" && objcopy --add-section .gnu_debugdata=lib.debug.xz lib.so"
/* As sstrip leaves it: e_shoff, e_shnum and e_shstrndx are 0. */
#define NO_HEADERS                                                                                 \
	" && dd if=/dev/zero of=lib.so bs=1 seek=40 count=8 conv=notrunc status=none"              \
	" && dd if=/dev/zero of=lib.so bs=1 seek=60 count=4 conv=notrunc status=none"
#define NO_INLINED "take_snapshot leaf:5 middle:7 run:10 * _start"
#define EXPORTED "take_snapshot lib.so+0x* lib.so+0x* run * _start"

/* It is linked first, so that nothing of source.c is at the start of a table. */
static const char other_source[] =
	"#include <stdio.h>\n"
	"struct pair { long a, b; };\n"
	"static inline int check(struct pair *p) {\n"
	"	if (__builtin_expect(p->a < 0, 0)) puts(\"negative\");\n"
	"	return p->b; }\n"
	"static inline int twice(struct pair *p) { return check(p) + check(p + 1); }\n"
	"int other(struct pair *p, int n) { int sum = 0;\n"
	"	while (n--) sum += twice(p + n);\n"
	"	return sum; }\n";

struct form {
	const char *command;
	const char *stack; /* CHAIN_WITH_LINES if NULL */
	const char *note;  /* about the library, or NULL */
};

static void build(const char *command)
{
	static const char chain[] =
		"#ifdef __clang__\n#define noipa noinline\n#endif\n#line 1\n" CHAIN_SOURCE;

	run("rm -rf ./* .debug");
	write_file("source.c", chain, strlen(chain));
	write_file("other.c", other_source, strlen(other_source));
	run("%s", command);
}

/* The library is seen as a container's would be: the test's directory is its root. */
static void use_own_root(struct fixture *fixture, struct bench *bench, void *library,
			 const char *path)
{
	struct mapping mapping =
		*address_space__find(&bench->space, (uintptr_t)dlsym(library, "run"), 0);
	struct elf_cache *cache = elf_cache__new_unconfined();

	mapping.file = elf_cache__open(cache, open("lib.so", O_RDONLY), path, fixture->root_fd);
	assert_true(address_space__add(&bench->space, &mapping));
	elf_file__put(mapping.file);
	elf_cache__free(cache);
}

static void expect_form(struct fixture *fixture, const struct form *form, const char *path)
{
	const char *note = "";
	struct bench *bench;
	void *library;

	build(form->command);
	library = run_library();
	bench = bench__new(fixture);
	use_own_root(fixture, bench, library, path);
	bench__resolve(bench);
	dlclose(library);
	vec_for_each(diagnostic, &bench->profile->diagnostics.list) {
		if (strstr(diagnostic->text, "lib.so"))
			note = diagnostic->text;
	}
	if (fnmatch(form->stack ?: CHAIN_WITH_LINES, bench->text, 0) ||
	    fnmatch(form->note ?: "", note, 0))
		fail_msg("%s\ngave %.100s\n%s", form->command, bench->text, note);
	bench__free(bench);
}

#define EXPECT_FORMS_AT(path, ...)                                                                 \
	do {                                                                                       \
		const struct form forms[] = { __VA_ARGS__ };                                       \
		for (size_t i = 0; i < ARRAY_SIZE(forms); i++)                                     \
			expect_form(*state, &forms[i], path);                                      \
	} while (0)
#define EXPECT_FORMS(...) EXPECT_FORMS_AT("/lib.so", __VA_ARGS__)
#define FORM(...)                                                                                  \
	{                                                                                          \
		.command = __VA_ARGS__                                                             \
	}

static void reads_every_version_of_dwarf(void **state)
{
	EXPECT_FORMS(FORM(GCC "-gdwarf-2"), FORM(GCC "-gdwarf-3"),
		     FORM(GCC "-gdwarf-4 -gdwarf64 -fdebug-types-section"),
		     FORM(GCC "-gdwarf-5 -gdwarf64"), FORM(GCC "-g -flto"), FORM(GCC "-g1"),
		     FORM(CLANG("-gdwarf-2")), FORM(CLANG("-gdwarf-5 -gdwarf64")),
		     FORM(CLANG("-gdwarf-5 -ffunction-sections")));
}

static void reads_compressed_sections(void **state)
{
	EXPECT_FORMS(FORM(GCC "-g && objcopy --compress-debug-sections=zlib-gnu lib.so"),
		     FORM(GCC "-g && objcopy --compress-debug-sections=zstd lib.so"),
		     FORM(GCC "-g && eu-elfcompress -q -f -n .symtab -n .strtab lib.so"),
		     FORM(GCC "-g -fno-asynchronous-unwind-tables" LINKED
			      " && objcopy --compress-debug-sections=zstd lib.debug"),
		     FORM(GCC "-g -fno-asynchronous-unwind-tables -gz=zlib-gnu"),
		     FORM(CLANG("-gdwarf-5 -gdwarf64 -fno-asynchronous-unwind-tables")));
}

static void reads_mini_debug_info(void **state)
{
	EXPECT_FORMS(
		FORM(GCC "-g" SPLIT_OFF MINI, CHAIN),
		FORM(GCC "-g" SPLIT_OFF " && cp lib.debug whole" MINI " && mv whole lib.so.debug"),
		FORM(GCC "-s && echo nonsense >x && objcopy --add-section .gnu_debugdata=x lib.so",
		     EXPORTED, "Names are missing in lib.so: * is damaged."),
		FORM(GCC SPLIT_OFF " && xz -c lib.debug | head -c 500 >x"
				   " && objcopy --add-section .gnu_debugdata=x lib.so",
		     EXPORTED, "Names are missing in lib.so: * is damaged."),
		FORM(GCC "-s && head -c 129M /dev/zero | xz -0 >x"
			 " && objcopy --add-section .gnu_debugdata=x lib.so",
		     EXPORTED, "Names are missing in lib.so: * is over the size limit."));
}

static void finds_a_debug_file_in_each_place(void **state)
{
	EXPECT_FORMS_AT("/usr/lib/lib.so", FORM(GCC "-g" SPLIT_OFF MOVED(BY_ID)),
			FORM(GCC "-g" LINKED MOVED("usr/lib/lib.debug")),
			FORM(GCC "-g" LINKED MOVED("usr/lib/.debug/lib.debug")),
			FORM(GCC "-g" LINKED MOVED("usr/lib/debug/usr/lib/lib.debug")),
			FORM(GCC "-g" LINKED MOVED("usr/lib/debug/lib/lib.debug")),
			FORM(GCC "-g" LINKED MOVED("usr/lib/debug/lib.debug")),
			FORM(GCC "-g" SPLIT_OFF MOVED("usr/lib/debug/usr/lib/lib.so.debug")));
}

static void finds_a_debug_file_in_a_chroot(void **state)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/lib.so", ((struct fixture *)*state)->directory);
	EXPECT_FORMS_AT(path, FORM(GCC "-g" LINKED));
}

static void finds_what_debuginfod_has_downloaded(void **state)
{
	const struct fixture *fixture = *state;

	setenv("XDG_CACHE_HOME", fixture->directory, 1);
	EXPECT_FORMS(FORM(GCC "-g" SPLIT_OFF MOVED("debuginfod_client/" ID "/debuginfo")));
	unsetenv("XDG_CACHE_HOME");
	setenv("DEBUGINFOD_CACHE_PATH", fixture->directory, 1);
	EXPECT_FORMS(FORM(GCC "-g" SPLIT_OFF MOVED(ID "/debuginfo")));
	unsetenv("DEBUGINFOD_CACHE_PATH");
}

static void reads_what_dwz_has_shared(void **state)
{
	EXPECT_FORMS(
		FORM(GCC "-g" DWZ("-M /shared.debug")), FORM(GCC "-g" DWZ("-5 -M /shared.debug")),
		/* As Fedora has it: relative to the debug file, which a link leads to. */
		FORM(GCC "-g" DWZ("-M ../shared.debug") SPLIT_OFF MOVED(
			"a/b/lib.debug") " && mv shared.debug a && mkdir -p $(dirname " BY_ID
					 ") && ln -s /a/b/lib.debug " BY_ID),
		/* These have only strings in common. */
		FORM("echo 'struct { char a[3]; } inner, middle;' >twin.c && gcc -g -shared twin.c -o twin.so"
		     " && gcc -g1 -O2 -fPIC -shared source.c -o lib.so && dwz -qm shared.debug lib.so twin.so"
		     " && readelf -SW shared.debug >list && grep -q debug_str list && ! grep -q debug_info list"),
		FORM(GCC "-g" DWZ("-5") " && rm shared.debug", CHAIN,
		     "*a file that was not found."));
}

static void reads_split_dwarf(void **state)
{
	EXPECT_FORMS(
		FORM(GCC "-gdwarf-4 -gsplit-dwarf"), FORM(GCC "-gdwarf-5 -gsplit-dwarf"),
		FORM(GCC "-gdwarf-5 -gsplit-dwarf -gdwarf64 -fdebug-types-section -gz" LINKED),
		FORM(GCC
		     "-g -gsplit-dwarf -fdebug-prefix-map=$PWD=/build && mkdir build && mv *.dwo build"),
		FORM(GCC "-gdwarf-4 -gsplit-dwarf" PACKED("dwp")),
		FORM(CLANG("-gdwarf-5 -gsplit-dwarf=single")),
		FORM(CLANG("-gdwarf-4 -gsplit-dwarf") PACKED("llvm-dwp")),
		FORM(CLANG("-gdwarf-5 -gsplit-dwarf") PACKED("llvm-dwp")),
		FORM(CLANG("-gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining")),
		FORM(CLANG("-gdwarf-4 -gsplit-dwarf -fsplit-dwarf-inlining") " && rm *.dwo"),
		FORM(GCC "-g -gsplit-dwarf && for f in *.dwo; do rm $f && mkfifo $f; done",
		     NO_INLINED, "Inlined frames are left out of lib.so: *not found."),
		FORM(GCC "-g -gsplit-dwarf && cp *other.dwo *source.dwo", NO_INLINED,
		     "Inlined frames are left out of lib.so: *not found."));
}

static void reads_a_file_without_section_headers(void **state)
{
	EXPECT_FORMS(FORM(GCC NO_HEADERS, EXPORTED),
		     FORM(GCC "-Wl,--hash-style=sysv,-z,noseparate-code" NO_HEADERS, EXPORTED),
		     FORM(GCC "-fuse-ld=lld" NO_HEADERS, EXPORTED),
		     FORM(GCC "-fuse-ld=gold" NO_HEADERS, EXPORTED),
		     FORM(GCC "-g" SPLIT_OFF MOVED(BY_ID) NO_HEADERS));
}

static int find_places(struct source_map *map, uint64_t address, char *text, size_t size)
{
	struct source_place places[MAX_INLINE_DEPTH];
	int count = source_map__find(map, address, places);
	FILE *stream = fmemopen(text, size, "w");

	text[0] = '\0';
	for (int i = 0; i < count; i++)
		fprintf(stream, "%s:%u ", places[i].function ?: "", places[i].line);
	fclose(stream);
	return count;
}

static void expect_same_places(struct fixture *fixture)
{
	struct elf_file *files[] = { fixture__open(fixture, "whole.so"),
				     fixture__open(fixture, "lib.so") };
	struct source_map *maps[2];
	struct address_range text;
	int deepest = 0;

	for (int i = 0; i < 2; i++)
		assert_int_equal(source_map__open(files[i], &maps[i]), 0);
	assert_true(elf_file__section_range(files[0], ".text", &text));
	for (uint64_t address = text.start; address < text.end; address++) {
		char whole[256], split[256];
		int depth = find_places(maps[0], address, whole, sizeof(whole));

		find_places(maps[1], address, split, sizeof(split));
		assert_string_equal(split, whole);
		deepest = MAX(deepest, depth);
	}
	assert_int_equal(deepest, 3);
	for (int i = 0; i < 2; i++) {
		source_map__free(maps[i]);
		elf_file__put(files[i]);
	}
}

static void split_dwarf_says_the_same_of_every_address(void **state)
{
#define BOTH(whole, split) whole " && mv lib.so whole.so && " split
	static const char *const commands[] = {
		BOTH(GCC "-gdwarf-4", GCC "-gdwarf-4 -gsplit-dwarf"),
		BOTH(GCC "-gdwarf-5", GCC "-gdwarf-5 -gsplit-dwarf"),
		BOTH(GCC "-g -ffunction-sections", GCC "-g -ffunction-sections -gsplit-dwarf"),
		BOTH(CLANG("-gdwarf-4"), CLANG("-gdwarf-4 -gsplit-dwarf") PACKED("llvm-dwp")),
		BOTH(CLANG("-gdwarf-5"), CLANG("-gdwarf-5 -gsplit-dwarf") PACKED("llvm-dwp")),
	};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		build(commands[i]);
		expect_same_places(*state);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(reads_every_version_of_dwarf),
		fixture_test(reads_compressed_sections),
		fixture_test(reads_mini_debug_info),
		fixture_test(finds_a_debug_file_in_each_place),
		fixture_test(finds_a_debug_file_in_a_chroot),
		fixture_test(finds_what_debuginfod_has_downloaded),
		fixture_test(reads_what_dwz_has_shared),
		fixture_test(reads_split_dwarf),
		fixture_test(reads_a_file_without_section_headers),
		fixture_test(split_dwarf_says_the_same_of_every_address),
	};

	return cmocka_run_group_tests_name("debug_forms", tests, NULL, NULL);
}
