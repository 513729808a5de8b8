#include "runtime/ocaml/counter.h"

#include "runtime/ocaml/blocks.h"

#define MAX_STATE_SIZE 512
#define MAX_WORDS 0x1p60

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
	/* A wrong layout shows in what the domain's heap says its owner is. */
	if (layout->shared_heap &&
	    read_word(process, fields[layout->shared_heap / WORD] + OCAML_HEAP_OWNER) != domain)
		return UNREADABLE;
	used -= MIN(used, OCAML_MAX_YOUNG_WORDS * WORD);
	return end && used <= end - fields[layout->young_start / WORD] && promoted <= major
		       ? COUNTED
		       : UNREADABLE;
}

/* Where OCaml 5's array of running domains is, and how long. 0 if that is not known. */
static uint32_t find_domains(const struct runtime_process *process, uint64_t *array)
{
	struct elf_symbol domains;
	uint32_t count;

	if (!elf_file__symbol(process->file, "stw_domains", &domains))
		return 0;
	count = (uint32_t)read_word(process, domains.address + process->bias);
	*array = domains.address + process->bias + WORD;
	if (domains.size == 2 * WORD)
		*array = read_word(process, *array);
	return count <= MAX_DOMAINS ? count : 0;
}

static uint64_t domain_at(const struct runtime_process *process, uint64_t array, uint32_t index)
{
	return read_word(process, read_word(process, array + index * WORD) + DOMAIN_STATE);
}

static enum reading_result count_domains(const struct runtime_process *process, __u64 *bytes)
{
	uint64_t orphans = runtime_process__address(process, "orphaned_alloc_stats"), array;
	enum reading_result result = COUNTED;
	struct word_counts ended, again;
	uint32_t count;

	if (!process__read(process->process, orphans, &ended, sizeof(ended)))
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
	    !process__read(process->process, orphans, &again, sizeof(again)) ||
	    again.minor != ended.minor)
		return COLLECTING;
	return count ? result : UNREADABLE;
}

void ocaml_start_counting(struct runtime_process *process)
{
	struct ocaml_state *state = (struct ocaml_state *)process->reader_state;
	uint64_t domain = 0, array;

	if (state->allocated_words)
		domain = read_word(process, state->domain_state);
	else if (find_domains(process, &array))
		domain = domain_at(process, array, 0);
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
