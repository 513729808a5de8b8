/* Stacks through an ELF file: CFI and its expressions, the code scanner, DWARF lines and inlining.
 */
#include "fuzz.h"
#include "stack/stack.h"

#define BASE UINT64_C(0x10000000)
#define STACK UINT64_C(0x7000000)
#define SAMPLES 24

/* Every other word is a return address into the text, and the rest are frame pointers. */
static void resolve_from(struct stack_resolver *resolver, const struct address_space *space,
			 uint64_t text, uint64_t size, uint64_t sample)
{
	uint64_t registers[REGISTER_COUNT], words[32];
	struct snapshot snapshot = { .registers = registers,
				     .memory[0] = { STACK, sizeof(words), (uint8_t *)words } };
	struct named_stack *stack;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] =
			(i + sample) % 2 ? text + (sample * 31 + i * 7) % size : STACK + i * 8 + 16;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = STACK + 32;
	registers[REG_SP] = STACK;
	registers[REG_IP] = text + size * sample / SAMPLES;
	stack = stack_resolver__resolve(resolver, space, &snapshot);
	assert(stack->depth);
	named_stack__free(stack);
}

FUZZ(input)
{
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct elf_file *file = elf_cache__open(cache, input__as_file(input), "/a/b", -1);
	struct profile *profile = profile__new();
	struct stack_resolver *resolver = stack_resolver__new(profile);
	struct address_space space = { 0 };
	struct address_range text;
	uint64_t offset;

	if (file && elf_file__section_range(file, ".text", &text) && text.start < text.end &&
	    elf_file__offset_of(file, text.start, &offset)) {
		address_space__add(&space, &(struct mapping){ BASE, 2 * BASE, .file = file });
		for (uint64_t sample = 0; sample < SAMPLES; sample++)
			resolve_from(resolver, &space, BASE + offset, text.end - text.start,
				     sample);
	}
	address_space__clear(&space);
	stack_resolver__free(resolver);
	profile__free(profile);
	elf_file__put(file);
	elf_cache__free(cache);
}
