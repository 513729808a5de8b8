/* HotSpot, in libjvm. The symbols are in its .symtab, which JDKs ship with. */
#include <stdio.h>

#include "runtime/jvm/continuations.h"
#include "runtime/jvm/counter.h"
#include "runtime/jvm/java_stack.h"
#include "runtime/jvm/operations.h"
#include "runtime/runtime.h"
#include "util/text.h"

#define OLDEST_KNOWN 17
#define NEWEST_KNOWN 25

#define SAFEPOINT_BEGIN "_ZN14RuntimeService22record_safepoint_beginEl"
#define SAFEPOINT_END "_ZN14RuntimeService20record_safepoint_endEl"
#define NEW_TLAB                                                                                   \
	"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread"
#define OUTSIDE_TLAB                                                                               \
	"_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread"
/* Up to 19, it lets generated code allocate in eden by itself. */
#define EDEN_TOP "_ZNK16GenCollectedHeap8top_addrEv"

static const struct probe_point pause_points[] = {
	{ SAFEPOINT_BEGIN, PAUSE_BEGIN, .id = JVM_SAFEPOINT_BEGIN },
	{ SAFEPOINT_END, PAUSE_END, .id = JVM_SAFEPOINT_END },
	{ 0 },
};

/* These feed the flight recorder, and are called whether or not that is on. */
static const struct probe_point allocation_points[] = {
	{ NEW_TLAB, ALLOCATES, .id = JVM_NEW_TLAB, .operands = { ARG(0), ARG(3), ARG(4), ARG(2) } },
	{ OUTSIDE_TLAB, ALLOCATES, .id = JVM_OUTSIDE_TLAB, .operands = { ARG(0), ARG(2), ARG(3) },
	  .is_direct = true },
	{ 0 },
};

/* Where one has several rows, the first that the file has counts. */
static const struct {
	enum jvm_global global;
	const char *symbol;
} global_symbols[] = {
	{ JVM_OPERATION_TYPE, "_ZN16SafepointTracing13_current_typeE" },
	{ JVM_BEGIN_TIME, "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE" },
	{ JVM_STOPPED_TIME, "_ZN16SafepointTracing28_last_safepoint_sync_time_nsE" },
	{ JVM_END_TIME, "_ZN16SafepointTracing27_last_safepoint_end_time_nsE" },
	{ JVM_HEAP, "_ZN8Universe14_collectedHeapE" },
	{ JVM_OPERATION, "_ZN8VMThread17_cur_vm_operationE" },
	{ JVM_JAVA_THREAD_VTABLE, "_ZTV10JavaThread" },
	{ JVM_COMPILE_ID, "_ZN13CompileBroker15_compilation_idE" },
	{ JVM_UNLOADED_CLASSES, "_ZN19ClassLoadingService23_classes_unloaded_countE" },
	/* Up to 19 a sweeper frees code. From 20 on the collector does, as it unloads classes. */
	{ JVM_CODE_EPOCH, "_ZN14NMethodSweeper11_traversalsE" },
	{ JVM_CODE_EPOCH, "_ZN9CodeCache9_gc_epochE" },
	{ JVM_UNLOADING_CHANCES, "_ZN9CodeCache9_gc_epochE" },
	{ JVM_UNLOADING_CHANCES, "_ZN20SafepointSynchronize18_safepoint_counterE" },
};

/* An object points past the first two words of its class's table. */
#define VTABLE_HEADER 16

enum support {
	SUPPORTS_NOTHING,
	SUPPORTS_PAUSES,
	SUPPORTS_ALL,
};

struct jvm_names {
	const struct language_target *target;
	struct memory_cache memory;
	struct jvm_vm vm;
	struct jvm_walker walker;
};

static unsigned int version_part(struct elf_file *file, const char *symbol)
{
	uint32_t value;

	read_variable(file, symbol, &value, sizeof(value));
	return value;
}

static unsigned int major_version(struct elf_file *file)
{
	return version_part(file, "_ZN19Abstract_VM_Version17_vm_major_versionE");
}

static void find_version(struct elf_file *file, char *version, size_t size)
{
	if (major_version(file))
		snprintf(version, size, "%u.%u.%u", major_version(file),
			 version_part(file, "_ZN19Abstract_VM_Version17_vm_minor_versionE"),
			 version_part(file, "_ZN19Abstract_VM_Version20_vm_security_versionE"));
}

static enum support describe(struct elf_file *file, struct jvm_facts *jvm)
{
	uint32_t *globals = jvm->reader.globals;
	const uint64_t *entries = jvm->layout.entries;
	bool is_known = jvm_layout__find(&jvm->layout, file);

