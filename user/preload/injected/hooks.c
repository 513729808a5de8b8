/*
 * An entry is known by its value alone: it is swapped, atomically, only while it holds the very
 * function that the wrapper passes requests on to. The allocator's own symbols are pointed at the
 * wrappers too, so the dynamic linker binds to those whatever is loaded or first called later.
 *
 * All of it happens within dl_iterate_phdr(), which keeps objects from being unloaded. It does not
 * keep one from being relocated, and that one's pages must not be made read-only under the linker.
 */
#include "preload/injected/hooks.h"

#include <sys/mman.h>

#include "preload/injected/system.h"
#include "preload/malloc.h"

#define MAX_HOOKS 32

struct hook {
	uintptr_t real;
	uintptr_t wrapper;
	Elf64_Sym *symbol;
};

struct pages {
	uintptr_t start;
	uintptr_t end;
};

struct pass {
	const struct injection_request *request;
	struct injection_state *state;
	bool redirects;

	/* The object in hand. */
	const struct dl_phdr_info *object;
	struct pages relro;
	bool is_unfinished;
	bool is_opened;
	bool is_missed;
};

static struct hook hooks[MAX_HOOKS];
static int hook_count;
static struct provider allocator;

struct allocator next;

/* `next` is filled in before any wrapper can be reached. */
void resolve_next(void)
{
}

/* Volatile, or the compiler would take its zeroes for good. */
__attribute__((section(".detours")))
const volatile struct injection_detour gctrace_detours[INJECTION_DETOURS] = { 0 };

static void *detour_or_self(uintptr_t function)
{
	for (int i = 0; i < INJECTION_DETOURS; i++) {
		if (gctrace_detours[i].function == function)
			return (void *)gctrace_detours[i].code;
	}
	return (void *)function;
}

void *add_hook(const struct provider *provider, const char *name, void *wrapper)
{
	const Elf64_Sym *symbol = find_symbol(provider->dynamic, provider->bias, name);

	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || hook_count == MAX_HOOKS)
		return NULL;
	hooks[hook_count] = (struct hook){ provider->bias + symbol->st_value, (uintptr_t)wrapper,
					   (Elf64_Sym *)symbol };
	return detour_or_self(hooks[hook_count++].real);
}

#define HOOK_NEXT(name) next.name = add_hook(&allocator, #name, name);

static void add_hooks(void)
{
	EACH_NEXT(HOOK_NEXT)
	/* These three end in the ones above. */
	add_hook(&allocator, "reallocarray", reallocarray);
	add_hook(&allocator, "free_sized", free_sized);
	add_hook(&allocator, "free_aligned_sized", free_aligned_sized);
	add_operator_hooks(&allocator);
}

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *object, uintptr_t address)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return segment;
	}
	return NULL;
}

/* The linker leaves its last, partial page writable. */
static struct pages relro_of(const struct dl_phdr_info *object)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO)
			return (struct pages){ start & -PAGE, (start + segment->p_memsz) & -PAGE };
	}
	return (struct pages){ 0 };
}

static bool protect(struct pages pages, uint64_t rights)
{
	return !system_call(SYS_mprotect, pages.start, pages.end - pages.start, rights, 0, 0, 0);
}

/* The kernel adds 0 to a word, and fails where a store would have faulted. */
static bool is_writable(uintptr_t address)
{
	uint32_t unused = 0;

	return system_call(SYS_futex, (uintptr_t)&unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
			   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

static void swap(struct pass *pass, uintptr_t *entry, uintptr_t from, uintptr_t to)
{
	bool is_relro = (uintptr_t)entry >= pass->relro.start && (uintptr_t)entry < pass->relro.end;

	if (is_relro && !pass->is_opened && !pass->is_unfinished)
		pass->is_opened = protect(pass->relro, PROT_READ | PROT_WRITE);
	/* The program may have made a page of its data read-only. */
	if (is_relro ? !pass->is_opened : !is_writable((uintptr_t)entry))
		pass->is_missed = true;
	else
		pass->state->changed_entries += __sync_bool_compare_and_swap(entry, from, to);
}

static void switch_entry(struct pass *pass, uintptr_t *entry)
{
	uintptr_t value = __atomic_load_n(entry, __ATOMIC_RELAXED);

	for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
		if (value == (pass->redirects ? hook->real : hook->wrapper)) {
			swap(pass, entry, value, pass->redirects ? hook->wrapper : hook->real);
			return;
		}
	}
}

/* An allocator's calls to itself must not count again, so those yet to be bound are bound now. */
static void bind_own_entry(struct pass *pass, uintptr_t *entry, const Elf64_Rela *relocation)
{
	const Elf64_Sym *symbols = table_at(allocator.dynamic, allocator.bias, DT_SYMTAB);

	for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
		if (hook->symbol == &symbols[ELF64_R_SYM(relocation->r_info)] &&
		    *entry != hook->real && segment_at(pass->object, *entry))
			swap(pass, entry, *entry, hook->real);
	}
}

