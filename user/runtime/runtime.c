#include "runtime/runtime.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_LACK_SIZE 512

/*
 * The C libraries come late: in a static program, `malloc` may be another allocator's. Then any
 * other malloc.
 */
#define FOR_EACH_RUNTIME(X)                                                                        \
	X(ocaml)                                                                                   \
	X(ghc)                                                                                     \
	X(julia)                                                                                   \
	X(jvm)                                                                                     \
	X(go)                                                                                      \
	X(cpython)                                                                                 \
	X(v8)                                                                                      \
	X(ruby)                                                                                    \
	X(boehm)                                                                                   \
	X(otel_memory) X(jemalloc) X(tcmalloc) X(mimalloc) X(musl) X(glibc) X(custom_malloc)

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ROW(name) &name##_runtime,

FOR_EACH_RUNTIME(DECLARE)
const struct runtime *const builtin_runtimes[] = { FOR_EACH_RUNTIME(ROW) NULL };

void runtime_facts__add(struct runtime_facts *facts, const char *prefix,
			const struct probe_point *points)
{
	int used = 0;

	while (facts->groups[used].points) {
		used++;
		assert(used < MAX_POINT_GROUPS);
	}
	facts->groups[used] = (struct point_group){ prefix, points };
}

void runtime_facts__add_found(struct runtime_facts *facts, struct probe_point point)
{
	int used = 0;

	while (facts->found_points[used].symbol) {
		used++;
		assert(used < MAX_FOUND_POINTS - 1);
	}
	facts->found_points[used] = point;
}

void runtime_facts__lack(struct runtime_facts *facts, const char *format, ...)
{
	static const char overflow[] = "More is missing than can be listed.";
	size_t used = strlen(facts->problem);
	char sentence[MAX_LACK_SIZE];
	const char *added = sentence;
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	if (strstr(facts->problem, sentence) || strstr(facts->problem, overflow))
		return;
	if (used + 1 + strlen(sentence) + 1 + sizeof(overflow) > sizeof(facts->problem))
		added = overflow;
	stpcpy(stpcpy(facts->problem + used, used ? " " : ""), added);
}

bool has_symbol(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	return elf_file__symbol(file, name, &symbol);
}

bool is_alias(struct elf_file *file, const char *name, const char *other)
{
	struct elf_symbol first, second;

	return elf_file__symbol(file, name, &first) && elf_file__symbol(file, other, &second) &&
	       first.address == second.address;
}

uint64_t runtime_process__address(const struct runtime_process *process, const char *name)
{
	uint64_t address = elf_file__symbol_address(process->file, name);

	return address ? address + process->bias : 0;
}
