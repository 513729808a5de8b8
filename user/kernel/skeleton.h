/* What goes before a generated skeleton. */
#pragma once

#include <bpf/libbpf.h>

/* The analyzer takes it that no function from a system header frees its argument. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton free
#endif
