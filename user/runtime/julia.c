#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return !file && !facts;
}

const struct runtime julia_runtime = { .name = "julia", .recognise = recognise };
