#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "v8_to_do") && facts;
}

const struct runtime v8_runtime = { .name = "v8", .recognise = recognise };
