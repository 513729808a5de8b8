#include "runtime/ocaml/counter.h"

#include "runtime/ocaml/blocks.h"
#include "target/proc.h"

#define MAX_STATE_SIZE 512
#define MAX_WORDS 0x1p60
#define MAX_SEARCHED_SIZE (1 << 20)
#define MAX_CANDIDATES 1024

enum reading_result {
	UNREADABLE,
	COLLECTING, /* the counters do not add up just now */
	COUNTED,
};

/* How struct alloc_stats begins. */
struct word_counts {
	uint64_t minor, promoted, major;
};

static uint64_t read_word(const struct runtime_process *process, uint64_t address)
{
	uint64_t word;

	return process__read(process->process, address, &word, sizeof(word)) ? word : 0;
}

/* OCaml 4 counts in doubles. */
static uint64_t count_of(const struct ocaml_state *state, uint64_t bits)
{
	double words;

	memcpy(&words, &bits, sizeof(words));
	if (!state->allocated_words)
		return bits;
	return words >= 0 && words < MAX_WORDS ? (uint64_t)words : 0;
}

static bool owns_its_heap(const struct runtime_process *process, uint64_t domain)
{
	const struct ocaml_state *state = (const struct ocaml_state *)process->reader_state;
	uint64_t heap = read_word(process, domain + state->layout.shared_heap);

	return domain && read_word(process, heap + OCAML_HEAP_OWNER) == domain;
}

static enum reading_result count_domain(const struct runtime_process *process, uint64_t domain,
					struct ocaml_marks *counted)
{
	const struct ocaml_state *state = (const struct ocaml_state *)process->reader_state;
	const struct ocaml_layout *layout = &state->layout;
	uint64_t fields[MAX_STATE_SIZE / WORD], end, used, recent, promoted, major;
	const uint64_t *stats = &fields[layout->stats / WORD];

	if (!process__read(process->process, domain, fields,
			   MAX(layout->is_collecting, layout->stats + 2 * WORD) + WORD))
		return UNREADABLE;
	if ((uint32_t)fields[layout->is_collecting / WORD])
		return COLLECTING;
	end = fields[layout->young_end / WORD];
	used = end - fields[OCAML_YOUNG_PTR / WORD];
	recent = state->allocated_words ? read_word(process, state->allocated_words)
					: fields[layout->allocated_words / WORD];
	promoted = count_of(state, stats[OCAML_STAT_PROMOTED]);
	major = count_of(state, stats[OCAML_STAT_MAJOR]) + recent;
	counted->attributed = count_of(state, stats[OCAML_STAT_MINOR]) * WORD + used;
	counted->reported = counted->attributed + (major - promoted) * WORD;
	if (layout->shared_heap && !owns_its_heap(process, domain))
		return UNREADABLE;
	used -= MIN(used, OCAML_MAX_YOUNG_WORDS * WORD);
	return end && used <= end - fields[layout->young_start / WORD] && promoted <= major
		       ? COUNTED
		       : UNREADABLE;
}

/* OCaml 5's running domains: their number, and from 5.3 on a pointer to them in place of them. */
static uint32_t find_domains(const struct runtime_process *process, uint64_t *array)
{
	const struct ocaml_state *state = (const struct ocaml_state *)process->reader_state;
	uint32_t count = (uint32_t)read_word(process, state->domains);

	*array = state->domains + WORD;
	if (ocaml_release_of(process->facts)->has_domains_apart)
		*array = read_word(process, *array);
	return count <= MAX_DOMAINS ? count : 0;
}

static uint64_t domain_at(const struct runtime_process *process, uint64_t array, uint32_t index)
{
	return read_word(process, read_word(process, array + index * WORD) + DOMAIN_STATE);
}

