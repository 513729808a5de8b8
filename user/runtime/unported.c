/*
 * Built only for arm64: the runtimes whose own folders read x86-64 code or registers. These rows
 * only know them in a file, so that the user is told why nothing is shown. To port one, take it out
 * of this file and of arch/arm64/arch.mk.
 */
#include "runtime/runtime.h"
#include "target/strings.h"

#define UNPORTED(runtime_name, test)                                                               \
	static bool is_##runtime_name(struct elf_file *file, struct recognition *found)            \
	{                                                                                          \
		(void)found;                                                                       \
		return test;                                                                       \
	}                                                                                          \
	const struct runtime runtime_name##_runtime = { .name = #runtime_name,                     \
							.recognise = is_##runtime_name,            \
							.kind = RUNTIME_UNPORTED }

/* A stripped program still has the answer to `+RTS --info`. */
static bool has_ghc_heading(struct elf_file *file)
{
	return !elf_file__has_section(file, ".symtab") &&
	       !elf_file__has_section(file, ".gopclntab") &&
	       find_string_with(file, "(\"GHC RTS\", \"YES\")");
}

UNPORTED(ghc, has_symbol(file, "stg_gc_noregs") || has_ghc_heading(file));
UNPORTED(julia, has_symbol(file, "ijl_gc_collect") && has_symbol(file, "jl_tls_offset"));
UNPORTED(jvm, has_symbol(file, "gHotSpotVMStructs"));
UNPORTED(go, elf_file__has_section(file, ".noptrdata"));
UNPORTED(cpython, has_symbol(file, "_PyEval_EvalFrameDefault"));
UNPORTED(v8, has_symbol(file, "_ZN2v88internal7Version6major_E"));
UNPORTED(ruby, has_symbol(file, "rb_gc_count"));
UNPORTED(boehm, has_symbol(file, "GC_generic_malloc"));
