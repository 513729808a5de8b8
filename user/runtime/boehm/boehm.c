#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "boehm_to_do") && facts;
}

const struct runtime boehm_runtime = { .name = "boehm", .recognise = recognise };
