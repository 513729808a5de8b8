/*
 * Whether the breakpoints are really in a tracee's code. A probe is set on a file, and fires only
 * where that file is mapped. A program that copies its code elsewhere, as for huge pages, is
 * silent. Worse, it copies the breakpoints that are set by then, and the kernel answers a
 * breakpoint that it does not know with SIGTRAP. So those are taken out of the copy.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/arch.h"
#include "target/memory_map.h"
#include "trace/evidence.h"
#include "trace/probes.h"
#include "trace/tracee.h"
#include "util/clock.h"
#include "util/user_file.h"

/* Checks take no more than this part of the process's CPU time, */
#define CPU_PER_COST 1000
/* and of the clock's, while it maps new code. */
#define TIME_PER_COST 200
/* mremap() is not announced, and follows a mapping that is. So each one is looked at twice. */
#define CHECKS_PER_MAPPING 2
#define SECOND_CHECK_NS (2 * NS_PER_MS)
/* Far longer than it takes to copy any program. */
#define MAX_VAIN_CHECKS 200U
/* No two pieces of code agree in so many bytes by chance. */
#define COMPARED_SIZE 256
#define PAGE_BYTES 4096

/* The instruction that the kernel puts there: int3, or brk #5. */
static struct breakpoint kernel_breakpoint(void)
{
	return arch.elf_machine == EM_X86_64 ? (struct breakpoint){ 1, { 0xcc } }
					     : (struct breakpoint){ 4, { 0xa0, 0x00, 0x20, 0xd4 } };
}

static bool is_copy_at(const struct tracee *tracee, const struct elf_file *file, uint64_t bias,
		       uint64_t address)
{
	static const uint8_t zeroes[COMPARED_SIZE];
	uint8_t in_file[COMPARED_SIZE], in_memory[COMPARED_SIZE];

	return elf_file__read(file, address - bias, in_file, COMPARED_SIZE) == COMPARED_SIZE &&
	       memcmp(in_file, zeroes, COMPARED_SIZE) != 0 &&
	       process__read(&tracee->process, address, in_memory, COMPARED_SIZE) &&
	       !memcmp(in_file, in_memory, COMPARED_SIZE);
}

/* Whether the mapping holds what the file would have there; if so, it gets its offset. */
static bool fit_copy(const struct tracee *tracee, struct mapping *copy, uint64_t bias)
{
	uint64_t size = copy->end - copy->start, offset;
	uint64_t places[] = { 0, PAGE_BYTES - COMPARED_SIZE, size / 4, size / 2 };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		uint64_t address = copy->start + places[i];

		if (is_copy_at(tracee, copy->file, bias, address) &&
		    elf_file__offset_of(copy->file, address - bias, &offset) &&
		    offset >= places[i]) {
			copy->offset = offset - places[i];
			return true;
		}
	}
	return false;
}

/* The rest of a file stays mapped around its copied code, and tells where the file lies. */
static bool adopt_copy(struct tracee *tracee, struct mapping copy, const struct mapped_code *beside,
		       bool may_wait)
{
	bool is_read, is_copy = false;
	uint64_t address;

	copy.file = beside->inode
			    ? process__open_code(&tracee->process, tracee->session->files, beside)
			    : NULL;
	if (!copy.file)
		return false;
	is_read = elf_file__is_settled(copy.file);
	if (!is_read && may_wait)
		vec_push(&tracee->awaited, elf_file__get(copy.file));
	/* A page may begin or end in another segment. */
	for (uint64_t at = 0; is_read && !is_copy && at < PAGE_BYTES; at += PAGE_BYTES - 1)
		is_copy = elf_file__address_of(copy.file, beside->offset + at, &address) &&
			  fit_copy(tracee, &copy, beside->start + at - address);
	if (is_copy)
		address_space__add(&tracee->space, &copy);
	elf_file__put(copy.file);
	return is_copy;
}

