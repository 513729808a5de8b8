/*
 * HotSpot's reader. Every stop of the world is a safepoint, which the JVM times and names itself.
 * A thread allocates from a buffer of its own, its TLAB, and calls the runtime for each object that
 * does not fit. Such objects stand for what the thread has put in the buffer.
 */
#include "gctrace/runtime/jvm_weight.h"
#include "reader.h"
#include "runtime/jvm_chunks.h"

#define JVM_MAX_TLAB (1ULL << 34)
#define JVM_MAX_STACK (1ULL << 30)

struct jvm_kept {
	struct jvm_marks marks;
	struct jvm_collections collections; /* of the VM thread: as its safepoint began */
};

static __always_inline __u64 jvm_address(const struct jvm_state *state, enum jvm_global global)
{
	return state->bias + state->globals[global];
}

static __always_inline __u64 jvm_word(const struct jvm_state *state, enum jvm_global global)
{
	return read_word(jvm_address(state, global));
}

static __always_inline struct jvm_collections jvm_count_collections(const struct jvm_state *state)
{
	struct jvm_collections counts;

	bpf_probe_read_user(&counts, sizeof(counts),
			    (const void *)(jvm_word(state, JVM_HEAP) +
					   jvm_word(state, JVM_OFFSET_OF_COLLECTIONS)));
	return counts;
}

static __always_inline bool jvm_flag(const struct jvm_state *state, __u32 address)
{
	return (__u8)read_word(state->bias + address);
}

static __always_inline bool jvm_shares_eden(const struct jvm_state *state)
{
	return state->uses_tlab && !jvm_flag(state, state->uses_tlab) &&
	       (jvm_flag(state, state->uses_serial) || jvm_flag(state, state->uses_parallel));
}

/* The first object after a collection is one that found eden full. */
static __always_inline bool jvm_has_filled_eden(struct jvm_state *state)
{
	__u32 before = state->collections;

	state->collections = jvm_count_collections(state).all;
	return state->collections != before;
}

/* Global, so that it is verified once. */
__noinline int jvm_weigh(struct reading *reading, const struct jvm_request *request)
{
	if (!reading || !request)
		return 0;
	reading->found.weight = jvm_marks__weigh(&KEPT(jvm, reading)->marks, request);
	reading->found.flags |= reading->found.weight ? 0 : FOUND_NOTHING;
	return 0;
}

static __always_inline void jvm_allocation(struct reading *reading, struct jvm_state *state)
{
	struct found_values *found = &reading->found;
	__u64 thread = reading->operands[2];
	__u64 retired = read_word(thread + jvm_word(state, JVM_OFFSET_OF_ALLOCATED));
	bool shares_eden = !reading->in_burst && jvm_shares_eden(state);
	struct jvm_tlab tlab;

	found->size = reading->operands[1];
	if (!load_user(&tlab, thread + jvm_word(state, JVM_OFFSET_OF_TLAB)) ||
	    tlab.allocation_end - tlab.start > JVM_MAX_TLAB ||
	    tlab.top - tlab.start > tlab.allocation_end - tlab.start ||
	    (reading->probe_id == JVM_NEW_TLAB && tlab.top - tlab.start != found->size)) {
		found->flags |= FOUND_NONSENSE | FOUND_NOTHING;
		return;
	}
	jvm_weigh(reading, &(struct jvm_request){
				   .size = found->size,
				   .allocated = retired + tlab.top - tlab.start,
				   .start = tlab.start,
				   .used = tlab.top - tlab.start,
				   .room = tlab.allocation_end - tlab.top,
				   .has_refilled = reading->probe_id == JVM_NEW_TLAB,
				   .in_burst = reading->in_burst,
				   .shares_eden = shares_eden,
				   .has_filled_eden = shares_eden && jvm_has_filled_eden(state),
			   });
	DETAILS(jvm, reading)->object_class = reading->operands[0];
	DETAILS(jvm, reading)->thread = thread;
}

/* A young collection that fails goes on to a full one, in the same safepoint. */
static __always_inline __u32 jvm_kind_of_collection(const struct reading *reading,
						    const struct jvm_state *state)
{
	const struct jvm_collections *before = &KEPT(jvm, reading)->collections;
	struct jvm_collections counts = jvm_count_collections(state);

	if (counts.full != before->full)
		return JVM_FULL;
	return counts.all != before->all ? JVM_YOUNG : JVM_COLLECTION_DECLINED;
}