static void visit_relocations(struct pass *pass, const Elf64_Rela *table, uint64_t first,
			      uint64_t size, bool is_own)
{
	for (uint64_t i = first; table && i < size / sizeof(*table); i++) {
		uintptr_t address = pass->object->dlpi_addr + table[i].r_offset;
		uint32_t type = ELF64_R_TYPE(table[i].r_info);
		const Elf64_Phdr *segment;

		if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64)
			continue;
		segment = segment_at(pass->object, address);
		if (!segment || !(segment->p_flags & PF_W) || address % sizeof(uintptr_t))
			continue;
		if (!is_own)
			switch_entry(pass, (uintptr_t *)address);
		else if (type == R_X86_64_JUMP_SLOT && pass->redirects)
			bind_own_entry(pass, (uintptr_t *)address, &table[i]);
	}
}

static void note_missed(struct injection_state *state, const char *path)
{
	const char *name = path;
	char *copy;

	if (state->missed_objects++ >= INJECTION_MISSED_NAMES)
		return;
	for (; path && *path; path++)
		name = *path == '/' ? path + 1 : name;
	copy = state->missed_names[state->missed_objects - 1];
	for (size_t i = 1; name && *name && i < sizeof(state->missed_names[0]); i++)
		*copy++ = *name++;
	*copy = '\0';
}

static int switch_object(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			 void *context)
{
	const Elf64_Dyn *dynamic = dynamic_section(object);
	struct pass *pass = context;
	/* The C library's other functions allocate by way of its GOT, like any caller. */
	bool is_own =
		dynamic == allocator.dynamic && !segment_at(object, pass->request->iterate_objects);

	pass->object = object;
	pass->relro = relro_of(object);
	pass->is_unfinished = pass->relro.start < pass->relro.end && is_writable(pass->relro.start);
	pass->is_opened = pass->is_missed = false;
	visit_relocations(pass, table_at(dynamic, object->dlpi_addr, DT_RELA),
			  dynamic_value(dynamic, DT_RELACOUNT), dynamic_value(dynamic, DT_RELASZ),
			  is_own);
	visit_relocations(pass, table_at(dynamic, object->dlpi_addr, DT_JMPREL), 0,
			  dynamic_value(dynamic, DT_PLTRELSZ), is_own);
	if (pass->is_opened)
		protect(pass->relro, PROT_READ);
	pass->state->unfinished_objects += pass->is_unfinished;
	if (pass->is_missed)
		note_missed(pass->state, object->dlpi_name);
	return 0;
}

static bool switch_symbols(const struct pass *pass, const struct dl_phdr_info *object)
{
	const Elf64_Phdr *segment = segment_at(object, (uintptr_t)hooks[0].symbol);
	struct pages pages = { UINTPTR_MAX, 0 };
	uint64_t rights = PROT_READ;

	if (!segment || (segment->p_flags & PF_W) ||
	    ((segment->p_flags & PF_X) && !pass->request->may_change_code))
		return false;
	rights |= segment->p_flags & PF_X ? PROT_EXEC : 0;
	for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
		uintptr_t page = (uintptr_t)&hook->symbol->st_value & -PAGE;

		pages.start = page < pages.start ? page : pages.start;
		pages.end = page + PAGE > pages.end ? page + PAGE : pages.end;
	}
	if (!protect(pages, rights | PROT_WRITE))
		return false;
	for (const struct hook *hook = hooks; hook < hooks + hook_count; hook++) {
		uintptr_t function = pass->redirects ? hook->wrapper : hook->real;

		__atomic_store_n(&hook->symbol->st_value, function - allocator.bias,
				 __ATOMIC_SEQ_CST);
	}
	protect(pages, rights);
	return true;
}

/* Objects come in the order in which the linker searches them. */
static int switch_allocator(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			    void *context)
{
	const Elf64_Dyn *dynamic = dynamic_section(object);
	struct pass *pass = context;

	if (!find_symbol(dynamic, object->dlpi_addr, "malloc"))
		return 0;
	if (!allocator.dynamic) {
		allocator = (struct provider){ dynamic, object->dlpi_addr };
		add_hooks();
	}
	if (next.malloc && next.realloc && next.free)
		pass->state->misses_later_objects = !switch_symbols(pass, object);
	else
		hook_count = 0;
	return 1;
}

void switch_entries(const struct injection_request *request, struct injection_state *state)
{
	__typeof__(&dl_iterate_phdr) iterate = (void *)request->iterate_objects;
	struct pass pass = { request, state, .redirects = request->command == INJECTION_REDIRECT };

	state->changed_entries = state->unfinished_objects = state->missed_objects = 0;
	iterate(switch_allocator, &pass);
	iterate(switch_object, &pass);
	state->is_redirected = pass.redirects && hook_count;
}
