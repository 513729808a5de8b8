#include "runtime/jvm/operations.h"

#include "runtime/jvm/layout.h"

/* VM_OPS_DO, in runtime/vmOperation.hpp of 17 to 25. The rest are JVM_OTHER. */
static const struct {
	const char *name;
	uint8_t meaning;
} operations[] = {
	{ "GenCollectForAllocation", JVM_MAY_COLLECT | JVM_IS_SERIAL },
	{ "GenCollectFull", JVM_MAY_COLLECT | JVM_IS_SERIAL },
	{ "SerialCollectForAllocation", JVM_MAY_COLLECT | JVM_IS_SERIAL },
	{ "SerialGCCollect", JVM_MAY_COLLECT | JVM_IS_SERIAL },
	{ "ParallelGCFailedAllocation", JVM_MAY_COLLECT },
	{ "ParallelGCSystemGC", JVM_MAY_COLLECT },
	{ "ParallelCollectForAllocation", JVM_MAY_COLLECT },
	{ "ParallelGCCollect", JVM_MAY_COLLECT },
	{ "CollectForMetadataAllocation", JVM_MAY_COLLECT },
	{ "CollectForCodeCacheAllocation", JVM_MAY_COLLECT },

	{ "G1CollectForAllocation", JVM_MAY_COLLECT },
	{ "G1CollectFull", JVM_MAY_COLLECT },
	{ "G1TryInitiateConcMark", JVM_MAY_COLLECT },
	{ "G1PauseRemark", JVM_REMARK },
	{ "G1PauseCleanup", JVM_CLEANUP },
	/* Both of those, in the first updates of 17. */
	{ "G1Concurrent", JVM_REMARK },

	/* ZGC with one generation. Its names start with X where the JVM has both kinds. */
	{ "ZMarkStart", JVM_MARK_START },
	{ "ZMarkEnd", JVM_MARK_END },
	{ "ZRelocateStart", JVM_RELOCATE_START },
	{ "XMarkStart", JVM_MARK_START },
	{ "XMarkEnd", JVM_MARK_END },
	{ "XRelocateStart", JVM_RELOCATE_START },
	{ "ZMarkStartYoung", JVM_YOUNG_MARK_START },
	{ "ZMarkEndYoung", JVM_YOUNG_MARK_END },
	{ "ZRelocateStartYoung", JVM_YOUNG_RELOCATE_START },
	{ "ZMarkStartYoungAndOld", JVM_OLD_MARK_START },
	{ "ZMarkEndOld", JVM_OLD_MARK_END },
	{ "ZRelocateStartOld", JVM_OLD_RELOCATE_START },

	{ "ShenandoahInitMark", JVM_INIT_MARK },
	{ "ShenandoahFinalMarkStartEvac", JVM_FINAL_MARK },
	{ "ShenandoahInitUpdateRefs", JVM_INIT_UPDATE_REFS },
	{ "ShenandoahFinalUpdateRefs", JVM_FINAL_UPDATE_REFS },
	{ "ShenandoahFinalRoots", JVM_FINAL_ROOTS },
	{ "ShenandoahDegeneratedGC", JVM_DEGENERATED },
	{ "ShenandoahFullGC", JVM_FULL },

	{ "ThreadDump", JVM_THREAD_DUMP },
	{ "PrintThreads", JVM_THREAD_DUMP },
	{ "PrintJNI", JVM_THREAD_DUMP },
	{ "FindDeadlocks", JVM_THREAD_DUMP },
	{ "GetAllStackTraces", JVM_THREAD_DUMP },
	{ "GetThreadListStackTraces", JVM_THREAD_DUMP },
	{ "HeapDumper", JVM_HEAP_DUMP },
	{ "GC_HeapInspection", JVM_HEAP_INSPECTION },
	{ "HeapWalkOperation", JVM_HEAP_INSPECTION },
	{ "HeapIterateOperation", JVM_HEAP_INSPECTION },
	{ "DeoptimizeFrame", JVM_DEOPTIMIZE },
	{ "DeoptimizeAll", JVM_DEOPTIMIZE },
	{ "DeoptimizeTheWorld", JVM_DEOPTIMIZE },
	{ "RedefineClasses", JVM_REDEFINE_CLASSES },
	{ "EnableBiasedLocking", JVM_BIASED_LOCKING },
	{ "BulkRevokeBias", JVM_BIASED_LOCKING },
	{ "Cleanup", JVM_HOUSEKEEPING },
	{ "ICBufferFull", JVM_HOUSEKEEPING },
	{ "CleanClassLoaderDataMetaspaces", JVM_HOUSEKEEPING },
	{ "RehashStringTable", JVM_HOUSEKEEPING },
	{ "RehashSymbolTable", JVM_HOUSEKEEPING },
	{ "JFRCheckpoint", JVM_FLIGHT_RECORDER },
	{ "JFRSafepointClear", JVM_FLIGHT_RECORDER },
	{ "JFRSafepointWrite", JVM_FLIGHT_RECORDER },
	{ "JFROldObject", JVM_FLIGHT_RECORDER },
};

static uint8_t meaning_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (!strcmp(operations[i].name, name))
			return operations[i].meaning;
	}
	return JVM_OTHER;
}

bool jvm_find_operations(struct elf_file *file, struct jvm_state *state)
{
	uint64_t counts = elf_file__symbol_address(file, "_ZN16SafepointTracing9_op_countE");
	uint64_t names[JVM_MAX_OPERATIONS];
	bool has_collections = false;
	struct elf_symbol table;

	if (!counts || !elf_file__symbol(file, JVM_OPERATION_NAMES, &table) ||
	    table.size > sizeof(names) ||
	    elf_file__read(file, table.address, names, table.size) != table.size)
		return false;
	for (size_t type = 0; type < table.size / sizeof(*names); type++) {
		uint32_t count = (uint32_t)(counts + type * sizeof(uint64_t));
		char name[64];

		jvm_file_text(file, names[type], name, sizeof(name));
		state->operations[type] = meaning_of(name);
		has_collections |= state->operations[type] & JVM_MAY_COLLECT;
		if (!strcmp(name, "RedefineClasses"))
			state->globals[JVM_REDEFINITIONS] = count;
		else if (!strcmp(name, "CleanClassLoaderDataMetaspaces"))
			state->globals[JVM_METASPACE_CLEANINGS] = count;
	}
	return has_collections;
}

void jvm_name_operation(struct elf_file *file, uint64_t table, uint64_t type, char *name,
			size_t size)
{
	uint64_t text = 0;

	name[0] = '\0';
	if (type < JVM_MAX_OPERATIONS &&
	    elf_file__read(file, table + type * sizeof(text), &text, sizeof(text)))
		jvm_file_text(file, text, name, size);
}
