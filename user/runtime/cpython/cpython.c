#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "cpython_to_do") && facts;
}

const struct runtime cpython_runtime = { .name = "cpython", .recognise = recognise };