/* Stripping takes the symbol, but only that variable leads from a small number to a domain. */
static void search_for_domains(struct runtime_process *process)
{
	struct ocaml_state *state = (struct ocaml_state *)process->reader_state;
	uint64_t *words, array, start;
	struct address_range bss;
	size_t count, tries = 0;

	if (!elf_file__section_range(process->file, ".bss", &bss))
		return;
	/* The runtime is linked last. */
	count = MIN(bss.end - bss.start, MAX_SEARCHED_SIZE) / WORD;
	start = (bss.end + process->bias) / WORD * WORD - count * WORD;
	words = xcalloc(count, WORD);
	if (!process__read(process->process, start, words, count * WORD))
		count = 0;
	for (size_t i = count; i-- > 1 && !state->domains && tries < MAX_CANDIDATES;) {
		if (!words[i - 1] || words[i - 1] > MAX_DOMAINS || words[i] <= MAX_DOMAINS)
			continue;
		tries++;
		state->domains = start + (i - 1) * WORD;
		if (!find_domains(process, &array) ||
		    !owns_its_heap(process, domain_at(process, array, 0)))
			state->domains = 0;
	}
	free(words);
}

static enum reading_result count_domains(const struct runtime_process *process, __u64 *bytes)
{
	uint64_t orphans = runtime_process__address(process, "orphaned_alloc_stats"), array;
	enum reading_result result = COUNTED;
	struct word_counts ended = { 0 }, again = { 0 };
	uint32_t count;

	/* Without that symbol, the sum lacks the domains that have ended, and the reader knows
	 * more. */
	if (orphans && !process__read(process->process, orphans, &ended, sizeof(ended)))
		return UNREADABLE;
	*bytes = (ended.minor + ended.major - ended.promoted) * WORD;
	count = find_domains(process, &array);
	for (uint32_t i = 0; i < count && result == COUNTED; i++) {
		struct ocaml_marks counted = { 0 };

		result = count_domain(process, domain_at(process, array, i), &counted);
		*bytes += counted.reported;
	}
	/* A domain that ends meanwhile hands over its counts, and moves another in the array. */
	if (count != find_domains(process, &array) ||
	    (orphans && !process__read(process->process, orphans, &again, sizeof(again))) ||
	    again.minor != ended.minor)
		return COLLECTING;
	return count ? result : UNREADABLE;
}

void ocaml_start_counting(struct runtime_process *process)
{
	struct ocaml_state *state = (struct ocaml_state *)process->reader_state;
	uint64_t domain = 0, array;

	if (state->allocated_words) {
		domain = read_word(process, state->domain_state);
	} else {
		state->domains = runtime_process__address(process, "stw_domains");
		if (!state->domains)
			search_for_domains(process);
		if (find_domains(process, &array))
			domain = domain_at(process, array, 0);
	}
	if (count_domain(process, domain, &state->at_attach) != COUNTED)
		state->at_attach = (struct ocaml_marks){ 0 };
}

bool ocaml_read_allocated(struct runtime_process *process, uint64_t *bytes)
{
	struct ocaml_state *state = (struct ocaml_state *)process->reader_state;
	struct ocaml_marks counted = { 0 };
	enum reading_result result;

	if (!state->run)
		return false;
	result = state->allocated_words
			 ? count_domain(process, read_word(process, state->domain_state), &counted)
			 : count_domains(process, &counted.reported);
	if (result == COUNTED)
		state->last_read = MAX(state->last_read, counted.reported);
	*bytes = state->last_read;
	return result != UNREADABLE && *bytes;
}

/* At the trigger it calls into the runtime. */
static uint64_t room_to_trigger(const struct runtime_process *process, uint64_t domain)
{
	const struct ocaml_state *state = (const struct ocaml_state *)process->reader_state;
	uint64_t pointer = read_word(process, domain + OCAML_YOUNG_PTR);

	return pointer - MIN(read_word(process, domain + state->layout.young_trigger), pointer);
}

uint64_t ocaml_read_lag(struct runtime_process *process)
{
	const struct ocaml_state *state = (const struct ocaml_state *)process->reader_state;
	uint64_t lag = 0, array;

	if (process_is_asleep(process->process->pid))
		return 0;
	if (state->allocated_words)
		return room_to_trigger(process, read_word(process, state->domain_state));
	for (uint32_t i = find_domains(process, &array); i--;)
		lag += room_to_trigger(process, domain_at(process, array, i));
	return lag;
}
