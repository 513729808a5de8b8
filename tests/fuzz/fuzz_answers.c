/* What a parser that has been taken over may answer: an index, a plan, an unwind rule, names. */
#include "fuzz.h"
#include "runtime/plan_message.h"
#include "stack/code_places.h"
#include "stack/rule.h"
#include "target/elf_private.h"

#define STACK UINT64_C(0x7000000)

static void try_index(struct elf_file *file, struct message answer)
{
	struct message symbols = { 0 };
	struct address_range range;
	struct elf_symbol symbol;
	uint64_t offset;

	message__put(&symbols, answer.bytes, answer.size);
	if (elf_file__take_index(file, &answer, &symbols))
		return;
	elf_file__symbol(file, "malloc", &symbol);
	assert(strlen(elf_file__build_id(file) ?: "") <= 2 * (size_t)BUILD_ID_MAX);
	if (elf_file__section_range(file, ".text", &range) &&
	    elf_file__offset_of(file, range.start, &offset)) {
		assert(offset < elf_file__part(file, ELF_PART_MAIN)->size);
		elf_file__section_at(file, range.start);
		elf_file__address_of(file, offset, &offset);
	}
}

static void try_plan(struct elf_file *file, struct message answer)
{
	static const custom_runtimes none;
	file_plan plans = { 0 };

	file->parts[ELF_PART_MAIN] = xcalloc(1, sizeof(struct elf_image));
	*file->parts[ELF_PART_MAIN] = (struct elf_image){ .fd = -1, .size = INT64_MAX };
	file_plan__take(&plans, &none, file, &answer);
	vec_for_each(plan, &plans) {
		assert(strlen(plan->facts.problem) < sizeof(plan->facts.problem));
		vec_for_each(probe, &plan->allocs.probes)
			assert(probe->spec.index < plan->allocs.probes.count);
		runtime_plan__clear(plan);
	}
	vec_free(&plans);
}

static void try_rule(struct message answer)
{
	struct snapshot snapshot = { .memory[0] = { STACK, answer.size, (uint8_t *)answer.bytes } };
	struct machine caller, callee = { &snapshot, .known = ALL_REGISTERS };
	struct rule rule;

	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		callee.registers[reg] = STACK + (uint64_t)reg * WORD_SIZE;
	rule__take(&rule, &answer);
	rule__apply(&rule, &callee, &caller);
	rule__clear(&rule);
}

static void try_places(struct message answer)
{
	struct code_places found;

	code_places__take(&found, answer);
	for (size_t i = 0; i < found.count; i++) {
		assert(strlen(found.places[i].file ?: "") <= MAX_MESSAGE_TEXT);
		assert(!found.demangled[i] || strlen(found.places[i].function) <= MAX_MESSAGE_TEXT);
	}
	code_places__clear(&found);
}

FUZZ(input)
{
	uint64_t kind = input__number(&input, 1) % 4;
	struct message answer = message__borrow(input.bytes, input.size);
	struct elf_budget *budget = elf_budget__new();
	struct elf_file *file = elf_file__new((struct origin){ -1, .root_fd = -1 }, budget);

	elf_file__move_to(file, ELF_SETTLED);
	if (kind == 0)
		try_index(file, answer);
	else if (kind == 1)
		try_plan(file, answer);
	else if (kind == 2)
		try_rule(answer);
	else
		try_places(answer);
	elf_file__put(file);
	elf_budget__put(budget);
}
