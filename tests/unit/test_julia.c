/* Julia's names, and what is read from a process that may have been damaged or forged. */
#include "unit.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "runtime/julia/jit_object.h"
#include "runtime/julia/names.h"
#include "runtime/julia/types.h"

#define LOADED_AT 0x7f0000001000

static void assert_shown_as(const char *symbol, const char *expected)
{
	char name[64];

	assert_true(julia_demangle(symbol, name, sizeof(name)));
	assert_string_equal(name, expected);
}

TEST(symbols_become_the_names_of_methods)
{
	char name[64];

	assert_shown_as("julia_rehashNOT._19888.1", "rehash!");
	assert_shown_as("julia_YY._growbegNOT.YY.YY.0_12523.2", "#_growbeg!##0");
	assert_shown_as("julia_LT.EQ._55320", "<=");
	assert_shown_as("japi1_sum_2_6035", "sum_2");
	assert_shown_as("julia_print_37213.autoinit_trampoline", "print");
	assert_shown_as("jfptr_push!_73274", "jfptr_push!");
	assert_shown_as("getindex;", "getindex");
	assert_false(julia_demangle("julia_init", name, sizeof(name)));
	assert_false(julia_demangle("julia_12", name, sizeof(name)));
}

TEST(a_type_that_holds_itself_has_a_bounded_name)
{
	/* Each object follows its header. */
	struct {
		uint64_t header, unused[3];
		char text[128];
	} symbol = { 7 << 4, .text = "Loop" };
	uint64_t name[2] = { (uintptr_t)symbol.unused };
	uint64_t parameters[4] = { 9 << 4, 2 };
	uint64_t type[8] = { 2 << 4, (uintptr_t)name, 0, (uintptr_t)&parameters[1] };
	struct process self;
	struct julia_types types = { .process = &self };
	const char *text;

	parameters[2] = parameters[3] = (uintptr_t)&type[1];
	assert_int_equal(process__open(&self, getpid()), 0);
	text = julia_types__name(&types, (uintptr_t)&type[1]);
	assert_non_null(text);
	assert_memory_equal(text, "Loop{Loop{", 10);
	assert_in_range(strlen(text), 400, 500);
	assert_string_equal(text + strlen(text) - strlen("…"), "…");
	assert_null(julia_types__name(&types, (uintptr_t)&parameters[1]));
	assert_null(julia_types__name(&types, 1 << 20));
	julia_types__clear(&types);
	process__close(&self);
}

struct object_file {
	Elf64_Ehdr header;
	Elf64_Shdr sections[6];
	Elf64_Sym symbols[2];
	Elf64_Rela relocation;
	char names[16];
	uint64_t data;
};

#define HOLDS(member)                                                                              \
	.sh_offset = offsetof(struct object_file, member),                                         \
	.sh_size = sizeof(((struct object_file *)NULL)->member)

static const struct object_file intact = {
	.header = { .e_ident = ELFMAG, .e_shoff = sizeof(Elf64_Ehdr), .e_shnum = 6 },
	.sections = {
		[1] = { .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC },
		[2] = { .sh_type = SHT_SYMTAB, .sh_link = 3, HOLDS(symbols) },
		[3] = { .sh_type = SHT_STRTAB, HOLDS(names) },
		[4] = { .sh_type = SHT_PROGBITS, HOLDS(data) },
		[5] = { .sh_type = SHT_RELA, .sh_info = 4, HOLDS(relocation) },
	},
	.symbols[1] = { .st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_value = 16, .st_size = 8 },
	.relocation = { .r_info = ELF64_R_INFO(1, R_X86_64_64), .r_addend = 2 },
	.names = "\0julia_f_1",
};

static struct jit_object *load(struct object_file *file)
{
	return jit_object__new((uint8_t *)file, sizeof(*file), 1, LOADED_AT);
}

TEST(an_object_is_relocated_and_names_only_its_own_code)
{
	struct source_place places[MAX_INLINE_DEPTH];
	struct object_file file = intact;
	struct jit_object *object = load(&file);

	assert_int_equal(file.data, LOADED_AT + 18);
	assert_int_equal(jit_object__find(object, LOADED_AT + 23, places), 1);
	assert_string_equal(places[0].function, "julia_f_1");
	assert_int_equal(jit_object__find(object, LOADED_AT + 24, places), 0);
	jit_object__free(object);
}

TEST(a_damaged_object_is_read_within_its_bounds)
{
	uint64_t seed = 1;

	for (int round = 0; round < 5000; round++) {
		struct source_place places[MAX_INLINE_DEPTH];
		struct object_file file = intact;
		struct jit_object *object;

		for (int i = 0; i < 6; i++)
			((uint8_t *)&file)[random_below(&seed, sizeof(file))] =
				(uint8_t)random_below(&seed, 256);
		object = load(&file);
		if (object && jit_object__find(object, LOADED_AT + 16, places))
			assert_true(strlen(places[0].function) <= sizeof(file));
		jit_object__free(object);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(symbols_become_the_names_of_methods),
		cmocka_unit_test(a_type_that_holds_itself_has_a_bounded_name),
		cmocka_unit_test(an_object_is_relocated_and_names_only_its_own_code),
		cmocka_unit_test(a_damaged_object_is_read_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
