/* One running JVM: where its variables are, and reading its structures by its own tables. */
#pragma once

#include "gctrace/runtime/jvm.h"
#include "runtime/jvm/layout.h"
#include "target/memory_cache.h"

#define JVM_MAX_CODE_HEAPS 8
#define JVM_PRESENT 0

struct jvm_code_heap {
	struct address_range range;
	uint64_t segment_map;
	unsigned int segment_shift;
};

/* What libjvm says of itself. Addresses are as it numbers them; 0 in versions that have none. */
struct jvm_facts {
	struct jvm_state reader;
	struct jvm_layout layout;
	unsigned int major_version;
	bool is_known; /* so that its threads and their frames can be read */
	uint64_t operation_names;
	uint64_t exited_threads_bytes;
	uint64_t continuation_return;
	uint64_t thaw_return;
};

struct jvm_vm {
	const struct jvm_facts *facts;
	struct memory_cache *memory;
	uint64_t bias;
	struct jvm_layout layout; /* with its values, once it has started */

	/* Known once it has started. */
	bool has_started;
	struct address_range interpreter;
	uint64_t call_stub_return;
	uint64_t unloaded_classes; /* where the count is, unless there is none */
	uint64_t continuation_pc;  /* in the code that calls a virtual thread's first frame; or 0 */
	uint64_t thaw_pc;	   /* what a frame returns to while its caller is frozen; or 0 */
	struct jvm_code_heap code_heaps[JVM_MAX_CODE_HEAPS];
	size_t code_heap_count;
};

/* A copy of one of its structures. */
struct jvm_struct {
	const struct jvm_layout *layout;
	size_t size;
	uint8_t bytes[JVM_MAX_STRUCT];
};

/* Whether it is known, and ready to run Java code. Only then may the rest be called. */
bool jvm_vm__has_started(struct jvm_vm *vm);
/* Says that the reads which follow are for a sample of that time, and so may come from copies. */
void jvm_vm__turn_to(struct jvm_vm *vm, uint64_t time_ns);

/* These give 0 for what cannot be read. `size` is at most 8. */
uint64_t jvm_vm__word(const struct jvm_vm *vm, uint64_t address);
uint64_t jvm_vm__field(const struct jvm_vm *vm, uint64_t object, enum jvm_field field, size_t size);

/* `size` names the size of its type. */
bool jvm_vm__copy(const struct jvm_vm *vm, uint64_t address, enum jvm_field size,
		  struct jvm_struct *copy);
/* 0 if the field lies outside the copy. */
uint64_t jvm_struct__get(const struct jvm_struct *copy, enum jvm_field field, size_t size);

/* What the reader would now put in `class_epoch`. */
uint64_t jvm_vm__class_epoch(const struct jvm_vm *vm);
/* NULL if the address is not in the code cache. */
const struct jvm_code_heap *jvm_vm__code_heap(const struct jvm_vm *vm, uint64_t address);

/* Compressed numbers leave out the zero byte from 20 on. */
static inline bool jvm_vm__avoids_zero(const struct jvm_vm *vm)
{
	return vm->facts->major_version >= 20;
}
