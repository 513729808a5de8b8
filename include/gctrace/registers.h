/* A thread's registers, numbered as DWARF numbers them, and how functions use them. */
#pragma once

#define REG_BIT(reg) ((register_set)1 << (reg))

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "gctrace/arch/x86_64.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "gctrace/arch/arm64.h"
#else
#error "gctrace runs on x86-64 and arm64"
#endif
