#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "jvm_to_do") && facts;
}

const struct runtime jvm_runtime = { .name = "jvm", .recognise = recognise };
