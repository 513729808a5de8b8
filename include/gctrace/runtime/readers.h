/* The runtimes that have a reader: NAME_read() in bpf/runtime/NAME.h. */
#pragma once

#include "gctrace/registers.h"

#ifdef ARCH_X86_64
#define FOR_EACH_READER(X) X(ocaml) X(ghc) X(julia) X(jvm) X(go) X(boehm) FOR_EACH_INTERPRETER(X)

/* Those that write their frames down too: NAME_step(). */
#define FOR_EACH_INTERPRETER(X) X(cpython) X(ruby) X(v8)
#else
#define FOR_EACH_READER(X) X(ocaml)
#define FOR_EACH_INTERPRETER(X)
#endif
