#include "runtime/jvm/vm.h"

#include "runtime/runtime.h"

#define MAX_SEGMENT_SHIFT 12

static uint64_t read_number(const struct jvm_vm *vm, uint64_t address, size_t size)
{
	uint64_t value = 0;

	return memory_cache__read(vm->memory, address, &value, size) ? value : 0;
}

uint64_t jvm_vm__word(const struct jvm_vm *vm, uint64_t address)
{
	return read_number(vm, address, sizeof(uint64_t));
}

uint64_t jvm_vm__field(const struct jvm_vm *vm, uint64_t object, enum jvm_field field, size_t size)
{
	return read_number(vm, object + vm->layout.values[field], size);
}

bool jvm_vm__copy(const struct jvm_vm *vm, uint64_t address, enum jvm_field size,
		  struct jvm_struct *copy)
{
	copy->layout = &vm->layout;
	copy->size = MIN(vm->layout.values[size], sizeof(copy->bytes));
	return memory_cache__read(vm->memory, address, copy->bytes, copy->size);
}

uint64_t jvm_struct__get(const struct jvm_struct *copy, enum jvm_field field, size_t size)
{
	uint64_t offset = copy->layout->values[field], value = 0;

	if (offset < copy->size && size <= copy->size - offset)
		memcpy(&value, copy->bytes + offset, size);
	return value;
}

/* As it is now, and never from a copy. */
static uint64_t read_global(const struct jvm_vm *vm, enum jvm_global global)
{
	return word_at(vm->memory->process, vm->bias + vm->facts->reader.globals[global]);
}

static bool find_code_heaps(struct jvm_vm *vm)
{
	const uint64_t *values = vm->layout.values;
	uint64_t list = jvm_vm__word(vm, values[CODE_HEAPS]);
	uint64_t items = jvm_vm__field(vm, list, ARRAY_ITEMS, 8);
	uint64_t count = jvm_vm__field(vm, list, ARRAY_LENGTH, 4);

	vm->code_heap_count = MIN(count, JVM_MAX_CODE_HEAPS);
	for (size_t i = 0; i < vm->code_heap_count; i++) {
		uint64_t heap = jvm_vm__word(vm, items + i * sizeof(uint64_t));
		uint64_t memory = heap + values[CODE_HEAP_MEMORY];

		vm->code_heaps[i] = (struct jvm_code_heap){
			.range = { jvm_vm__field(vm, memory, SPACE_START, 8),
				   jvm_vm__field(vm, memory, SPACE_END, 8) },
			.segment_map = jvm_vm__field(vm, heap + values[CODE_HEAP_SEGMENT_MAP],
						     SPACE_START, 8),
			.segment_shift = jvm_vm__field(vm, heap, CODE_HEAP_SEGMENT_SHIFT, 4),
		};
		if (vm->code_heaps[i].segment_shift > MAX_SEGMENT_SHIFT)
			return false;
	}
	return true;
}

bool jvm_vm__has_started(struct jvm_vm *vm)
{
	uint64_t queue;

	if (vm->has_started)
		return true;
	vm->layout = vm->facts->layout;
	/*
	 * The heap is made after the tables are filled in, and the first thread is listed once the
	 * interpreter is complete.
	 */
	if (!vm->facts->is_known || !read_global(vm, JVM_HEAP) ||
	    !jvm_layout__load(&vm->layout, vm->memory->process, vm->bias) ||
	    !jvm_vm__field(vm, jvm_vm__word(vm, vm->layout.values[THREAD_LIST]), THREAD_LIST_LENGTH,
			   4))
		return false;
	queue = jvm_vm__word(vm, vm->layout.values[INTERPRETER_CODE]);
	vm->interpreter.start = jvm_vm__field(vm, queue, QUEUE_BUFFER, 8);
	vm->interpreter.end = vm->interpreter.start + jvm_vm__field(vm, queue, QUEUE_LIMIT, 4);
	vm->call_stub_return = jvm_vm__word(vm, vm->layout.values[CALL_STUB_RETURN]);
	vm->has_started = find_code_heaps(vm) && jvm_vm__code_heap(vm, vm->interpreter.start) &&
			  jvm_vm__code_heap(vm, vm->call_stub_return);
	return vm->has_started;
}

/* It sets these up later than the rest, or never. */
static void catch_up(struct jvm_vm *vm)
{
	const struct jvm_facts *facts = vm->facts;
	uint64_t counter;

	if (facts->continuation_return && !vm->continuation_pc)
		vm->continuation_pc = jvm_vm__word(vm, vm->bias + facts->continuation_return);
	if (facts->thaw_return && !vm->thaw_pc)
		vm->thaw_pc = jvm_vm__word(vm, vm->bias + facts->thaw_return);
	if (vm->unloaded_classes)
		return;
	counter = jvm_vm__word(vm, vm->bias + facts->reader.globals[JVM_UNLOADED_CLASSES]);
	vm->unloaded_classes = counter ? jvm_vm__word(vm, counter + JVM_COUNTER_VALUE) : 0;
}

void jvm_vm__turn_to(struct jvm_vm *vm, uint64_t time_ns)
{
	vm->memory->since_ns = time_ns;
	if (time_ns != JVM_PRESENT)
		catch_up(vm);
}

uint64_t jvm_vm__class_epoch(const struct jvm_vm *vm)
{
	uint64_t unloaded;

	if (!vm->unloaded_classes ||
	    !process__read(vm->memory->process, vm->unloaded_classes, &unloaded, sizeof(unloaded)))
		unloaded = read_global(vm, JVM_UNLOADING_CHANCES) | JVM_COARSE_EPOCH;
	return unloaded + read_global(vm, JVM_REDEFINITIONS) +
	       read_global(vm, JVM_METASPACE_CLEANINGS);
}

const struct jvm_code_heap *jvm_vm__code_heap(const struct jvm_vm *vm, uint64_t address)
{
	for (size_t i = 0; i < vm->code_heap_count; i++) {
		const struct jvm_code_heap *heap = &vm->code_heaps[i];

		if (address >= heap->range.start && address < heap->range.end)
			return heap;
	}
	return NULL;
}
