#include "runtime/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "target/usdt.h"
#include "util/text.h"

#define MAX_LACK_SIZE 512

/* The C libraries come late: in a static program, `malloc` may be another allocator's. */
/* clang-format off */
#define FOR_EACH_RUNTIME(X) \
	X(ocaml) X(ghc) X(julia) X(jvm) X(go) X(cpython) X(v8) X(ruby) X(boehm) \
	X(otel_memory) X(jemalloc) X(tcmalloc) X(mimalloc) X(musl) X(glibc) X(custom_malloc)
/* clang-format on */

#define DECLARE(name) extern const struct runtime name##_runtime;
#define ROW(name) &name##_runtime,

FOR_EACH_RUNTIME(DECLARE)
const struct runtime *const builtin_runtimes[] = { FOR_EACH_RUNTIME(ROW) NULL };

void recognition__add(struct recognition *found, const char *prefix,
		      const struct probe_point *points)
{
	for (; points->symbol; points++) {
		vec_push(&found->points, *points);
		vec_last(&found->points)->prefix = prefix;
	}
}

void recognition__add_at(struct recognition *found, uint64_t address, struct probe_point point)
{
	point.address = address;
	point.prefix = "";
	if (address)
		vec_push(&found->points, point);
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

bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

uint64_t word_at(const struct process *process, uint64_t address)
{
	uint64_t word;

	return process__read(process, address, &word, sizeof(word)) ? word : 0;
}

bool has_symbol(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	return elf_file__symbol(file, name, &symbol);
}

bool has_usdt(struct elf_file *file, const char *probe)
{
	usdt_locations locations = { 0 };
	bool found;

	usdt_find(file, probe, &locations);
	found = locations.count;
	vec_free(&locations);
	return found;
}

uint64_t function_named(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	return elf_file__symbol(file, name, &symbol) && symbol.is_function ? symbol.address : 0;
}

bool read_variable(struct elf_file *file, const char *name, void *value, size_t size)
{
	uint64_t address = elf_file__symbol_address(file, name);

	memset(value, 0, size);
	if (address)
		elf_file__read(file, address, value, size);
	return address;
}

struct memory_range symbol_range(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	if (!elf_file__symbol(file, name, &symbol))
		return (struct memory_range){ 0 };
	return (struct memory_range){ symbol.address, symbol.address + symbol.size };
}

void runtime_process__open(struct runtime_process *process, const struct runtime *runtime)
{
	process->reader_state = runtime->reader ? xcalloc(1, sizeof(struct reader_state)) : NULL;
	process->state = runtime->state_size ? xcalloc(1, runtime->state_size) : NULL;
	if (runtime->open)
		runtime->open(process);
}

void runtime_process__close(struct runtime_process *process)
{
	free(process->reader_state);
	free(process->state);
}

void runtime_process__relocate(const struct runtime_process *process, __u64 *address)
{
	*address += *address ? process->bias : 0;
}

uint64_t runtime_process__address(const struct runtime_process *process, const char *name)
{
	uint64_t address = elf_file__symbol_address(process->file, name);

	return address ? address + process->bias : 0;
}
