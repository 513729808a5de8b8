#include "target/link_order.h"

#include <link.h>

#include "util/hashmap.h"

#define MAX_OBJECTS 4096

/* 0 if there is none: one C library exports the structure, and the other a pointer to it. */
static uint64_t find_first_object(const struct process *process, const struct address_space *space)
{
	vec_for_each(mapping, &space->mappings) {
		uint64_t bias, address, pointer;
		struct r_debug debug;

		if (!mapping->file || !mapping__bias(mapping, &bias))
			continue;
		address = elf_file__symbol_address(mapping->file, "_r_debug");
		pointer = elf_file__symbol_address(mapping->file, "_dl_debug_addr");
		if (address)
			address += bias;
		else if (!pointer ||
			 !process__read(process, bias + pointer, &address, sizeof(address)))
			continue;
		if (process__read(process, address, &debug, sizeof(debug)) && debug.r_map)
			return (uintptr_t)debug.r_map;
	}
	return 0;
}

static void add_once(elf_files *files, struct hashmap *added, struct elf_file *file)
{
	if (file && !hashmap__insert(added, (uintptr_t)file)->value++)
		vec_push(files, file);
}

static int compare_arrivals(const void *first, const void *second)
{
	const struct mapping *a = first, *b = second;

	return COMPARE(a->since_ns, b->since_ns) ?: COMPARE(a->order, b->order);
}

void link_order__read(elf_files *files, const struct process *process,
		      const struct address_space *space)
{
	struct link_map object = { .l_next = (void *)find_first_object(process, space) };
	struct hashmap by_bias = { 0 }, added = { 0 };
	VEC(struct mapping) by_arrival = { 0 };

	vec_for_each(mapping, &space->mappings) {
		if (mapping->file)
			vec_push(&by_arrival, *mapping);
	}
	vec_sort(&by_arrival, compare_arrivals);
	vec_for_each(mapping, &by_arrival) {
		uint64_t bias;

		if (mapping__bias(mapping, &bias))
			hashmap__insert(&by_bias, bias)->pointer = mapping->file;
	}
	for (int i = 0; i < MAX_OBJECTS && object.l_next &&
			process__read(process, (uintptr_t)object.l_next, &object, sizeof(object));
	     i++)
		add_once(files, &added, hashmap__pointer(&by_bias, object.l_addr));
	vec_for_each(mapping, &by_arrival)
		add_once(files, &added, mapping->file);
	vec_free(&by_arrival);
	hashmap__clear(&by_bias);
	hashmap__clear(&added);
}
