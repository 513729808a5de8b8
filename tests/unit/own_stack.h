/* Takes snapshots of the test itself, and resolves them to text. */
#pragma once

#include <dlfcn.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <ucontext.h>

#include "elf_fixture.h"
#include "stack/stack.h"

#define CHAIN_SOURCE                                                                               \
	"#include <stdlib.h>\n"                                                                    \
	"#include <string.h>\n"                                                                    \
	"#define KEPT static __attribute__((noipa))\n"                                             \
	"KEPT int leaf(void (*f)(void), int n) { char *p = alloca(n); memset(p, 0, n);\n"          \
	"	asm volatile(\"\" :: \"r\"(p) : \"memory\"); f(); return p[1]; }\n"                      \
	"static inline __attribute__((always_inline)) int inner(void (*f)(void)) {\n"              \
	"	return leaf(f, 100) * 3; }\n"                                                            \
	"KEPT int middle(void (*f)(void), int n) { int sum = 0; while (n--)\n"                     \
	"	sum += inner(f); return sum; }\n"                                                        \
	"int run(void (*f)(void)) { return middle(f, 1) + 1; }\n"
#define CHAIN "take_snapshot leaf middle run * _start"
#define CHAIN_WITH_LINES "take_snapshot leaf:5 inner(inlined):7 middle:9 run:10 * _start"

typedef int run_function(void (*callback)(void));

/* Signal handlers and callbacks have no argument to pass it in. */
static struct {
	uint64_t registers[REGISTER_COUNT];
	uint8_t bytes[512 << 10];
	struct snapshot snapshot;
} taken;

static __attribute__((noinline)) void keep_context(const ucontext_t *context)
{
	static const int order[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	/* Through the kernel, as the sanitizer objects to reading other functions' frames. */
	int memory = open("/proc/self/mem", O_RDONLY);
	ssize_t size;

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		taken.registers[reg] = (uint64_t)context->uc_mcontext.gregs[order[reg]];
	size = pread(memory, taken.bytes, sizeof(taken.bytes), (off_t)taken.registers[REG_SP]);
	close(memory);
	taken.snapshot = (struct snapshot){
		.registers = taken.registers,
		.memory = { { taken.registers[REG_SP], (uint64_t)MAX(size, 0), taken.bytes } },
	};
}

static __attribute__((noinline)) void take_snapshot(void)
{
	ucontext_t context;

	getcontext(&context);
	keep_context(&context);
	asm volatile(""); /* not a tail call */
}

static inline void read_mappings(struct fixture *fixture, struct address_space *space)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int root_fd = open("/", O_PATH);
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), maps)) {
		struct mapping mapping = { 0 };
		char modes[5], path[PATH_MAX] = "";

		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %s", &mapping.start,
		       &mapping.end, modes, &mapping.offset, path);
		if (modes[2] != 'x')
			continue;
		if (!strcmp(path, "[vdso]"))
			mapping.file = elf_cache__vdso(fixture->cache);
		else if (path[0] == '/')
			mapping.file = elf_cache__open(fixture->cache, open(path, O_RDONLY), path,
						       root_fd);
		address_space__add(space, &mapping);
		elf_file__put(mapping.file);
	}
	close(root_fd);
	fclose(maps);
}

struct bench {
	struct profile *profile;
	struct stack_resolver *resolver;
	struct address_space space;
	char text[64 << 10];
	size_t depth;
};

static inline struct bench *bench__new(struct fixture *fixture)
{
	struct bench *bench = xcalloc(1, sizeof(*bench));

	bench->profile = profile__new();
	bench->resolver = stack_resolver__new(bench->profile);
	read_mappings(fixture, &bench->space);
	return bench;
}

static inline void bench__free(struct bench *bench)
{
	stack_resolver__free(bench->resolver);
	address_space__clear(&bench->space);
	profile__free(bench->profile);
	free(bench);
}

/* Lines are shown for the library under test alone: the rest depend on how the host was built. */
static inline const char *bench__resolve(struct bench *bench)
{
	struct profile *profile = bench->profile;
	struct named_stack *named =
		stack_resolver__resolve(bench->resolver, &bench->space, &taken.snapshot);
	uint32_t stack = named_stack__add(named, profile);
	FILE *text = fmemopen(bench->text, sizeof(bench->text), "w");

	for (bench->depth = 0; stack; stack = profile__stack_at(profile, stack)->parent) {
		const struct frame *frame = profile__leaf(profile, stack);

		fprintf(text, "%s%s%s", bench->depth++ ? " " : "",
			profile__text(profile, frame->name), frame->inlined ? "(inlined)" : "");
		if (frame->file && strstr(profile__text(profile, frame->file), "source.c"))
			fprintf(text, ":%u", frame->line);
	}
	fclose(text);
	named_stack__free(named);
	return bench->text;
}

static inline void bench__expect(struct bench *bench, const char *pattern)
{
	uint64_t before = bench->profile->lost.truncated_stacks;

	/* The second time is from the cache. */
	for (int i = 0; i < 2; i++) {
		if (fnmatch(pattern, bench__resolve(bench), 0))
			fail_msg("expected %s\n got %.1000s", pattern, bench->text);
	}
	assert_int_equal(bench->profile->lost.truncated_stacks - before,
			 strstr(bench->text, TRUNCATED_FRAME_NAME) ? 2 : 0);
}

static inline void expect_stack(struct fixture *fixture, const char *pattern)
{
	struct bench *bench = bench__new(fixture);

	bench__expect(bench, pattern);
	bench__free(bench);
}

static __attribute__((noinline, unused)) void *run_library(void)
{
	void *library = dlopen("./lib.so", RTLD_NOW);

	assert_non_null(library);
	((run_function *)dlsym(library, "run"))(take_snapshot);
	return library;
}

static inline void expect_from_library(struct fixture *fixture, const char *pattern)
{
	void *library = run_library();

	expect_stack(fixture, pattern);
	dlclose(library);
}
