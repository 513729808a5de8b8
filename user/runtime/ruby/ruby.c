#include "runtime/runtime.h"

static bool recognise(struct elf_file *file, struct runtime_facts *facts)
{
	return has_symbol(file, "ruby_to_do") && facts;
}

const struct runtime ruby_runtime = { .name = "ruby", .recognise = recognise };
