#include "target/address_space.h"

#include <errno.h>

#include "util/search.h"

#define PAGE_BYTES 4096
#define MAX_FILE_MAPPINGS 8192
#define MAX_COVERS 1024
#define MAX_GENERATED_RANGES 1024

static bool is_newer(const struct mapping *a, const struct mapping *b)
{
	return a->since_ns != b->since_ns ? a->since_ns > b->since_ns : a->order > b->order;
}

/* The newest mapping at that time with any of the addresses from `first` to `last`. */
static const struct mapping *newest_in(const struct address_space *space, uint64_t first,
				       uint64_t last, uint64_t time_ns)
{
	const struct mapping *newest = NULL;

	for (size_t i = count_up_to(&space->mappings, start, last); i--;) {
		const struct mapping *mapping = &space->mappings.items[i];

		if (mapping->reach <= first)
			break;
		if (mapping->end > first && mapping->since_ns <= time_ns &&
		    (!newest || is_newer(mapping, newest)))
			newest = mapping;
	}
	return newest;
}

const struct mapping *address_space__find(const struct address_space *space, uint64_t address,
					  uint64_t time_ns)
{
	const struct mapping *mapping = newest_in(space, address, address, time_ns);
	size_t after;

	if (mapping)
		return mapping;
	after = count_up_to(&space->generated, start, address);
	mapping = after ? &space->generated.items[after - 1] : NULL;
	return mapping && address < mapping->end ? mapping : NULL;
}

static void reindex(struct address_space *space)
{
	uint64_t reach = 0;

	space->file_count = 0;
	vec_for_each(mapping, &space->mappings) {
		reach = MAX(reach, mapping->end);
		mapping->reach = reach;
		space->file_count += mapping->file != NULL;
	}
}

static void insert_by_start(mapping_list *list, const struct mapping *mapping)
{
	size_t at = count_up_to(list, start, mapping->start);

	vec_reserve(list, list->count + 1);
	memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof(*mapping));
	list->items[at] = *mapping;
}

static void close_smallest_gap(mapping_list *ranges)
{
	struct mapping *items = ranges->items;
	size_t best = 1;

	for (size_t i = 2; i < ranges->count; i++) {
		if (items[i].start - items[i - 1].end < items[best].start - items[best - 1].end)
			best = i;
	}
	items[best - 1].end = items[best].end;
	vec_remove(ranges, best);
}

static void add_generated(mapping_list *ranges, uint64_t start, uint64_t end)
{
	for (size_t i = count_up_to(ranges, start, end); i-- && ranges->items[i].end >= start;) {
		start = MIN(start, ranges->items[i].start);
		end = MAX(end, ranges->items[i].end);
		vec_remove(ranges, i);
	}
	insert_by_start(ranges, &(struct mapping){ .start = start, .end = end });
	if (ranges->count > MAX_GENERATED_RANGES)
		close_smallest_gap(ranges);
}

/* Whether it overlaps files of any time. `all` gets the addresses of it and of those. */
static bool overlaps_files(const struct address_space *space, const struct mapping *mapping,
			   struct address_range *all)
{
	bool overlaps = false;

	*all = (struct address_range){ mapping->start, mapping->end };
	for (size_t i = count_up_to(&space->mappings, start, mapping->end - 1);
	     i-- && space->mappings.items[i].reach > mapping->start;) {
		const struct mapping *other = &space->mappings.items[i];

		if (!other->file || other->end <= mapping->start)
			continue;
		overlaps = true;
		all->start = MIN(all->start, other->start);
		all->end = MAX(all->end, other->end);
	}
	return overlaps;
}

/* A JIT compiler announces the same pages each time that it makes them executable again. */
static bool changes_nothing(const struct address_space *space, const struct mapping *mapping)
{
	const struct mapping *old = newest_in(space, mapping->start, mapping->end - 1, UINT64_MAX);

	return old && old->since_ns <= mapping->since_ns && old->file == mapping->file &&
	       old->start <= mapping->start && old->end >= mapping->end &&
	       (!old->file || old->start - old->offset == mapping->start - mapping->offset);
}

bool address_space__add(struct address_space *space, const struct mapping *mapping)
{
	struct mapping added = *mapping;
	struct address_range all;

	if (added.start >= added.end || changes_nothing(space, &added))
		return true;
	space->version++;
	if (added.file) {
		if (space->file_count >= MAX_FILE_MAPPINGS)
			return false;
	} else if (!overlaps_files(space, &added, &all)) {
		add_generated(&space->generated, added.start, added.end);
		return true;
	} else if (space->mappings.count - space->file_count >= MAX_COVERS) {
		/* A file with so much on top of it has been unloaded, which no event tells. */
		added.start = all.start;
		added.end = all.end;
		if (space->mappings.count >= 2 * MAX_FILE_MAPPINGS + MAX_COVERS)
			return false;
	}
	added.order = space->arrivals++;
	space->latest_ns = MAX(space->latest_ns, MAX(added.since_ns, 1));
	elf_file__get(added.file);
	insert_by_start(&space->mappings, &added);
	reindex(space);
	return true;
}