	for (size_t i = 0; i < ARRAY_SIZE(global_symbols); i++) {
		uint32_t *global = &globals[global_symbols[i].global];

		*global = *global
				  ?: (uint32_t)elf_file__symbol_address(file,
									global_symbols[i].symbol);
	}
	globals[JVM_OFFSET_OF_COLLECTIONS] = (uint32_t)entries[HEAP_COLLECTIONS];
	jvm->major_version = major_version(file);
	if (jvm->major_version < OLDEST_KNOWN || !jvm_find_operations(file, &jvm->reader) ||
	    !has_symbol(file, SAFEPOINT_BEGIN) || !has_symbol(file, SAFEPOINT_END) ||
	    !entries[HEAP_COLLECTIONS])
		return SUPPORTS_NOTHING;
	for (int i = 0; i < JVM_OFFSET_OF_COLLECTIONS; i++) {
		if (!globals[i] && i <= JVM_HEAP)
			return SUPPORTS_NOTHING;
		is_known &= globals[i] != 0;
	}
	if (!is_known || jvm->major_version > NEWEST_KNOWN)
		return SUPPORTS_PAUSES;
	globals[JVM_JAVA_THREAD_VTABLE] += VTABLE_HEADER;
	globals[JVM_OFFSET_OF_ANCHOR] = (uint32_t)entries[THREAD_ANCHOR];
	globals[JVM_OFFSET_OF_STACK_BASE] = (uint32_t)entries[THREAD_STACK_BASE];
	globals[JVM_OFFSET_OF_TLAB] = (uint32_t)entries[THREAD_TLAB];
	globals[JVM_OFFSET_OF_ALLOCATED] = (uint32_t)entries[THREAD_ALLOCATED];
	jvm->exited_threads_bytes =
		elf_file__symbol_address(file, "_ZN13ThreadService23_exited_allocated_bytesE");
	jvm_find_continuations(file, jvm);
	if (has_symbol(file, EDEN_TOP)) {
		jvm->reader.uses_tlab = (uint32_t)elf_file__symbol_address(file, "UseTLAB");
		jvm->reader.uses_serial = (uint32_t)elf_file__symbol_address(file, "UseSerialGC");
		jvm->reader.uses_parallel =
			(uint32_t)elf_file__symbol_address(file, "UseParallelGC");
	}
	return SUPPORTS_ALL;
}

static void open_process(struct runtime_process *process)
{
	const struct jvm_facts *facts = process->own_facts;
	struct jvm_state *state = process->reader_state;
	struct jvm_counter *counter = process->state;

	*state = facts->reader;
	state->bias = process->bias;
	counter->memory.process = process->process;
	counter->vm = (struct jvm_vm){ facts, &counter->memory, .bias = process->bias };
}

static bool read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	return jvm_counter__read(process->state, bytes);
}

static void *open_names(const struct language_target *target)
{
	struct jvm_names *jvm = xmalloc(sizeof(*jvm));

	*jvm = (struct jvm_names){
		.target = target,
		.memory.process = target->process,
		.vm = { target->facts, &jvm->memory, .bias = target->bias },
		.walker = { &jvm->vm, .metadata.vm = &jvm->vm, .code.vm = &jvm->vm },
	};
	return jvm;
}

static void close_names(void *context)
{
	struct jvm_names *jvm = context;

	jvm_metadata__clear(&jvm->walker.metadata);
	jvm_code_cache__clear(&jvm->walker.code);
	memory_cache__clear(&jvm->memory);
	free(jvm);
}

static void add_operation(const struct jvm_names *jvm, uint64_t type, struct stack_builder *builder)
{
	char operation[64], name[80];

	jvm_name_operation(jvm->target->file, jvm->vm.facts->operation_names, type, operation,
			   sizeof(operation));
	snprintf(name, sizeof(name), "[safepoint %s]", operation);
	stack_builder__add(builder, &(struct named_frame){ .name = name });
}

static bool walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	const struct jvm_details *details = snapshot->details;
	struct jvm_names *jvm = context;

	if (snapshot->probe_id == JVM_SAFEPOINT_END) {
		add_operation(jvm, details->operation, builder);
		/* The JVM asked for it by itself. */
		if (!details->thread)
			return true;
	}
	return jvm_walker__walk(&jvm->walker, snapshot, builder);
}

/* The unwinding of native frames ends with this one, and the Java frames follow it. */
static void name_generated(void *context, uint64_t ip, struct frame_sink *sink)
{
	struct jvm_names *jvm = context;

	if (jvm_vm__code_heap(&jvm->vm, ip))
		sink->add(sink, &(struct named_frame){ .name = "[call from Java]" });
}

/* These are seen only where the thread has no Java frame. */
static bool is_internal(const char *name)
{
	return text_starts_with(name, "AllocTracer::") || text_starts_with(name, "MemAllocator::");
}

static void name_type(void *context, const struct snapshot *snapshot, char *name, size_t size)
{
	const struct jvm_details *details = snapshot->details;
	struct jvm_names *jvm = context;
	const struct jvm_named *class;

	if (!jvm_vm__has_started(&jvm->vm))
		return;
	jvm_vm__turn_to(&jvm->vm, snapshot->time_ns);
	class = jvm_metadata__class(&jvm->walker.metadata, snapshot, details->object_class);
	jvm_vm__turn_to(&jvm->vm, JVM_PRESENT);
	snprintf(name, size, "%s", class ? class->name : "");
}