static void adopt_copies(struct tracee *tracee, const struct memory_map *map, bool may_wait)
{
	const struct region *regions = map->regions.items;

	for (size_t i = 0; i < map->regions.count; i++) {
		struct mapping copy = { .start = regions[i].place.start,
					.end = regions[i].place.end };
		const struct mapping *known;

		/* The kernel's own have names in brackets. */
		if (!regions[i].is_executable ||
		    (regions[i].place.path[0] == '[' && !strchr(regions[i].place.path, ':')))
			continue;
		known = address_space__find(&tracee->space, copy.start, UINT64_MAX);
		if (known && known->file)
			continue;
		copy.since_ns = known ? known->since_ns : 0;
		if (!(i && adopt_copy(tracee, copy, &regions[i - 1].place, may_wait)) &&
		    i + 1 < map->regions.count)
			adopt_copy(tracee, copy, &regions[i + 1].place, may_wait);
	}
}

void evidence__find_copied_code(struct tracee *tracee, bool may_wait)
{
	const mapping_list *generated = &tracee->space.generated;
	struct memory_map map;

	/* The page of system calls, among the kernel's addresses, does not count. */
	if (!generated->count || generated->items[0].start > INT64_MAX)
		return;
	if (memory_map__read(&map, &tracee->process))
		adopt_copies(tracee, &map, may_wait);
	memory_map__clear(&map);
}

static bool take_out_breakpoint(const struct process *process, uint64_t address,
				const uint8_t *original, size_t size)
{
	int fd = open_proc(O_WRONLY, "%d/mem", process->tid);
	bool is_out;

	if (fd < 0)
		return false;
	is_out = !process__has_ended(process) &&
		 pwrite(fd, original, size, (off_t)address) == (ssize_t)size;
	close(fd);
	return is_out;
}

/* A library in an unloaded one's place may have the same code, and probes of its own. */
static bool is_other_library(const struct tracee *tracee, const struct elf_file *file,
			     uint64_t address)
{
	const struct mapping *mapping = address_space__find(&tracee->space, address, UINT64_MAX);
	struct breakpoint breakpoint = kernel_breakpoint(), in_file;

	return mapping && mapping->file && mapping->file != file &&
	       elf_file__read_at(mapping->file, address - mapping->start + mapping->offset,
				 in_file.bytes, breakpoint.size) &&
	       memcmp(in_file.bytes, breakpoint.bytes, breakpoint.size) != 0;
}

static enum probe_state check_probe(const struct probes *probes, const struct probed_file *probed,
				    ino_t inode, uint64_t offset, bool is_set,
				    const struct memory_map *map)
{
	const struct tracee *tracee = probes->tracee;
	struct breakpoint breakpoint = kernel_breakpoint();
	struct probe_place place = { .is_set = is_set };
	uint64_t address = probes__address_of(probes, probed, offset);
	const struct region *region = address ? memory_map__find(map, address) : NULL;
	enum probe_state state;

	if (!region)
		return PROBE_WORKS;
	place.is_code = region->is_executable;
	/* Overlay file systems may use the inode's high bits. */
	place.is_from_file = (uint32_t)region->place.inode == (uint32_t)inode;
	place.takes_probes = !region->is_shared && !region->is_writable;
	if (place.is_from_file && place.takes_probes && !place.is_set)
		return PROBE_WORKS;
	if (!place.is_from_file && is_other_library(tracee, probed->file, address))
		return PROBE_WORKS;
	probes__read_code(probes, probed, offset, region->place.end - address, &place);
	state = judge_probe(&place, &breakpoint);
	if (state == PROBE_TRAP_COPIED &&
	    take_out_breakpoint(&tracee->process, address, place.in_file, breakpoint.size))
		return PROBE_CODE_COPIED;
	return state;
}

static void note_state(struct probes *probes, enum probe_state state)
{
	if (state == PROBE_ABSENT)
		probes__mark_blind(probes, diagnose_breakpoint_missing);
	else if (state != PROBE_WORKS)
		probes__mark_blind(probes, diagnose_code_remapped);
	if (state == PROBE_TRAP_COPIED)
		diagnose_breakpoint_copied(tracee__about(probes->tracee));
}

/* A process that is gone can no longer be looked at, so what it mapped has to tell. */
static bool is_mapped_over(const struct probes *probes)
{
	vec_for_each(probe, &probes->set->probes) {
		const struct mapping *mapping = address_space__find(
			&probes->tracee->space,
			probes__address_of(probes, probes->files.items, probe->offset), UINT64_MAX);

		if (mapping && !mapping->file)
			return true;
	}
	return false;
}

