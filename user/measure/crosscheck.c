#include "measure/crosscheck.h"

#include <math.h>

#include "measure/totals.h"
#include "util/clock.h"

#define MIB (1024.0 * 1024)
/* Of a history, which doubles it whenever its points run out. */
#define FIRST_STEP_NS (50 * NS_PER_MS)

/* Buffers, static data and an allocator's own tables. */
#define ANY_PROCESS_NEEDS (4 * MIB)
/* A stack and an arena, either of which may be given a huge page. */
#define NEW_THREAD_NEEDS (2 * MIB)
#define OLD_THREAD_NEEDS (MIB / 16)
/* Headers, and sizes that are rounded up. */
#define BLOCK_NEEDS 32
#define ALLOCATOR_SLACK 1.5
/* Compiled code and its metadata, a nursery that is touched in advance, and tables of marks. */
#define COLLECTOR_NEEDS (64 * MIB)
/* What survives is copied, perhaps twice. */
#define COLLECTOR_SLACK 3

/* One may be under way at either reading. */
#define COLLECTIONS_SLACK 2

static bool is_breakpoint(const uint8_t *code, size_t room, const struct breakpoint *breakpoint)
{
	return room >= breakpoint->size && !memcmp(code, breakpoint->bytes, breakpoint->size);
}

/* But for breakpoints: other probes may be close by. */
static bool is_same_code(const struct probe_place *place, const struct breakpoint *breakpoint)
{
	for (size_t at = 0; at + breakpoint->size <= place->size; at += breakpoint->size) {
		if (memcmp(place->in_memory + at, place->in_file + at, breakpoint->size) != 0 &&
		    !is_breakpoint(place->in_memory + at, place->size - at, breakpoint))
			return false;
	}
	/* Some compilers fill unused memory with breakpoints. */
	for (size_t at = 0; at < place->size; at++) {
		if (place->in_memory[at] == place->in_file[at] &&
		    place->in_file[at] != breakpoint->bytes[at % breakpoint->size])
			return true;
	}
	return false;
}

enum probe_state judge_probe(const struct probe_place *place, const struct breakpoint *breakpoint)
{
	bool is_intact = place->size && !memcmp(place->in_memory, place->in_file, breakpoint->size);

	if (!place->is_code)
		return PROBE_WORKS;
	if (place->is_from_file)
		return is_intact && (place->is_set || !place->takes_probes) ? PROBE_ABSENT
									    : PROBE_WORKS;
	if (!is_same_code(place, breakpoint))
		return PROBE_WORKS;
	return is_intact ? PROBE_CODE_COPIED : PROBE_TRAP_COPIED;
}

double memory_history__growth(const struct memory_history *history, const struct footprint *now)
{
	const struct footprint *first = &history->first;

	return now->anonymous + now->elsewhere - first->anonymous - first->elsewhere +
	       fmin(now->shared - first->shared, fmax(now->mapped - first->mapped, 0));
}

static size_t step_at(const struct memory_history *history, uint64_t time_ns)
{
	return (time_ns - MIN(history->first_ns, time_ns)) / MAX(history->step_ns, FIRST_STEP_NS);
}

void memory_history__add(struct memory_history *history, uint64_t time_ns,
			 const struct footprint *footprint)
{
	double growth;

	if (!history->step_ns)
		*history = (struct memory_history){ .first = *footprint,
						    .largest = *footprint,
						    .first_ns = time_ns,
						    .step_ns = FIRST_STEP_NS };
	growth = memory_history__growth(history, footprint);
	history->last = *footprint;
	history->last_ns = time_ns;
	history->most_threads = fmax(history->most_threads, footprint->threads);
	if (growth > memory_history__growth(history, &history->largest))
		history->largest = *footprint;
	for (; step_at(history, time_ns) >= HISTORY_POINTS; history->step_ns *= 2) {
		for (size_t i = 0; i < HISTORY_POINTS; i++)
			history->highs[i] = history->highs[MIN(2 * i + 1, HISTORY_POINTS - 1)];
	}
	for (size_t i = step_at(history, time_ns); i < HISTORY_POINTS; i++)
		history->highs[i] = fmax(history->highs[i], growth);
}

double memory_history__late_growth(const struct memory_history *history, uint64_t end_ns)
{
	size_t middle;

	if (!history->step_ns)
		return 0;
	middle = MIN(step_at(history, end_ns) / 2, HISTORY_POINTS - 1);
	return history->highs[HISTORY_POINTS - 1] - history->highs[middle];
}

double unexplained_growth(const struct memory_history *history, const struct known_needs *needs)
{
	const struct footprint *first = &history->first;
	double growth = memory_history__growth(history, &history->largest);
	double explained = ANY_PROCESS_NEEDS + needs->code +
			   fmax(history->largest.main_stack - first->main_stack, 0) +
			   first->threads * OLD_THREAD_NEEDS +
			   (history->most_threads - first->threads) * NEW_THREAD_NEEDS +
			   needs->allocated * ALLOCATOR_SLACK + needs->blocks * BLOCK_NEEDS +
			   needs->collected_heap * COLLECTOR_SLACK;

	if (needs->has_collector)
		explained += COLLECTOR_NEEDS;
	/* A collection may copy all that was there before. */
	if (needs->has_collected)
		explained += first->anonymous + first->shared;
	return growth > explained ? growth : 0;
}

bool misses_bytes(double counted, double unsampled)
{
	return unsampled > fmax(counted / 2, UNSAMPLED_SLACK);
}

/* One pause may hold two collections, as when a minor one turns into a full one. */
bool misses_collections(uint64_t counted, uint64_t pauses)
{
	return counted / 2 > pauses + COLLECTIONS_SLACK;
}
