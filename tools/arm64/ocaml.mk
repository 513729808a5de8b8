# OCaml's workloads alone: reading the whole Makefile takes a minute under emulation.

WORKLOAD_SRC := tests/workloads
include $(WORKLOAD_SRC)/ocaml/ocaml.mk

.DEFAULT_GOAL := all
.PHONY: all
all: $(WORKLOADS)
