/* The names of a JVM's classes and methods, as they were when a sample was taken. */
#pragma once

#include "runtime/jvm/encodings.h"
#include "runtime/jvm/vm.h"
#include "util/hashmap.h"

struct snapshot;

/* A method; or a class, which has only the name. */
struct jvm_named {
	char *name;
	char *file; /* or NULL */
	struct address_range bytecode;
	uint64_t pool_cache; /* which its interpreted frames point to */
	jvm_lines lines;

	uint64_t first_read_ns;
	bool was_in_use;
	uint64_t used_in_epoch;
};

struct jvm_metadata {
	const struct jvm_vm *vm;
	struct hashmap methods;
	struct hashmap classes;
};

/* NULL unless it is certain. The result lasts until the next call. */
const struct jvm_named *jvm_metadata__method(struct jvm_metadata *metadata,
					     const struct snapshot *snapshot, uint64_t address);
const struct jvm_named *jvm_metadata__class(struct jvm_metadata *metadata,
					    const struct snapshot *snapshot, uint64_t address);
void jvm_metadata__clear(struct jvm_metadata *metadata);
