/*
 * gc_enter() asserts that during_gc is clear, and gc_exit() clears it. Other code clears that bit
 * too, so the probe points are those of the functions that do both.
 */
#include "runtime/ruby/probe_points.h"

#include "arch/x86_64/references.h"
#include "runtime/ruby/globals.h"

#define MAX_POINTS 32
#define ASSERTION "during_gc != 0"
#define MAX_STEPS_TO_ASSERTION 3
#define CLEARING_MASK ((uint8_t) ~(1U << RUBY_DURING_GC_BIT))
#define AND_OPCODE 0x80
#define AND_SIZE 4 /* without a prefix or an index byte */

/* To start a collection, to continue it, and to finish it. */
#define MIN_ENTRIES 3
#define MAX_CANDIDATES 64
#define MAX_TEXT_SIZE (256 << 20)
#define SEARCH_STEP (256 << 10)

struct search {
	struct decoder *decoder;
	uint32_t flags;
	VEC(struct probe_point) points;
	size_t entries;
	size_t candidates;
	uint64_t searched_up_to;
};

static bool leads_to_assertion(struct decoder *decoder, uint64_t at)
{
	const cs_insn *insn;

	for (int i = 0; i < MAX_STEPS_TO_ASSERTION; i++) {
		if (loads_text(decoder, at, ASSERTION))
			return true;
		insn = decoder__at(decoder, at);
		if (!insn || !is_plain(insn) || jump_target(insn))
			break;
		at += insn->size;
	}
	return false;
}

static bool is_entry(struct decoder *decoder, const struct listing *listing,
		     const struct instruction *at)
{
	return at->flow == FLOW_BRANCH && at < vec_last(&listing->instructions) &&
	       (leads_to_assertion(decoder, at->target) ||
		leads_to_assertion(decoder, at[1].location.address));
}

static bool is_exit(const struct search *search, const struct instruction *at)
{
	const cs_insn *insn = decoder__at(search->decoder, at->location.address);
	const cs_x86_op *operands = insn ? insn->detail->x86.operands : NULL;

	return insn && insn->id == X86_INS_AND && operands[0].type == X86_OP_MEM &&
	       operands[0].size == 1 && operands[0].mem.disp == search->flags &&
	       operands[1].type == X86_OP_IMM && (uint8_t)operands[1].imm == CLEARING_MASK;
}

static void search_function(struct search *search, uint64_t address)
{
	size_t before = search->points.count, entries = 0;
	struct listing listing;

	if (address < search->searched_up_to || search->candidates++ >= MAX_CANDIDATES ||
	    !listing__read(&listing, search->decoder->file, address))
		return;
	search->searched_up_to = listing.range.end;
	vec_for_each(at, &listing.instructions) {
		if (is_entry(search->decoder, &listing, at)) {
			entries++;
			vec_push(&search->points,
				 (struct probe_point){ "gc_enter", PAUSE_BEGIN, .id = RUBY_ENTERING,
						       .address = at->location.address,
						       .in_body = true });
		} else if (at->flow == FLOW_ON && is_exit(search, at)) {
			vec_push(&search->points,
				 (struct probe_point){ "gc_exit", PAUSE_END, .id = RUBY_LEAVING,
						       .address = cheapest_from(&listing, at),
						       .in_body = true });
		}
	}
	if (entries && search->points.count > before + entries)
		search->entries += entries;
	else
		search->points.count = before;
	vec_free(&listing.instructions);
}

/* Looks for the bytes of "and $mask, flags(%reg)", which is far quicker than decoding. */
static void search_text(struct search *search, struct address_range text)
{
	uint8_t *bytes = xmalloc(SEARCH_STEP + AND_SIZE);

	for (uint64_t start = text.start; start < text.end; start += SEARCH_STEP) {
		size_t size = elf_file__read(search->decoder->file, start, bytes,
					     MIN(text.end - start, SEARCH_STEP + AND_SIZE));

		for (size_t at = AND_SIZE; at < size; at++) {
			const uint8_t *last = memchr(bytes + at, CLEARING_MASK, size - at);

			if (!last)
				break;
			at = (size_t)(last - bytes);
			if (last[-1] == search->flags &&
			    (last[1 - AND_SIZE] == AND_OPCODE || last[-AND_SIZE] == AND_OPCODE))
				search_function(search, start + at);
		}
	}
	free(bytes);
}

bool ruby_find_pause_points(struct decoder *decoder, uint32_t flags, struct recognition *found)
{
	struct search search = { .decoder = decoder, .flags = flags };
	struct address_range text;
	bool is_found;

	if (elf_file__section_range(decoder->file, ".text", &text) &&
	    text.end - text.start <= MAX_TEXT_SIZE)
		search_text(&search, text);
	is_found = search.entries >= MIN_ENTRIES && search.points.count < MAX_POINTS &&
		   search.candidates <= MAX_CANDIDATES;
	for (size_t i = 0; is_found && i < search.points.count; i++)
		recognition__add_at(found, search.points.items[i].address, search.points.items[i]);
	vec_free(&search.points);
	return is_found;
}
