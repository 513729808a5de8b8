/* An ELF file: headers, notes, symbols, links to debug files, USDT, and the decoding of its code.
 */
#include <fcntl.h>

#include "arch/x86_64/references.h"
#include "fuzz.h"
#include "runtime/plan.h"
#include "target/elf_image.h"
#include "target/usdt.h"

#define MAX_FUNCTIONS 6

static void look_at_function(struct elf_file *file, uint64_t address)
{
	code_locations locations[3] = { 0 };
	char name[64], next[64];
	struct elf_symbol symbol;
	struct entry_location entry;
	struct code_location location;
	int64_t offset;

	if (elf_file__function_name(file, address, name, sizeof(name)) &&
	    elf_file__symbol(file, name, &symbol))
		elf_file__tls_offset(file, &symbol, &offset);
	elf_file__functions_around(file, address, name, next, sizeof(name));
	elf_file__section_at(file, address);
	code_find_entry(file, address, 1U << DWARF_RDI | 1U << DWARF_RSI, &entry);
	code_location_at(file, address + 4, &location);
	code_find_exits(file, address, &locations[0]);
	code_find_last_branches(file, address, &locations[1]);
	code_find_callers(file, address, address & 16, &locations[2]);
	for (size_t i = 0; i < ARRAY_SIZE(locations); i++)
		vec_free(&locations[i]);
}

static void look_at_code(struct elf_file *file)
{
	struct c_code code;

	if (!c_code__open(&code, file))
		return;
	for (size_t i = 0; i < MIN(code.functions.count, MAX_FUNCTIONS); i++) {
		uint64_t function = code.functions.items[code.functions.count - 1 - i].start;
		references found = c_code__references(&code, function);

		vec_free(&found);
		c_code__only_user(&code, function);
		look_at_function(file, function);
	}
	c_code__close(&code);
}

FUZZ(input)
{
	/* A root in which there is nothing to find. */
	int root_fd = open("/proc/self/fdinfo", O_PATH);
	struct elf_cache *cache = elf_cache__new_unconfined();
	struct elf_file *file = elf_cache__open(cache, input__as_file(input), "/a/b", root_fd);
	usdt_locations locations = { 0 };

	if (file) {
		builtin_plan_for_file(file);
		usdt_find(file, "seed:probe", &locations);
		find_string_with(file, "seed");
		look_at_function(file, elf_file__part(file, ELF_PART_MAIN)->header.e_entry);
		look_at_code(file);
	}
	vec_free(&locations);
	elf_file__put(file);
	elf_cache__free(cache);
	close(root_fd);
}
