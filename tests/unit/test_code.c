/* Where probes go, in functions whose every byte the test has chosen. */
#include "elf_fixture.h"
#include "target/code.h"

#define FUNCTION(name, body)                                                                       \
	"__asm__(\".text; .globl " name "; .protected " name "; .type " name ", @function; " name  \
	": " body "; .size " name ", . - " name "\");\n"
#define LABEL(name) ".globl " name "; " name ": "

static const char source[] = FUNCTION("pushes",
				      "endbr64; " LABEL("pushes_location") "push %rbp; " LABEL(
					      "pushes_echo") "push %rbx; pop %rbx; pop %rbp; ret")
	FUNCTION("moves", "mov %rdi, %rsi; xor %edi, %edi; sub $24, %rsp; " LABEL(
				  "moves_location") "jne 1f; 1: add $24, %rsp; ret")
		FUNCTION("clobbers", "add $7, %rdi; push %rbp; pop %rbp; ret") FUNCTION(
			"loops",
			"xor %eax, %eax; 1: cmp %rax, %rdi; je 2f; inc %rax; jmp 1b; 2: ret")
			FUNCTION("helper", "nop; " LABEL("helper_exit") "ret") FUNCTION(
				"forks",
				"test %edi, %edi; je 1f; " LABEL("forks_exit") "ret; 1: jmp helper")
				FUNCTION("leaves", "nop; " LABEL("leaves_exit") "jmp getpid@plt") FUNCTION(
					"chooses",
					"call helper; test %eax, %eax; " LABEL(
						"chooses_last") "je 1f; inc %eax; ret; 1: ret")
					FUNCTION("works", "push %rbx; call helper; pop %rbx; ret") FUNCTION(
						"calls",
						LABEL("calls_call") "call works; mov %eax, %edi; " LABEL(
							"calls_after") "jmp helper")
						FUNCTION(
							"overlaps",
							"jmp 1f + 1; 1: mov $0xc3c3c3c3, %eax; ret");

static struct elf_file *open_library(void **state)
{
	build_library("code.so", "", source);
	return fixture__open(*state, "code.so");
}

static uint64_t address_of(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	assert_true(elf_file__symbol(file, name, &symbol));
	return symbol.address;
}

static struct entry_location entry_of(struct elf_file *file, const char *name)
{
	struct entry_location entry;

	code_find_entry(file, address_of(file, name), 1U << DWARF_RDI, &entry);
	return entry;
}

static void an_entry_probe_moves_to_an_emulated_instruction(void **state)
{
	struct elf_file *file = open_library(state);
	struct entry_location entry = entry_of(file, "pushes");

	assert_int_equal(entry.location.address, address_of(file, "pushes_location"));
	assert_false(entry.location.stepped);
	assert_int_equal(entry.echo, address_of(file, "pushes_echo"));

	entry = entry_of(file, "moves");
	assert_int_equal(entry.location.address, address_of(file, "moves_location"));
	assert_int_equal(entry.holder[DWARF_RDI], DWARF_RSI);
	assert_int_equal(entry.frame_size, 24);
	elf_file__put(file);
}

static void an_echo_passes_over_what_the_kernel_may_get_wrong(void **state)
{
	struct elf_file *file;

	build_library(
		"avx.so", "",
		FUNCTION("stores", "inc %rdi; vmovdqu %xmm0, (%rdi); nopl 8(%rax, %rax); " LABEL(
					   "stores_echo") "inc %rdi; ret"));
	file = fixture__open(*state, "avx.so");
	assert_int_equal(entry_of(file, "stores").echo, address_of(file, "stores_echo"));
	elf_file__put(file);
}

static void it_stays_where_moving_would_lose_the_size_or_count_twice(void **state)
{
	static const char *const names[] = { "clobbers", "loops" };
	struct elf_file *file = open_library(state);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct entry_location entry = entry_of(file, names[i]);

		assert_int_equal(entry.location.address, address_of(file, names[i]));
		assert_true(entry.location.stepped);
		assert_int_equal(entry.holder[DWARF_RDI], DWARF_RDI);
		assert_int_equal(entry.frame_size, 0);
	}
	elf_file__put(file);
}

static void exits_follow_tail_calls_as_far_as_they_can_be_seen(void **state)
{
	struct elf_file *file = open_library(state);
	code_locations exits = { 0 };

	assert_int_equal(code_find_exits(file, address_of(file, "forks"), &exits), EXITS_ALL);
	assert_int_equal(code_find_exits(file, address_of(file, "leaves"), &exits),
			 EXITS_SOME_JUMP);
	assert_int_equal(exits.count, 3);
	assert_int_equal(exits.items[0].address, address_of(file, "helper_exit"));
	assert_int_equal(exits.items[1].address, address_of(file, "forks_exit"));
	assert_int_equal(exits.items[2].address, address_of(file, "leaves_exit"));
	vec_free(&exits);
	elf_file__put(file);
}