static void check_file(struct probes *probes, const struct probed_file *probed,
		       const struct memory_map *map)
{
	bool is_set = probed == probes->files.items && probes->attached.count;
	enum probe_state worst = PROBE_WORKS;
	struct stat status;

	if (!stat_cached(elf_file__fd(probed->file), "", &status))
		return;
	vec_for_each(probe, &probed->set->probes) {
		enum probe_state own =
			check_probe(probes, probed, status.st_ino, probe->offset, is_set, map);
		enum probe_state echo =
			check_probe(probes, probed, status.st_ino, probe->echo, false, map);

		worst = MAX(worst, own);
		worst = MAX(worst, echo);
	}
	note_state(probes, worst);
}

static bool is_any_mapped_over(const struct tracee *tracee)
{
	vec_for_each(probes, &tracee->probes) {
		if (is_mapped_over(*probes))
			return true;
	}
	return false;
}

/* Memory that still holds no copy after so many looks only took an unloaded library's place. */
static bool awaits_copy(const struct tracee *tracee)
{
	return tracee->evidence->vain_checks < MAX_VAIN_CHECKS && is_any_mapped_over(tracee);
}

static uint64_t count_mappings(const struct tracee *tracee)
{
	return tracee->space.arrivals + tracee->space.generated.count;
}

static bool is_due(struct tracee *tracee)
{
	struct evidence *evidence = tracee->evidence;
	bool has_new_mapping = evidence->arrivals != count_mappings(tracee);
	uint64_t rest_ns = evidence->check_cost_ns * TIME_PER_COST;

	evidence->arrivals = count_mappings(tracee);
	if (has_new_mapping) {
		evidence->checks_owed = CHECKS_PER_MAPPING;
		if (awaits_copy(tracee))
			return true;
	}
	/* The code may not be in the new memory yet, and then there is no time to lose. */
	if (evidence->checks_owed && now_ns() >= evidence->checked_ns + SECOND_CHECK_NS &&
	    (now_ns() >= evidence->checked_ns + rest_ns || awaits_copy(tracee)))
		return true;
	rest_ns = evidence->check_cost_ns * CPU_PER_COST;
	/* The few that the user named are worth that part of the clock, whenever they have run. */
	if (tracee->is_target && tracee->profile->cpu_ns > evidence->checked_cpu_ns &&
	    now_ns() >= evidence->checked_ns + rest_ns)
		return true;
	return tracee->profile->cpu_ns > evidence->checked_cpu_ns + rest_ns;
}

static void check_probes(struct tracee *tracee, const struct memory_map *map)
{
	bool is_blind = false;

	vec_for_each(probes, &tracee->probes) {
		vec_for_each(probed, &(*probes)->files)
			check_file(*probes, probed, map);
		is_blind |= (*probes)->is_blind;
	}
	if (is_blind)
		adopt_copies(tracee, map, false);
}

void evidence__check_code(struct tracee *tracee, bool now)
{
	struct evidence *evidence = tracee->evidence;
	struct memory_map map;
	uint64_t began_ns;

	if (!evidence || !tracee->probes.count || !(now || (!tracee->ended && is_due(tracee))))
		return;
	began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (memory_map__read(&map, &tracee->process)) {
		check_probes(tracee, &map);
	} else if (process__has_ended(&tracee->process) && awaits_copy(tracee)) {
		vec_for_each(probes, &tracee->probes)
			note_state(*probes,
				   is_mapped_over(*probes) ? PROBE_CODE_COPIED : PROBE_WORKS);
	}
	memory_map__clear(&map);
	evidence->arrivals = count_mappings(tracee);
	evidence->vain_checks =
		is_any_mapped_over(tracee) ? MIN(evidence->vain_checks + 1, MAX_VAIN_CHECKS) : 0;
	if (evidence->checks_owed && !awaits_copy(tracee))
		evidence->checks_owed--;
	evidence->checked_ns = now_ns();
	evidence->checked_cpu_ns = tracee->profile->cpu_ns;
	evidence->check_cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}
