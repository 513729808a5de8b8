/*
 * HotSpot describes its own structures for debuggers, in the tables of runtime/vmStructs.cpp. The
 * names are in libjvm's file, but the numbers are filled in when the library is initialised.
 */
#pragma once

#include "target/process.h"

/* The offset of a field, the address of a static one, or the size of a type. */
enum jvm_field {
	HEAP_COLLECTIONS,
	THREAD_ANCHOR,
	THREAD_STACK_BASE,
	THREAD_TLAB,
	THREAD_ALLOCATED,
	THREAD_LIST,
	THREAD_LIST_LENGTH,
	THREAD_LIST_ITEMS,
	TLAB_TOP,
	TLAB_END,
	ANCHOR_PC,
	ANCHOR_FP,
	CALL_WRAPPER_ANCHOR,
	CALL_STUB_RETURN,

	SYMBOL_LENGTH,
	SYMBOL_BODY,
	CLASS_NAME,
	POOL_SIZE,
	POOL_CACHE,
	POOL_HOLDER,
	POOL_LENGTH,
	POOL_SOURCE_FILE,
	METHOD_BODY,
	BODY_SIZE,
	BODY_POOL,
	BODY_WORDS,
	BODY_FLAGS,
	BODY_CODE_SIZE,
	BODY_NAME,

	INTERPRETER_CODE,
	QUEUE_BUFFER,
	QUEUE_LIMIT,
	CODE_HEAPS,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	CODE_HEAP_MEMORY,
	CODE_HEAP_SEGMENT_MAP,
	CODE_HEAP_SEGMENT_SHIFT,
	SPACE_START,
	SPACE_END,
	BLOCK_SIZE,
	BLOCK_USED,
	BLOB_SIZE,
	BLOB_NAME,
	BLOB_LENGTH,
	BLOB_DATA_OFFSET,
	BLOB_FRAME_WORDS,
	BLOB_FRAME_COMPLETE,
	NMETHOD_SIZE,
	NMETHOD_METHOD,
	NMETHOD_ID,
	NMETHOD_STUB_OFFSET,
	NMETHOD_ORIGINAL_PC,
	NMETHOD_PCS_OFFSET,
	PC_DESC_SIZE,
	PC_DESC_PC,
	PC_DESC_SCOPE,

	/* Only some versions have these. */
	FIRST_OPTIONAL_FIELD,
	BLOB_CODE = FIRST_OPTIONAL_FIELD,
	BLOB_CODE_OFFSET,
	BLOB_MUTABLE_DATA,
	BLOB_RELOCATION_SIZE,
	NMETHOD_METADATA_OFFSET,
	NMETHOD_SCOPES,
	NMETHOD_DEPENDENCIES_OFFSET,
	NMETHOD_IMMUTABLE_DATA,
	NMETHOD_SCOPES_OFFSET,
	UPCALL_FRAME_DATA,
	UPCALL_ANCHOR,
	NARROW_OOP_BASE,
	NARROW_OOP_SHIFT,
	JVM_FIELD_COUNT,
};

/* No structure that is read whole is larger. */
#define JVM_MAX_STRUCT 512

struct jvm_layout {
	uint64_t entries[JVM_FIELD_COUNT]; /* where in libjvm each number is; or 0 */
	uint64_t values[JVM_FIELD_COUNT];
};

/* Finds the entries. False if one that every version has is missing. */
bool jvm_layout__find(struct jvm_layout *layout, struct elf_file *file);
/* Reads their values, from a JVM that has started. False if they are not as expected. */
bool jvm_layout__load(struct jvm_layout *layout, const struct process *process, uint64_t bias);

static inline bool jvm_layout__has(const struct jvm_layout *layout, enum jvm_field field)
{
	return layout->entries[field];
}

/* Cut to `size`; empty if it cannot be read. */
void jvm_file_text(const struct elf_file *file, uint64_t address, char *text, size_t size);
