/*
 * The bytes that a JVM has allocated, summed as ThreadMXBean.getTotalThreadAllocatedBytes() does.
 */
#pragma once

#include "runtime/jvm/vm.h"

struct jvm_counter {
	struct memory_cache memory; /* which keeps no copies */
	struct jvm_vm vm;
	uint64_t next_ns; /* a JVM with many threads is asked less often */
};

bool jvm_counter__read(struct jvm_counter *counter, uint64_t *bytes);
