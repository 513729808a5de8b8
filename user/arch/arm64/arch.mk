BPF_ARCH := arm64
ARCH_LIBS :=
# These read x86-64 code or registers. The unported.c of runtime/ and of inject/ stand in for them.
UNPORTED := ghc julia jvm go cpython v8 ruby boehm
NOT_BUILT := user/arch/x86_64/% user/runtime/interpreter.c \
	$(foreach name,$(UNPORTED),user/runtime/$(name)/% bpf/runtime/$(name).bpf.c) \
	$(filter-out %/unported.c,$(wildcard user/inject/*))
# The unit tests of those, and those that are written in x86-64 instructions.
NOT_BUILT += $(patsubst %,tests/unit/test_%.c,code damaged_elf debug_forms elf_file generated_code ghc_heap \
	ghc_names go_functions julia julia_heap jvm_names seccomp stack)
