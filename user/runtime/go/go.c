#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "go_to_do") && facts;
}

const struct runtime go_runtime = { .name = "go", .recognise = recognise };
