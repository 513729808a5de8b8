/*
 * A code heap has a map from each of its segments back to the start of the blob that it is part
 * of. A compiled method's blob, an nmethod, has a PcDesc for each return address, which leads to a
 * chain of scopes: the methods that were inlined there. See memory/heap.cpp and code/scopeDesc.cpp.
 *
 * Code may be freed between a sample and this lookup. Compilations are numbered, so what has taken
 * its place is known by a number that had not been given out when the sample was taken.
 */
#include "runtime/jvm/code_cache.h"

#include "runtime/jvm/encodings.h"
#include "util/text.h"

/* About 4 MiB. When there are more, all are dropped, and those in use come back. */
#define MAX_PLACES 24000
#define FREE_SEGMENT 0xff
#define MAX_HOPS 1024
#define MAX_FRAME_WORDS (1 << 16)
#define MAX_INLINED 128
#define PC_DESC_WINDOW 1024
#define SCOPE_SIZE 15 /* the three numbers that are read of it, at their longest */

struct debug_information {
	struct address_range pcs;
	uint64_t scopes;
	uint64_t metadata;
};

/* 0 if there is none. */
static uint64_t find_blob(const struct jvm_vm *vm, uint64_t pc)
{
	const struct jvm_code_heap *heap = jvm_vm__code_heap(vm, pc);
	uint64_t segment;

	if (!heap)
		return 0;
	segment = (pc - heap->range.start) >> heap->segment_shift;
	for (int hops = 0; hops < MAX_HOPS; hops++) {
		uint8_t back;

		if (!memory_cache__read(vm->memory, heap->segment_map + segment, &back, 1) ||
		    back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->range.start + (segment << heap->segment_shift) +
			       vm->layout.values[BLOCK_SIZE];
		segment -= back;
	}
	return 0;
}

static uint64_t code_start(uint64_t blob, const struct jvm_struct *header)
{
	return jvm_layout__has(header->layout, BLOB_CODE)
		       ? jvm_struct__get(header, BLOB_CODE, 8)
		       : blob + jvm_struct__get(header, BLOB_CODE_OFFSET, 4);
}

static struct debug_information find_debug_information(uint64_t blob,
						       const struct jvm_struct *nmethod)
{
	uint64_t pcs = jvm_struct__get(nmethod, NMETHOD_PCS_OFFSET, 4), apart, scopes, metadata;

	if (!jvm_layout__has(nmethod->layout, NMETHOD_IMMUTABLE_DATA))
		return (struct debug_information){
			{ blob + pcs,
			  blob + jvm_struct__get(nmethod, NMETHOD_DEPENDENCIES_OFFSET, 4) },
			jvm_struct__get(nmethod, NMETHOD_SCOPES, 8),
			blob + jvm_struct__get(nmethod, NMETHOD_METADATA_OFFSET, 4),
		};
	apart = jvm_struct__get(nmethod, NMETHOD_IMMUTABLE_DATA, 8);
	scopes = apart + jvm_struct__get(nmethod, NMETHOD_SCOPES_OFFSET, 4);
	if (jvm_layout__has(nmethod->layout, BLOB_MUTABLE_DATA))
		metadata = jvm_struct__get(nmethod, BLOB_MUTABLE_DATA, 8) +
			   jvm_struct__get(nmethod, BLOB_RELOCATION_SIZE, 4);
	else
		metadata = blob + jvm_struct__get(nmethod, BLOB_DATA_OFFSET, 4) +
			   jvm_struct__get(nmethod, NMETHOD_METADATA_OFFSET, 2);
	return (struct debug_information){ { apart + pcs, scopes }, scopes, metadata };
}

/* They are sorted. Returns where the innermost scope is, or 0 if none is for just that pc. */
static uint32_t search_pc_descs(const struct jvm_vm *vm, struct address_range pcs, int64_t pc)
{
	uint64_t stride = vm->layout.values[PC_DESC_SIZE];
	uint64_t count = (pcs.end - pcs.start) / stride;
	struct jvm_struct desc = { &vm->layout, stride, { 0 } };
	uint8_t window[PC_DESC_WINDOW];

	while (count > sizeof(window) / stride) {
		uint64_t middle = pcs.start + count / 2 * stride;
		bool is_before = pc < (int32_t)jvm_vm__field(vm, middle, PC_DESC_PC, 4);

		pcs.start = is_before ? pcs.start : middle;
		count = is_before ? count / 2 : count - count / 2;
	}
	if (!memory_cache__read(vm->memory, pcs.start, window, count * stride))
		return 0;
	for (uint64_t i = 0; i < count; i++) {
		memcpy(desc.bytes, window + i * stride, stride);
		if (pc == (int32_t)jvm_struct__get(&desc, PC_DESC_PC, 4))
			return (uint32_t)jvm_struct__get(&desc, PC_DESC_SCOPE, 4);
	}
	return 0;
}

static bool read_scopes(const struct jvm_vm *vm, const struct debug_information *debug,
			uint32_t offset, struct jvm_place *place)
{
	while (offset && place->scopes.count < MAX_INLINED) {
		uint8_t bytes[SCOPE_SIZE];
		struct jvm_stream stream = { bytes, bytes + sizeof(bytes), jvm_vm__avoids_zero(vm),
					     false };
		uint64_t index;
		uint32_t bci;

		if (!memory_cache__read(vm->memory, debug->scopes + offset, bytes, sizeof(bytes)))
			return false;
		offset = jvm_stream__unsigned(&stream);
		index = jvm_stream__unsigned(&stream);
		/* Stored plus one, since -1 is the method's entry. */
		bci = jvm_stream__unsigned(&stream);
		if (stream.has_failed || !index)
			return false;
		vec_push(&place->scopes,
			 (struct jvm_scope){
				 jvm_vm__word(vm, debug->metadata + (index - 1) * sizeof(uint64_t)),
				 bci ? bci - 1 : 0 });
	}
	return !offset;
}

static bool read_nmethod(const struct jvm_vm *vm, uint64_t pc, bool is_native,
			 struct jvm_place *place)
{
	struct debug_information debug;
	struct jvm_struct nmethod;
	uint64_t method;
	uint32_t scope;
	int64_t offset;

	if (!jvm_vm__copy(vm, place->blob, NMETHOD_SIZE, &nmethod))
		return false;
	method = jvm_struct__get(&nmethod, NMETHOD_METHOD, 8);
	offset = (int64_t)(pc - code_start(place->blob, &nmethod));
	debug = find_debug_information(place->blob, &nmethod);
	scope = is_native ? 0 : search_pc_descs(vm, debug.pcs, offset);
	place->compile_id = (uint32_t)jvm_struct__get(&nmethod, NMETHOD_ID, 4);
	place->is_in_prologue = offset < (int16_t)jvm_struct__get(&nmethod, BLOB_FRAME_COMPLETE, 2);
	if (scope) {
		place->kind = PLACE_AT_CALL;
		return read_scopes(vm, &debug, scope, place) &&
		       vec_last(&place->scopes)->method == method;
	}
	if (is_native)
		place->kind = PLACE_AT_CALL;
	else if (pc >= place->blob + jvm_struct__get(&nmethod, NMETHOD_STUB_OFFSET, 4))
		place->kind = PLACE_DEOPTIMIZED;
	else
		place->kind = PLACE_IN_METHOD;
	place->slot = jvm_struct__get(&nmethod, NMETHOD_ORIGINAL_PC, 4);
	vec_push(&place->scopes, (struct jvm_scope){ method, JVM_NO_BCI });
	return true;
}

static bool read_place(const struct jvm_vm *vm, uint64_t pc, struct jvm_place *place)
{
	struct jvm_struct header;
	char name[16] = "";

	place->blob = find_blob(vm, pc);
	if (!place->blob ||
	    !jvm_vm__field(vm, place->blob - vm->layout.values[BLOCK_SIZE], BLOCK_USED, 1) ||
	    !jvm_vm__copy(vm, place->blob, BLOB_SIZE, &header) ||
	    pc - place->blob >= jvm_struct__get(&header, BLOB_LENGTH, 4) ||
	    !memory_cache__read(vm->memory, jvm_struct__get(&header, BLOB_NAME, 8), name,
				sizeof(name) - 1))
		return false;
	place->blob_size = (uint32_t)jvm_struct__get(&header, BLOB_LENGTH, 4);
	if (jvm_struct__get(&header, BLOB_FRAME_WORDS, 4) < MAX_FRAME_WORDS)
		place->frame_size =
			jvm_struct__get(&header, BLOB_FRAME_WORDS, 4) * sizeof(uint64_t);
	if (!strcmp(name, "nmethod") || !strcmp(name, "native nmethod"))
		return read_nmethod(vm, pc, strcmp(name, "nmethod"), place);
	if (text_starts_with(name, "StubRoutines")) {
		place->kind = PLACE_IN_ROUTINE;
	} else if (text_starts_with(name, "upcall_stub") &&
		   jvm_layout__has(&vm->layout, UPCALL_FRAME_DATA)) {
		place->kind = PLACE_IN_UPCALL;
		place->slot = jvm_vm__field(vm, place->blob, UPCALL_FRAME_DATA, 4) +
			      vm->layout.values[UPCALL_ANCHOR];
	}
	return true;
}

/* Asked last of all, this also shows that the blob was not replaced while it was being read. */
static bool is_still_there(const struct jvm_vm *vm, const struct jvm_place *place)
{
	const uint64_t *values = vm->layout.values;
	uint64_t id_at = values[BLOCK_SIZE] + values[NMETHOD_ID];
	uint8_t block[JVM_MAX_STRUCT];

	if (!place->compile_id)
		return true;
	return id_at <= sizeof(block) - sizeof(place->compile_id) && values[BLOCK_USED] < id_at &&
	       process__read(vm->memory->process, place->blob - values[BLOCK_SIZE], block,
			     id_at + sizeof(place->compile_id)) &&
	       block[values[BLOCK_USED]] &&
	       !memcmp(block + id_at, &place->compile_id, sizeof(place->compile_id));
}

static void place__free(struct jvm_place *place)
{
	if (place)
		vec_free(&place->scopes);
	free(place);
}

static struct jvm_place *refresh(struct jvm_code_cache *cache, uint64_t pc)
{
	struct jvm_place *known = hashmap__pointer(&cache->places, pc), *fresh;

	if (known && known->compile_id && is_still_there(cache->vm, known))
		return known;
	fresh = xcalloc(1, sizeof(*fresh));
	if (!read_place(cache->vm, pc, fresh) || !is_still_there(cache->vm, fresh)) {
		place__free(fresh);
		return NULL;
	}
	if (cache->places.count >= MAX_PLACES)
		jvm_code_cache__clear(cache);
	else
		place__free(known);
	hashmap__insert(&cache->places, pc)->pointer = fresh;
	return fresh;
}

const struct jvm_place *jvm_code_cache__find(struct jvm_code_cache *cache,
					     struct jvm_code_moment moment, uint64_t pc)
{
	struct jvm_place *place = hashmap__pointer(&cache->places, pc);

	if (!place || place->used_in_epoch != moment.epoch)
		place = refresh(cache, pc);
	if (!place)
		return NULL;
	/* What came after the sample is kept for later ones, which must look at it again. */
	place->used_in_epoch = moment.epoch - (place->compile_id > moment.compile_id);
	return place->compile_id > moment.compile_id ? NULL : place;
}

void jvm_code_cache__clear(struct jvm_code_cache *cache)
{
	hashmap_for_each(entry, &cache->places)
		place__free(entry->pointer);
	hashmap__clear(&cache->places);
}
