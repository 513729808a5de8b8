#include "preload/linked/symbols.h"

#include <stddef.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct search {
	const char *name;
	bool is_past_self;
	struct definition found;
};

static void *find_in(const Elf64_Dyn *dynamic, Elf64_Addr bias, const char *name)
{
	const Elf64_Sym *symbol = find_symbol(dynamic, bias, name);
	void *function;

	if (!symbol)
		return NULL;
	function = (void *)(bias + symbol->st_value);
	/* On arm64, a resolver is told what the processor can do. */
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return ((void *(*)(unsigned long))function)(getauxval(AT_HWCAP));
	return function;
}

/* Objects come in the order of their loading, which is that in which the linker searches them. */
static int visit(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *context)
{
	const Elf64_Dyn *dynamic = dynamic_section(object);
	struct search *search = context;
	void *function;

	if (dynamic == _DYNAMIC) {
		search->is_past_self = true;
		return 0;
	}
	function = find_in(dynamic, object->dlpi_addr, search->name);
	if (!function || (search->found.function && !search->is_past_self))
		return 0;
	search->found.function = function;
	search->found.object = dynamic;
	search->found.is_preempted |= !search->is_past_self;
	return search->is_past_self;
}

struct definition find_next_definition(const char *name)
{
	struct search search = { .name = name };

	dl_iterate_phdr(visit, &search);
	return search.found;
}

/* The symbol table lies between the ELF header and the names, in a segment that has no code. */
void withdraw_definitions(const char *const *names, int count)
{
	extern char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
	Elf64_Addr bias = (Elf64_Addr)own_start;
	size_t size = (size_t)((const char *)table_at(_DYNAMIC, bias, DT_STRTAB) - own_start);

	if (mprotect(own_start, size, PROT_READ | PROT_WRITE))
		return;
	for (int i = 0; i < count; i++) {
		Elf64_Sym *symbol = (Elf64_Sym *)find_symbol(_DYNAMIC, bias, names[i]);

		if (symbol) {
			symbol->st_value = 0;
			symbol->st_shndx = SHN_UNDEF;
		}
	}
	mprotect(own_start, size, PROT_READ);
}
