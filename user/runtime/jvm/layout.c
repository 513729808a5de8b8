#include "runtime/jvm/layout.h"

#include "gctrace/runtime/jvm.h"
#include "runtime/runtime.h"

#define MAX_ENTRIES 4096
#define MAX_NAME 64

/* VMStructEntry and VMTypeEntry, in runtime/vmStructs.hpp of 17 to 25 */
struct field_entry {
	uint64_t type_name;
	uint64_t field_name;
	uint64_t type_string;
	int32_t is_static;
	uint64_t offset;
	uint64_t address;
};

struct type_entry {
	uint64_t name;
	uint64_t superclass_name;
	int32_t traits[3];
	uint64_t size;
};

/* A field that was renamed or moved has several rows. A row with no name is the type's size. */
static const struct wanted {
	const char *type;
	const char *name;
	enum jvm_field field;
	bool is_static;
} wanted[] = {
	{ "CollectedHeap", "_total_collections", HEAP_COLLECTIONS, false },
	{ "JavaThread", "_anchor", THREAD_ANCHOR, false },
	{ "JavaThread", "_stack_base", THREAD_STACK_BASE, false },
	{ "Thread", "_tlab", THREAD_TLAB, false },
	{ "Thread", "_allocated_bytes", THREAD_ALLOCATED, false },
	{ "ThreadsSMRSupport", "_java_thread_list", THREAD_LIST, true },
	{ "ThreadsList", "_length", THREAD_LIST_LENGTH, false },
	{ "ThreadsList", "_threads", THREAD_LIST_ITEMS, false },
	{ "ThreadLocalAllocBuffer", "_top", TLAB_TOP, false },
	{ "ThreadLocalAllocBuffer", "_end", TLAB_END, false },
	{ "JavaFrameAnchor", "_last_Java_pc", ANCHOR_PC, false },
	{ "JavaFrameAnchor", "_last_Java_fp", ANCHOR_FP, false },
	{ "JavaCallWrapper", "_anchor", CALL_WRAPPER_ANCHOR, false },
	{ "StubRoutines", "_call_stub_return_address", CALL_STUB_RETURN, true },

	{ "Symbol", "_length", SYMBOL_LENGTH, false },
	{ "Symbol", "_body", SYMBOL_BODY, false },
	{ "Klass", "_name", CLASS_NAME, false },
	{ "ConstantPool", NULL, POOL_SIZE, false },
	{ "ConstantPool", "_cache", POOL_CACHE, false },
	{ "ConstantPool", "_pool_holder", POOL_HOLDER, false },
	{ "ConstantPool", "_length", POOL_LENGTH, false },
	{ "ConstantPool", "_source_file_name_index", POOL_SOURCE_FILE, false },
	{ "Method", "_constMethod", METHOD_BODY, false },
	{ "ConstMethod", NULL, BODY_SIZE, false },
	{ "ConstMethod", "_constants", BODY_POOL, false },
	{ "ConstMethod", "_constMethod_size", BODY_WORDS, false },
	{ "ConstMethod", "_flags", BODY_FLAGS, false },
	{ "ConstMethod", "_flags._flags", BODY_FLAGS, false },
	{ "ConstMethod", "_code_size", BODY_CODE_SIZE, false },
	{ "ConstMethod", "_name_index", BODY_NAME, false },

	{ "AbstractInterpreter", "_code", INTERPRETER_CODE, true },
	{ "StubQueue", "_stub_buffer", QUEUE_BUFFER, false },
	{ "StubQueue", "_buffer_limit", QUEUE_LIMIT, false },
	{ "CodeCache", "_heaps", CODE_HEAPS, true },
	{ "GrowableArrayBase", "_len", ARRAY_LENGTH, false },
	{ "GrowableArray<int>", "_data", ARRAY_ITEMS, false },
	{ "CodeHeap", "_memory", CODE_HEAP_MEMORY, false },
	{ "CodeHeap", "_segmap", CODE_HEAP_SEGMENT_MAP, false },
	{ "CodeHeap", "_log2_segment_size", CODE_HEAP_SEGMENT_SHIFT, false },
	{ "VirtualSpace", "_low_boundary", SPACE_START, false },
	{ "VirtualSpace", "_high_boundary", SPACE_END, false },
	{ "HeapBlock", NULL, BLOCK_SIZE, false },
	{ "HeapBlock::Header", "_used", BLOCK_USED, false },
	{ "CodeBlob", NULL, BLOB_SIZE, false },
	{ "CodeBlob", "_name", BLOB_NAME, false },
	{ "CodeBlob", "_size", BLOB_LENGTH, false },
	{ "CodeBlob", "_data_offset", BLOB_DATA_OFFSET, false },
	{ "CodeBlob", "_frame_size", BLOB_FRAME_WORDS, false },
	{ "CodeBlob", "_frame_complete_offset", BLOB_FRAME_COMPLETE, false },
	{ "CodeBlob", "_code_begin", BLOB_CODE, false },
	{ "CodeBlob", "_code_offset", BLOB_CODE_OFFSET, false },
	{ "CodeBlob", "_mutable_data", BLOB_MUTABLE_DATA, false },
	{ "CodeBlob", "_relocation_size", BLOB_RELOCATION_SIZE, false },
	{ "CompiledMethod", "_method", NMETHOD_METHOD, false },
	{ "CompiledMethod", "_scopes_data_begin", NMETHOD_SCOPES, false },
	{ "nmethod", NULL, NMETHOD_SIZE, false },
	{ "nmethod", "_method", NMETHOD_METHOD, false },
	{ "nmethod", "_compile_id", NMETHOD_ID, false },
	{ "nmethod", "_stub_offset", NMETHOD_STUB_OFFSET, false },
	{ "nmethod", "_orig_pc_offset", NMETHOD_ORIGINAL_PC, false },
	{ "nmethod", "_scopes_pcs_offset", NMETHOD_PCS_OFFSET, false },
	{ "nmethod", "_metadata_offset", NMETHOD_METADATA_OFFSET, false },
	{ "nmethod", "_dependencies_offset", NMETHOD_DEPENDENCIES_OFFSET, false },
	{ "nmethod", "_immutable_data", NMETHOD_IMMUTABLE_DATA, false },
	{ "nmethod", "_scopes_data_offset", NMETHOD_SCOPES_OFFSET, false },
	{ "PcDesc", NULL, PC_DESC_SIZE, false },
	{ "PcDesc", "_pc_offset", PC_DESC_PC, false },
	{ "PcDesc", "_scope_decode_offset", PC_DESC_SCOPE, false },
	{ "UpcallStub", "_frame_data_offset", UPCALL_FRAME_DATA, false },
	{ "UpcallStub::FrameData", "jfa", UPCALL_ANCHOR, false },
	{ "CompressedOops", "_narrow_oop._base", NARROW_OOP_BASE, true },
	{ "CompressedOops", "_narrow_oop._shift", NARROW_OOP_SHIFT, true },
	{ "CompressedOops", "_base", NARROW_OOP_BASE, true },
	{ "CompressedOops", "_shift", NARROW_OOP_SHIFT, true },
};