static bool recognise(struct elf_file *file, struct recognition *found)
{
	struct jvm_facts *jvm = found->own_facts;
	enum support support;
	const char *version;

	/* Both survive strip. */
	if (!has_symbol(file, "gHotSpotVMStructs") || !has_symbol(file, "JNI_CreateJavaVM"))
		return false;
	find_version(file, found->facts.version, sizeof(found->facts.version));
	version = found->facts.version[0] ? found->facts.version : "of this version";
	support = describe(file, jvm);
	jvm->is_known = support == SUPPORTS_ALL;
	jvm->operation_names = elf_file__symbol_address(file, JVM_OPERATION_NAMES);
	if (support >= SUPPORTS_PAUSES)
		recognition__add(found, "", pause_points);

	if (!has_symbol(file, "_ZN8Universe14_collectedHeapE")) {
		runtime_facts__lack(
			&found->facts,
			"The JVM's libjvm.so is stripped, so neither its pauses nor its allocations are traced. Install its debug symbols.");
	} else if (support < SUPPORTS_ALL) {
		runtime_facts__lack(
			&found->facts,
			"gctrace knows HotSpot %d to %d, but not this build of HotSpot %s: %s.",
			OLDEST_KNOWN, NEWEST_KNOWN, version,
			support == SUPPORTS_PAUSES
				? "its pauses are timed, but a new kind would count as another stop; allocations on its heap are not traced, and Java frames have no names"
				: "neither its pauses nor its allocations are traced");
	} else if (!has_symbol(file, NEW_TLAB) || !has_symbol(file, OUTSIDE_TLAB)) {
		found->facts.counts_bytes = true;
		runtime_facts__lack(
			&found->facts,
			"This build of the JVM has no AllocTracer to probe, so its allocations have a total but no stacks.");
	} else {
		recognition__add(found, "", allocation_points);
	}
	return true;
}

extern const struct reader_image jvm_reader;

const struct runtime jvm_runtime = {
	.name = "jvm",
	.kind = RUNTIME_COLLECTOR,
	.pause_kinds = {
		[JVM_OTHER] = { "other", .is_other_stop = true },
		[JVM_THREAD_DUMP] = { "thread-dump", .is_other_stop = true },
		[JVM_HEAP_DUMP] = { "heap-dump", .is_other_stop = true },
		[JVM_HEAP_INSPECTION] = { "heap-inspection", .is_other_stop = true },
		[JVM_DEOPTIMIZE] = { "deoptimize", .is_other_stop = true },
		[JVM_REDEFINE_CLASSES] = { "redefine-classes", .is_other_stop = true },
		[JVM_BIASED_LOCKING] = { "biased-locking", .is_other_stop = true },
		[JVM_HOUSEKEEPING] = { "housekeeping", .is_other_stop = true },
		[JVM_FLIGHT_RECORDER] = { "flight-recorder", .is_other_stop = true },
		[JVM_COLLECTION_DECLINED] = { "no-collection", .is_other_stop = true },
		[JVM_YOUNG] = { "young" },
		[JVM_FULL] = { "full" },
		[JVM_REMARK] = { "remark" },
		[JVM_CLEANUP] = { "cleanup" },
		[JVM_MARK_START] = { "mark-start" },
		[JVM_MARK_END] = { "mark-end" },
		[JVM_RELOCATE_START] = { "relocate-start" },
		[JVM_YOUNG_MARK_START] = { "young-mark-start" },
		[JVM_YOUNG_MARK_END] = { "young-mark-end" },
		[JVM_YOUNG_RELOCATE_START] = { "young-relocate-start" },
		[JVM_OLD_MARK_START] = { "old-mark-start" },
		[JVM_OLD_MARK_END] = { "old-mark-end" },
		[JVM_OLD_RELOCATE_START] = { "old-relocate-start" },
		[JVM_INIT_MARK] = { "init-mark" },
		[JVM_FINAL_MARK] = { "final-mark" },
		[JVM_INIT_UPDATE_REFS] = { "init-update-refs" },
		[JVM_FINAL_UPDATE_REFS] = { "final-update-refs" },
		[JVM_FINAL_ROOTS] = { "final-roots" },
		[JVM_DEGENERATED] = { "degenerated" },
	},
	.recognise = recognise,
	.facts_size = sizeof(struct jvm_facts),
	.state_size = sizeof(struct jvm_counter),
	.reader = &jvm_reader,
	.program_name = "java",
	.open = open_process,
	.read_allocated = read_allocated,
	.language = {
		.open = open_names,
		.close = close_names,
		.name_generated = name_generated,
		.walk = walk,
		.is_internal = is_internal,
		.name_type = name_type,
	},
};
