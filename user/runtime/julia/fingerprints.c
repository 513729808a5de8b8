/*
 * A type is an object too. Its name is read once the process runs again, and by then it may have
 * been collected, and its place or that of a parameter taken by another.
 */
#include "runtime/julia/heap.h"

static bool read_type(const struct julia_heap *heap, struct heap_memory memory, uint64_t *address,
		      struct datatype_slot *slot)
{
	if (*address >> 4 < TAG_LIMIT &&
	    !memory.read(memory.context, heap->small_typeof + *address, address, WORD))
		return false;
	return memory.read(memory.context, *address - WORD, slot, sizeof(*slot)) &&
	       slot->header >> 4 == TAG_DATATYPE;
}

static uint64_t fingerprint(const struct datatype *type)
{
	return hash_u64(hash_u64(hash_u64(type->name) ^ type->parameters) ^ type->hash);
}

static bool read_held(void *walk, uint64_t address, void *buffer, size_t size)
{
	return heap_walk__read(walk, address, buffer, size);
}

static uint32_t count_collections(const struct julia_heap *heap, struct heap_memory memory)
{
	uint32_t count = 0;

	memory.read(memory.context, heap->gc_num + offsetof(struct julia_gc_num, pause), &count,
		    sizeof(count));
	return count;
}

void julia_heap__note_types(struct julia_heap *heap, struct heap_walk *walk, uint64_t unfinished)
{
	struct heap_memory memory = { read_held, walk };
	uint64_t typeless = 0;

	hashmap__clear(&heap->fingerprints);
	heap->collections = count_collections(heap, memory);
	vec_for_each(tally, &walk->tallies) {
		uint64_t address = tally->key;
		struct datatype_slot slot;

		if (tally->key == WALK_OTHER_KEY || julia_heap__is_buffer(heap, tally->key))
			continue;
		if (read_type(heap, memory, &address, &slot))
			hashmap__insert(&heap->fingerprints, tally->key)->value =
				fingerprint(&slot.type);
		else
			typeless += tally->objects;
	}
	if (typeless > unfinished)
		heap_walk__lose(walk, 0);
}

/* A sweep overwrites the header of what it frees, unless it frees the whole page. */
static bool page_has_survived(struct heap_memory memory, uint64_t address)
{
	uint64_t data = address - address % JULIA_PAGE_SIZE, metadata;
	struct julia_page page;

	return memory.read(memory.context, data, &metadata, WORD) &&
	       memory.read(memory.context, metadata, &page, sizeof(page)) && page.data == data &&
	       page.has_marked && page.osize == sizeof(struct datatype_slot);
}

bool julia_heap__recall_type(const struct julia_heap *heap, struct heap_memory memory, uint64_t tag,
			     struct datatype *type)
{
	const struct hashmap_entry *noted = hashmap__find(&heap->fingerprints, tag);
	struct datatype_slot slot;
	uint64_t address = tag;

	if (!noted || !read_type(heap, memory, &address, &slot) ||
	    fingerprint(&slot.type) != noted->value)
		return false;
	*type = slot.type;
	return slot.header & HEADER_IN_IMAGE ||
	       count_collections(heap, memory) == heap->collections ||
	       page_has_survived(memory, address);
}
