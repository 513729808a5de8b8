/* The runtimes that have a reader: NAME_read() in bpf/runtime/NAME.h. */
#pragma once

#define FOR_EACH_READER(X) X(ocaml) X(ghc) X(julia)