void jvm_file_text(const struct elf_file *file, uint64_t address, char *text, size_t size)
{
	text[elf_file__read(file, address, text, size - 1)] = '\0';
}

/* Returns how many entries there may be. The caller frees them. */
static size_t read_table(struct elf_file *file, const char *name, size_t stride, uint64_t *address,
			 void **entries)
{
	*entries = xmalloc(MAX_ENTRIES * stride);
	read_variable(file, name, address, sizeof(*address));
	return elf_file__read(file, *address, *entries, MAX_ENTRIES * stride) / stride;
}

static void find_fields(struct jvm_layout *layout, struct elf_file *file)
{
	char type[MAX_NAME] = "", name[MAX_NAME];
	struct field_entry *entries;
	uint64_t table;
	size_t count =
		read_table(file, "gHotSpotVMStructs", sizeof(*entries), &table, (void **)&entries);

	for (size_t i = 0; i < count && entries[i].type_name; i++) {
		if (!i || entries[i].type_name != entries[i - 1].type_name)
			jvm_file_text(file, entries[i].type_name, type, sizeof(type));
		name[0] = '\0';
		for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++) {
			if (!row->name || strcmp(row->type, type))
				continue;
			if (!name[0])
				jvm_file_text(file, entries[i].field_name, name, sizeof(name));
			if (!strcmp(row->name, name))
				layout->entries[row->field] =
					table + i * sizeof(*entries) +
					(row->is_static ? offsetof(struct field_entry, address)
							: offsetof(struct field_entry, offset));
		}
	}
	free(entries);
}

static void find_sizes(struct jvm_layout *layout, struct elf_file *file)
{
	struct type_entry *entries;
	char type[MAX_NAME];
	uint64_t table;
	size_t count =
		read_table(file, "gHotSpotVMTypes", sizeof(*entries), &table, (void **)&entries);

	for (size_t i = 0; i < count && entries[i].name; i++) {
		jvm_file_text(file, entries[i].name, type, sizeof(type));
		for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++) {
			if (!row->name && !strcmp(row->type, type))
				layout->entries[row->field] = table + i * sizeof(*entries) +
							      offsetof(struct type_entry, size);
		}
	}
	free(entries);
}

/* Where a compiled method keeps its debug information: in itself, or from 23 on in two parts. */
static bool has_debug_information(const struct jvm_layout *layout)
{
	const uint64_t *has = layout->entries;

	if (!has[NMETHOD_IMMUTABLE_DATA])
		return has[BLOB_CODE] && has[NMETHOD_SCOPES] && has[NMETHOD_DEPENDENCIES_OFFSET] &&
		       has[NMETHOD_METADATA_OFFSET];
	return has[BLOB_CODE_OFFSET] && has[NMETHOD_SCOPES_OFFSET] &&
	       (has[BLOB_MUTABLE_DATA] ? has[BLOB_RELOCATION_SIZE] : has[NMETHOD_METADATA_OFFSET]);
}

bool jvm_layout__find(struct jvm_layout *layout, struct elf_file *file)
{
	*layout = (struct jvm_layout){ 0 };
	find_fields(layout, file);
	find_sizes(layout, file);
	for (int field = 0; field < FIRST_OPTIONAL_FIELD; field++) {
		if (!jvm_layout__has(layout, field))
			return false;
	}
	return has_debug_information(layout);
}

bool jvm_layout__load(struct jvm_layout *layout, const struct process *process, uint64_t bias)
{
	uint64_t *values = layout->values;

	for (int field = 0; field < JVM_FIELD_COUNT; field++) {
		if (jvm_layout__has(layout, field) &&
		    !process__read(process, bias + layout->entries[field], &values[field],
				   sizeof(*values)))
			return false;
	}
	return values[TLAB_TOP] == offsetof(struct jvm_tlab, top) &&
	       values[TLAB_END] == offsetof(struct jvm_tlab, end) &&
	       values[ANCHOR_PC] == offsetof(struct jvm_anchor, pc) &&
	       values[ANCHOR_FP] == offsetof(struct jvm_anchor, fp) && values[PC_DESC_SIZE] &&
	       values[PC_DESC_SIZE] <= JVM_MAX_STRUCT;
}
