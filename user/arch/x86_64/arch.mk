BPF_ARCH := x86
ARCH_LIBS := -lcapstone
NOT_BUILT := user/arch/arm64/% user/%/unported.c
