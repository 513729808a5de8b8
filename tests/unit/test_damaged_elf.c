/* A damaged file may cost names and frames, but every stack still ends, whole or marked. */
#include "own_stack.h"
#include "target/elf_image.h"
#include "target/usdt.h"

#define ROUNDS 1500

struct original {
	struct elf_file *file;
	uint8_t *bytes;
	size_t size;
};

/* Each round aims at one section or at the headers, since most of a small file is padding. */
static void write_damaged(const struct original *original, unsigned int seed)
{
	const struct elf_image *image = elf_file__part(original->file, ELF_PART_MAIN);
	const Elf64_Shdr *section = &image->sections[rand_r(&seed) % image->section_count];
	uint8_t *bytes = xmemdup(original->bytes, original->size, original->size);
	size_t start = section->sh_offset, length = section->sh_size, size = original->size;

	if (!elf_image__holds(image, section) || rand_r(&seed) % 4 == 0) {
		start = rand_r(&seed) % 2 ? image->header.e_shoff : 0;
		length = start ? size - start : 1024;
	}
	for (int changes = 1 + rand_r(&seed) % 8; changes--;)
		bytes[start + rand_r(&seed) % length] = rand_r(&seed) % 3 ? rand_r(&seed) : 0xff;
	if (rand_r(&seed) % 16 == 0)
		size = rand_r(&seed) % size;
	unlink("damaged.so");
	write_file("damaged.so", bytes, size);
	free(bytes);
}

static void ask_everything(struct elf_file *file)
{
	usdt_locations locations = { 0 };
	struct address_range range;
	struct elf_symbol symbol;
	uint64_t offset;

	if (elf_file__symbol(file, "middle", &symbol) &&
	    elf_file__function_range(file, symbol.address, &range))
		assert_in_range(symbol.address, range.start, range.end - 1);
	usdt_find(file, "gc:start", &locations);
	vec_for_each(location, &locations)
		assert_true(elf_file__offset_of(file, location->address, &offset));
	vec_free(&locations);
}

static void survive(struct fixture *fixture, const char *flags)
{
	unsigned int whole = 0, cut = 0;
	struct original original;
	struct mapping mapping;
	struct bench *bench;
	void *library;

	build_library("lib.so", flags,
		      CHAIN_SOURCE "#include <sys/sdt.h>\n"
				   "void probe(int x) { STAP_PROBE1(gc, start, x); }\n");
	library = run_library();
	bench = bench__new(fixture);
	mapping = *address_space__find(&bench->space, (uintptr_t)dlsym(library, "run"), 0);
	original.file = elf_file__get(mapping.file);
	original.size = elf_file__part(mapping.file, ELF_PART_MAIN)->size;
	original.bytes = xmalloc(original.size);
	assert_true(elf_image__read(elf_file__part(mapping.file, ELF_PART_MAIN), 0, original.bytes,
				    original.size));

	for (unsigned int round = 0; round < ROUNDS; round++) {
		write_damaged(&original, round);
		mapping.file = fixture__open(fixture, "damaged.so");
		if (!mapping.file)
			continue;
		ask_everything(mapping.file);
		assert_true(address_space__add(&bench->space, &mapping));
		address_space__prune(&bench->space, 0);
		elf_file__put(mapping.file);
		assert_int_equal(fnmatch("take_snapshot *", bench__resolve(bench), 0), 0);
		whole += !fnmatch("* _start", bench->text, 0);
		cut += !fnmatch("* \\[truncated]", bench->text, 0);
	}
	assert_int_equal(cut, bench->profile->lost.truncated_stacks);
	assert_true(cut > 0 && whole > ROUNDS / 2);
	free(original.bytes);
	elf_file__put(original.file);
	bench__free(bench);
	dlclose(library);
}

static void survives_damage_to_plain_dwarf(void **state)
{
	survive(*state, "-g");
}

static void survives_damage_to_compressed_dwarf(void **state)
{
	survive(*state, "-gdwarf-4 -gz -fno-asynchronous-unwind-tables");
}

static void survives_damage_to_code_without_tables(void **state)
{
	survive(*state, "-fno-asynchronous-unwind-tables");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(survives_damage_to_plain_dwarf),
		fixture_test(survives_damage_to_compressed_dwarf),
		fixture_test(survives_damage_to_code_without_tables),
	};

	return cmocka_run_group_tests_name("damaged_elf", tests, NULL, NULL);
}
