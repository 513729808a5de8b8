#include "runtime/jvm/counter.h"

#include "util/clock.h"

#define MAX_THREADS 65536
#define MAX_TRIES 3
/* A thread takes about a microsecond to read, so this spends a thousandth of the time. */
#define FEW_THREADS 100
#define REST_PER_THREAD_NS NS_PER_MS

/* The count leaves out the TLAB that is in use. Both are read at once, since bytes move across. */
static bool add_thread(const struct jvm_vm *vm, uint64_t thread, uint64_t *bytes)
{
	const uint64_t *values = vm->layout.values;
	uint64_t distance = values[THREAD_ALLOCATED] - values[THREAD_TLAB], retired;
	uint8_t copy[JVM_MAX_STRUCT];
	struct jvm_tlab tlab;

	if (distance < sizeof(tlab) || distance > sizeof(copy) - sizeof(retired) ||
	    !memory_cache__read(vm->memory, thread + values[THREAD_TLAB], copy,
				distance + sizeof(retired)))
		return false;
	memcpy(&tlab, copy, sizeof(tlab));
	memcpy(&retired, copy + distance, sizeof(retired));
	*bytes += retired;
	/* It is not so while the thread changes buffers. */
	if (tlab.start && tlab.start <= tlab.top && tlab.top <= tlab.allocation_end)
		*bytes += tlab.top - tlab.start;
	return true;
}

static uint64_t read_exited(const struct jvm_vm *vm)
{
	return jvm_vm__word(vm, vm->bias + vm->facts->exited_threads_bytes);
}

/* False if a thread came or went meanwhile: the list is then replaced. */
static bool add_up(struct jvm_counter *counter, const struct jvm_vm *vm, uint64_t *bytes)
{
	uint64_t exited = read_exited(vm), list = jvm_vm__word(vm, vm->layout.values[THREAD_LIST]);
	uint64_t count = jvm_vm__field(vm, list, THREAD_LIST_LENGTH, 4), *threads;
	bool is_whole;

	if (!count || count > MAX_THREADS)
		return false;
	if (count > FEW_THREADS)
		counter->next_ns = now_ns() + count * REST_PER_THREAD_NS;
	threads = xmalloc(count * sizeof(*threads));
	is_whole = memory_cache__read(vm->memory, jvm_vm__field(vm, list, THREAD_LIST_ITEMS, 8),
				      threads, count * sizeof(*threads));
	*bytes = exited;
	for (uint64_t i = 0; is_whole && i < count; i++)
		is_whole = add_thread(vm, threads[i], bytes);
	free(threads);
	return is_whole && list == jvm_vm__word(vm, vm->layout.values[THREAD_LIST]) &&
	       exited == read_exited(vm);
}

bool jvm_counter__read(struct jvm_counter *counter, uint64_t *bytes)
{
	struct jvm_vm *vm = &counter->vm;

	/* Without the bytes of threads that have ended, the sum would fall behind. */
	if (!vm->facts->exited_threads_bytes || now_ns() < counter->next_ns ||
	    !jvm_vm__has_started(vm))
		return false;
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		if (add_up(counter, vm, bytes))
			return true;
	}
	return false;
}
