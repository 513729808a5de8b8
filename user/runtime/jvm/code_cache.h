/* What lies at an address in a JVM's code cache: the size of its frame, and the methods in it. */
#pragma once

#include "runtime/jvm/vm.h"
#include "util/hashmap.h"

#define JVM_NO_BCI UINT32_MAX

/* A method, and the bytecode in it that is being run. */
struct jvm_scope {
	uint64_t method;
	uint32_t bci;
};

enum jvm_place_kind {
	PLACE_IN_STUB,	  /* no Java method's */
	PLACE_IN_ROUTINE, /* a stub that keeps a frame pointer, such as one that copies arrays */
	PLACE_IN_UPCALL,  /* where native code has called Java; `slot` holds an anchor */
	PLACE_AT_CALL,
	PLACE_IN_METHOD,   /* of which only the outermost is known */
	PLACE_DEOPTIMIZED, /* `slot` holds the return address that this one replaced */
};

struct jvm_place {
	enum jvm_place_kind kind;
	bool is_in_prologue;
	uint64_t frame_size; /* with the return address */
	uint64_t slot;	     /* from the frame's stack pointer */

	uint64_t blob;
	uint32_t blob_size;
	uint32_t compile_id; /* 0 for a stub */
	uint32_t used_in_epoch;
	VEC(struct jvm_scope) scopes; /* innermost first */
};

struct jvm_code_cache {
	const struct jvm_vm *vm;
	struct hashmap places;
};

/* NULL unless the code of that moment is still there. The result lasts until the next call. */
const struct jvm_place *jvm_code_cache__find(struct jvm_code_cache *cache,
					     struct jvm_code_moment moment, uint64_t pc);
void jvm_code_cache__clear(struct jvm_code_cache *cache);