static __always_inline void jvm_safepoint_end(struct reading *reading,
					      const struct jvm_state *state)
{
	struct found_values *found = &reading->found;
	__u64 type = (__u32)jvm_word(state, JVM_OPERATION_TYPE);
	__u64 begin_ns = jvm_word(state, JVM_BEGIN_TIME);
	__u64 caller = read_word(jvm_word(state, JVM_OPERATION) + JVM_CALLING_THREAD);
	__u8 operation;

	found->length_ns = jvm_word(state, JVM_END_TIME) - begin_ns;
	found->stop_ns = jvm_word(state, JVM_STOPPED_TIME) - begin_ns;
	DETAILS(jvm, reading)->operation = type;
	/* The VM thread's own stack is always the same. */
	found->flags |= FOUND_WHOLE_STACK;
	if (type >= JVM_MAX_OPERATIONS || !begin_ns || found->stop_ns > found->length_ns) {
		found->flags |= FOUND_NONSENSE | FOUND_DELEGATED;
		return;
	}
	operation = state->operations[type];
	found->kind = operation & JVM_MAY_COLLECT ? jvm_kind_of_collection(reading, state)
						  : operation & JVM_KIND_MASK;
	/* These collect first, unless they are asked for dead objects too. */
	if ((found->kind == JVM_HEAP_DUMP || found->kind == JVM_HEAP_INSPECTION) &&
	    jvm_kind_of_collection(reading, state) == JVM_FULL)
		found->kind = JVM_FULL;
	found->flags |= FOUND_KIND | FOUND_LENGTH | FOUND_STOP |
			(operation & JVM_IS_SERIAL ? 0 : FOUND_DELEGATED);
	/* The thread that asked for the operation still waits for it, so its stack holds still. */
	if (read_word(caller) == jvm_address(state, JVM_JAVA_THREAD_VTABLE))
		DETAILS(jvm, reading)->thread = caller;
}

/* jvm_vm__class_epoch() makes the same sum. */
static __always_inline __u64 jvm_class_epoch(const struct jvm_state *state)
{
	__u64 counter = read_word(jvm_word(state, JVM_UNLOADED_CLASSES) + JVM_COUNTER_VALUE);
	__u64 unloaded;

	if (!load_user(&unloaded, counter))
		unloaded = jvm_word(state, JVM_UNLOADING_CHANCES) | JVM_COARSE_EPOCH;
	return unloaded + jvm_word(state, JVM_REDEFINITIONS) +
	       jvm_word(state, JVM_METASPACE_CLEANINGS);
}

/* Starting at the last Java frame saves copying and unwinding the runtime's own. */
static __always_inline void jvm_find_stack(struct reading *reading, const struct jvm_state *state)
{
	struct found_values *found = &reading->found;
	struct jvm_code_moment *code = &DETAILS(jvm, reading)->code;
	__u64 thread = DETAILS(jvm, reading)->thread;
	struct jvm_anchor anchor;
	__u64 base, entry;

	DETAILS(jvm, reading)->thread = 0;
	if (!state->globals[JVM_OFFSET_OF_ANCHOR])
		return;
	DETAILS(jvm, reading)->class_epoch = jvm_class_epoch(state);
	code->epoch = jvm_word(state, JVM_CODE_EPOCH);
	code->compile_id = jvm_word(state, JVM_COMPILE_ID);
	if (!thread || !load_user(&anchor, thread + jvm_word(state, JVM_OFFSET_OF_ANCHOR)))
		return;
	base = read_word(thread + jvm_word(state, JVM_OFFSET_OF_STACK_BASE));
	if (!anchor.sp || base - anchor.sp >= JVM_MAX_STACK)
		return;
	reading->registers[REG_SP] = anchor.sp;
	reading->registers[REG_FP] = anchor.fp;
	reading->registers[REG_IP] = anchor.pc ?: read_word(anchor.sp - sizeof(__u64));
	entry = jvm_find_chunks(reading, state, thread);
	found->stacks[0] =
		(struct memory_range){ anchor.sp,
				       (entry > anchor.sp && entry < base ? entry : base) - 1 };
	DETAILS(jvm, reading)->thread = thread;
	found->flags |= FOUND_WHOLE_STACK;
}

__noinline int jvm_read(struct reading *reading, struct jvm_state *state)
{
	if (!reading || !state)
		return 0;
	if (reading->probe_id == PROBE_ID_STACKS)
		jvm_find_stack(reading, state);
	else if (reading->probe_id == JVM_SAFEPOINT_BEGIN)
		KEPT(jvm, reading)->collections = jvm_count_collections(state);
	else if (reading->probe_id == JVM_SAFEPOINT_END)
		jvm_safepoint_end(reading, state);
	else
		jvm_allocation(reading, state);
	return 0;
}

#define READER jvm
#include "handler.h"