/* One sweep over the mappings that start below its end, in the order of their starts. */
static bool is_replaced(const struct address_space *space, const struct mapping *old,
			uint64_t time_ns)
{
	uint64_t covered = old->start;

	for (size_t i = count_up_to(&space->mappings, reach, old->start);
	     i < space->mappings.count && covered < old->end; i++) {
		const struct mapping *other = &space->mappings.items[i];

		if (other->start > covered)
			break;
		if (other->since_ns <= time_ns && is_newer(other, old))
			covered = MAX(covered, other->end);
	}
	return covered >= old->end;
}

static void drop_emptied(struct address_space *space)
{
	size_t kept = 0;

	vec_for_each(mapping, &space->mappings) {
		if (mapping->end > mapping->start)
			space->mappings.items[kept++] = *mapping;
		else
			elf_file__put(mapping->file);
	}
	space->mappings.count = kept;
	reindex(space);
}

static void drop_needless_covers(struct address_space *space)
{
	struct address_range all;

	vec_for_each(mapping, &space->mappings) {
		if (mapping->file || overlaps_files(space, mapping, &all))
			continue;
		add_generated(&space->generated, mapping->start, mapping->end);
		mapping->end = mapping->start;
	}
	drop_emptied(space);
}

void address_space__prune(struct address_space *space, uint64_t time_ns)
{
	if (!space->latest_ns)
		return;
	if (space->latest_ns <= time_ns)
		space->latest_ns = 0;
	/* What one that was emptied covered, newer ones cover too. */
	vec_for_each(mapping, &space->mappings) {
		if (is_replaced(space, mapping, time_ns))
			mapping->end = mapping->start;
	}
	drop_emptied(space);
	drop_needless_covers(space);
}

void address_space__drop_files(struct address_space *space,
			       bool (*is_unusable)(void *context, const struct elf_file *file),
			       void *context)
{
	size_t dropped = 0;

	vec_for_each(mapping, &space->mappings) {
		if (!mapping->file || !is_unusable(context, mapping->file))
			continue;
		elf_file__put(mapping->file);
		mapping->file = NULL;
		dropped++;
	}
	if (dropped) {
		space->version++;
		drop_needless_covers(space);
	}
}

void address_space__copy(struct address_space *copy, const struct address_space *space)
{
	copy->version = space->version;
	copy->latest_ns = space->latest_ns;
	vec_reserve(&copy->mappings, space->mappings.count);
	for (size_t i = 0; i < space->mappings.count; i++) {
		elf_file__get(space->mappings.items[i].file);
		vec_push(&copy->mappings, space->mappings.items[i]);
	}
	vec_for_each(range, &space->generated)
		vec_push(&copy->generated, *range);
	copy->file_count = space->file_count;
	copy->arrivals = space->arrivals;
}

size_t address_space__memory(const struct address_space *space)
{
	return (space->mappings.count + space->generated.count) * sizeof(struct mapping);
}

void address_space__clear(struct address_space *space)
{
	vec_for_each(mapping, &space->mappings)
		elf_file__put(mapping->file);
	vec_free(&space->mappings);
	vec_free(&space->generated);
	space->file_count = 0;
	space->arrivals = 0;
}

bool mapping__bias(const struct mapping *mapping, uint64_t *bias)
{
	uint64_t address, code;

	if (elf_file__splits_segment(mapping->file, mapping->offset))
		return false;
	/* A page, and most of all a large one, may hold parts of other segments too. */
	if (elf_file__code_within(mapping->file, mapping->offset, mapping->end - mapping->start,
				  &code) &&
	    elf_file__address_of(mapping->file, code, &address)) {
		*bias = mapping->start + (code - mapping->offset) - address;
		return true;
	}
	/* The mapping starts at a page boundary, which may lie before its segment. */
	for (uint64_t at = mapping->start; at < mapping->end; at += PAGE_BYTES) {
		uint64_t last = MIN(at + PAGE_BYTES, mapping->end) - 1;

		if (elf_file__address_of(mapping->file, mapping->offset + last - mapping->start,
					 &address)) {
			*bias = last - address;
			return true;
		}
	}
	if (!elf_file__address_of(mapping->file, mapping->offset, &address))
		return false;
	*bias = mapping->start - address;
	return true;
}

struct reading {
	struct address_space *space;
	const struct process *process;
	struct elf_cache *files;
	int err;
};

static void add_code(void *context, const struct mapped_code *code)
{
	struct reading *reading = context;
	struct mapping mapping = { code->start, code->end, code->offset,
				   .file = process__open_code(reading->process, reading->files,
							      code) };

	if (mapping.file) {
		address_space__add(reading->space, &mapping);
		elf_file__put(mapping.file);
	} else if (errno == EACCES) {
		reading->err = -EACCES;
	}
}

int address_space__read(struct address_space *space, const struct process *process,
			struct elf_cache *files)
{
	struct reading reading = { space, process, files, 0 };

	return process__for_each_code(process, add_code, &reading) ?: reading.err;
}