static void exits_are_found_through_the_plt_cold_parts_and_code_with_no_bounds(void **state)
{
	struct function_exits exits;
	struct elf_file *file;

	build_library(
		"exits.so", "",
		"void *memset(void *, int, unsigned long); void *open_to_all(void *p) { return p; }\n" FUNCTION(
			"varied",
			"test %edi, %edi; js .Lbare; jz cold; jp 1f; jmp open_to_all@plt; 1: jo 2f; " LABEL(
				"varied_fill") "jmp memset@plt; 2: jmp *getpid@GOTPCREL(%rip)")
			FUNCTION("cold", "ud2; ret") "__asm__(\".Lbare: jz 1f; ret; 1: ret\");");
	file = fixture__open(*state, "exits.so");
	assert_true(function_exits__find(&exits, file, address_of(file, "varied"), true));
	assert_int_equal(exits.returns.count, 4);
	assert_int_equal(exits.fills.count, 1);
	assert_int_equal(exits.fills.items[0].address, address_of(file, "varied_fill"));
	assert_int_equal(exits.imports.count, 1);
	assert_string_equal(exits.imports.items[0], "getpid");
	function_exits__clear(&exits);
	elf_file__put(file);
}

static void a_return_location_that_other_paths_pass_is_not_used(void **state)
{
	struct elf_file *file;
	code_locations locations = { 0 };

	build_library("locations.so", "",
		      FUNCTION("always", "ret") FUNCTION("seldom", "ret") FUNCTION(
			      "caller",
			      "call always; " LABEL(
				      "resumes") "test %eax, %eax; jz 1f; call seldom; 1: ret"));
	file = fixture__open(*state, "locations.so");
	assert_false(code_find_return_locations(file, address_of(file, "seldom"), &locations));
	assert_true(code_find_return_locations(file, address_of(file, "always"), &locations));
	assert_int_equal(locations.count, 1);
	assert_int_equal(locations.items[0].address, address_of(file, "resumes"));
	vec_free(&locations);
	elf_file__put(file);
}

static void code_that_jumps_into_an_instruction_gets_no_probe_inside(void **state)
{
	struct elf_file *file = open_library(state);
	code_locations exits = { 0 };

	assert_int_equal(code_find_exits(file, address_of(file, "overlaps"), &exits),
			 EXITS_UNKNOWN);
	assert_int_equal(exits.count, 0);
	elf_file__put(file);
}

static void assert_only_location(struct elf_file *file, code_locations *locations,
				 const char *label)
{
	assert_int_equal(locations->count, 1);
	assert_int_equal(locations->items[0].address, address_of(file, label));
	assert_false(locations->items[0].stepped);
	vec_free(locations);
}

static void detours_avoid_stepping_only_where_they_see_every_call(void **state)
{
	struct elf_file *file = open_library(state);
	code_locations locations = { 0 };

	assert_true(code_find_last_branches(file, address_of(file, "chooses"), &locations));
	vec_remove(&locations, 0); /* one for each way out */
	assert_only_location(file, &locations, "chooses_last");
	assert_false(code_find_last_branches(file, address_of(file, "works"), &locations));
	assert_false(code_find_last_branches(file, address_of(file, "loops"), &locations));

	assert_true(code_find_callers(file, address_of(file, "works"), false, &locations));
	assert_only_location(file, &locations, "calls_call");
	assert_true(code_find_callers(file, address_of(file, "works"), true, &locations));
	assert_only_location(file, &locations, "calls_after");
	/* A tail call returns to who knows where. */
	assert_false(code_find_callers(file, address_of(file, "helper"), true, &locations));
	elf_file__put(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_probe_moves_to_an_emulated_instruction),
		cmocka_unit_test(an_echo_passes_over_what_the_kernel_may_get_wrong),
		cmocka_unit_test(it_stays_where_moving_would_lose_the_size_or_count_twice),
		cmocka_unit_test(exits_follow_tail_calls_as_far_as_they_can_be_seen),
		cmocka_unit_test(detours_avoid_stepping_only_where_they_see_every_call),
		cmocka_unit_test(
			exits_are_found_through_the_plt_cold_parts_and_code_with_no_bounds),
		cmocka_unit_test(a_return_location_that_other_paths_pass_is_not_used),
		cmocka_unit_test(code_that_jumps_into_an_instruction_gets_no_probe_inside),
	};

	return cmocka_run_group_tests_name("code", tests, fixture__set_up, fixture__tear_down);
}
