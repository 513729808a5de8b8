#include "target/elf_file.h"

#include <unistd.h>

#include "target/arch.h"
#include "target/elf_private.h"
#include "target/symbol_table.h"
#include "util/clock.h"
#include "util/user_file.h"

#define STALLED_AFTER_MS 1000

/* For all files: each changes its state only twice. */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t state_changed = PTHREAD_COND_INITIALIZER;

struct elf_file *elf_file__new(struct origin origin, struct elf_budget *budget)
{
	static atomic_uint_least64_t last_id;
	struct elf_file *file = xcalloc(1, sizeof(*file));

	file->references = 1;
	file->id = ++last_id;
	file->origin = origin;
	file->budget = budget ? elf_budget__get(budget) : NULL;
	file->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	return file;
}

struct elf_file *elf_file__get(struct elf_file *file)
{
	if (file)
		file->references++;
	return file;
}

void elf_file__put(struct elf_file *file)
{
	if (!file || --file->references)
		return;
	for (int annex = 0; annex < ELF_ANNEX_COUNT; annex++)
		elf_file__set_annex(file, annex, NULL, NULL);
	sandbox__free(file->sandbox);
	sandbox__free(file->loop_sandbox);
	elf_file__forget_answers(file, true);
	for (size_t i = 0; i < file->table_count; i++)
		symbol_table__free(file->tables[i]);
	elf_budget__charge(file->budget, file->origin.owner, -(int64_t)file->charged);
	elf_budget__put(file->budget);
	for (int part = 0; part < ELF_PART_COUNT; part++)
		elf_image__close(file->parts[part]);
	if (file->origin.handle >= 0)
		close(file->origin.handle);
	if (file->origin.root_fd >= 0)
		close(file->origin.root_fd);
	vec_free(&file->functions);
	pthread_mutex_destroy(&file->lock);
	free(file->symbols.slots);
	free(file->origin.path);
	free(file->origin.root_path);
	free(file);
}

void elf_file__move_to(struct elf_file *file, enum elf_state state)
{
	pthread_mutex_lock(&state_lock);
	file->settled_ns = now_ns();
	file->state = state;
	pthread_cond_broadcast(&state_changed);
	pthread_mutex_unlock(&state_lock);
}

bool elf_file__is_on_loop(const struct elf_file *file)
{
	return file->loop_sandbox && pthread_equal(file->loop, pthread_self());
}

bool elf_file__is_indexed(const struct elf_file *file)
{
	if (file->state == ELF_WAITING) {
		if (elf_file__is_on_loop(file))
			return false;
		pthread_mutex_lock(&state_lock);
		while (file->state == ELF_WAITING)
			pthread_cond_wait(&state_changed, &state_lock);
		pthread_mutex_unlock(&state_lock);
	}
	return file->parts[ELF_PART_MAIN];
}

bool elf_file__is_settled(const struct elf_file *file)
{
	return file->state == ELF_SETTLED;
}

bool elf_file__has_stalled(const struct elf_file *file)
{
	return file->sandbox && sandbox__stalled_ms(file->sandbox) >= STALLED_AFTER_MS;
}

int elf_file__error(const struct elf_file *file)
{
	return elf_file__is_settled(file) ? file->error : 0;
}

void elf_file__fail(struct elf_file *file, int err)
{
	int none = 0;

	atomic_compare_exchange_strong(&file->error, &none, err);
}

const struct elf_image *elf_file__part(const struct elf_file *file, enum elf_part part)
{
	static const struct elf_image empty = { .fd = -1 };

	return elf_file__is_indexed(file) ? file->parts[part] : part ? NULL : &empty;
}

bool elf_file__has_part(const struct elf_file *file, enum elf_part part)
{
	return elf_file__is_indexed(file) && file->summary.has_part[part];
}

bool elf_file__has_dwarf(const struct elf_file *file)
{
	return elf_file__is_indexed(file) && file->summary.has_dwarf;
}

int elf_file__symbols_error(const struct elf_file *file)
{
	return elf_file__is_indexed(file) ? file->summary.symbols_error : 0;
}

uint64_t elf_file__id(const struct elf_file *file)
{
	return file->id;
}

bool elf_file__same_inode(const struct elf_file *a, const struct elf_file *b)
{
	struct stat first, second;

	return a == b || (stat_cached(elf_file__fd(a), "", &first) &&
			  stat_cached(elf_file__fd(b), "", &second) &&
			  first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

int elf_file__fd(const struct elf_file *file)
{
	return elf_file__is_indexed(file) ? file->origin.handle : -1;
}

const char *elf_file__path(const struct elf_file *file)
{
	return file->origin.path;
}

const char *elf_file__build_id(const struct elf_file *file)
{
	const char *id = elf_file__part(file, ELF_PART_MAIN)->build_id;

	return id[0] ? id : NULL;
}

void *elf_file__annex(const struct elf_file *file, enum elf_annex annex)
{
	return file->annexes[annex].data;
}

void elf_file__set_annex(struct elf_file *file, enum elf_annex annex, void *data,
			 void (*destroy)(void *data))
{
	if (file->annexes[annex].destroy)
		file->annexes[annex].destroy(file->annexes[annex].data);
	file->annexes[annex].destroy = destroy;
	file->annexes[annex].data = data;
}

bool elf_file__symbol(struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
	if (!elf_file__is_indexed(file))
		return false;
	if (file->table_count)
		elf_file__index_symbols(file);
	return symbol_index__find(&file->symbols, name, symbol);
}

uint64_t elf_file__symbol_address(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	return elf_file__symbol(file, name, &symbol) ? symbol.address : 0;
}

bool elf_file__has_section(struct elf_file *file, const char *name)
{
	return elf_image__section(elf_file__part(file, ELF_PART_MAIN), name);
}

const char *elf_file__section_at(struct elf_file *file, uint64_t address)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);

	for (size_t i = 0; i < image->section_count; i++) {
		const Elf64_Shdr *section = &image->sections[i];
		/* .tbss takes up no addresses, and overlaps what follows it. */
		bool is_tbss = section->sh_flags & SHF_TLS && section->sh_type == SHT_NOBITS;

		if (section->sh_flags & SHF_ALLOC && !is_tbss && address >= section->sh_addr &&
		    address - section->sh_addr < section->sh_size)
			return elf_image__section_name(image, section);
	}
	return NULL;
}

bool elf_file__section_range(struct elf_file *file, const char *name, struct address_range *range)
{
	const Elf64_Shdr *section = elf_image__section(elf_file__part(file, ELF_PART_MAIN), name);

	if (!section || !(section->sh_flags & SHF_ALLOC))
		return false;
	*range = (struct address_range){ section->sh_addr, section->sh_addr + section->sh_size };
	return range->start <= range->end;
}

static bool is_loaded_from(const struct elf_image *image, const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_offset < image->size;
}

/* How many bytes of the file are loaded from the address on. */
static uint64_t locate(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		uint64_t size = MIN(segment->p_filesz, image->size - segment->p_offset);
		uint64_t into = address - segment->p_vaddr;

		if (is_loaded_from(image, segment) && address >= segment->p_vaddr && into < size) {
			*offset = segment->p_offset + into;
			return size - into;
		}
	}
	return 0;
}

bool elf_file__offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	return locate(file, address, offset);
}

bool elf_file__address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (is_loaded_from(image, segment) && offset >= segment->p_offset &&
		    offset - segment->p_offset < segment->p_filesz) {
			*address = segment->p_vaddr + (offset - segment->p_offset);
			return true;
		}
	}
	return false;
}

bool elf_file__splits_segment(const struct elf_file *file, uint64_t offset)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (is_loaded_from(image, segment) && segment->p_flags & PF_X &&
		    offset > segment->p_offset && offset - segment->p_offset < segment->p_filesz)
			return true;
	}
	return false;
}

bool elf_file__code_within(const struct elf_file *file, uint64_t offset, uint64_t size,
			   uint64_t *start)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		*start = segment->p_offset;
		if (is_loaded_from(image, segment) && segment->p_flags & PF_X &&
		    *start - offset < size)
			return true;
	}
	return false;
}

size_t elf_file__read(const struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = 0;
	uint64_t available = locate(file, address, &offset);

	size = MIN(size, available);
	return size && elf_file__read_at(file, offset, buffer, size) ? size : 0;
}

/* An interpreter does not tell: libc has one, and a static PIE has none. */
static bool is_executable(const struct elf_file *file)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);
	const Elf64_Phdr *segment = elf_image__segment_of_type(image, PT_DYNAMIC);
	Elf64_Dyn tags[256];
	size_t count;

	if (image->header.e_type == ET_EXEC)
		return true;
	count = segment ? MIN(ARRAY_SIZE(tags), segment->p_filesz / sizeof(*tags)) : 0;
	if (!count || !elf_file__read_at(file, segment->p_offset, tags, count * sizeof(*tags)))
		return false;
	for (size_t i = 0; i < count && tags[i].d_tag != DT_NULL; i++) {
		if (tags[i].d_tag == DT_DEBUG ||
		    (tags[i].d_tag == DT_FLAGS_1 && tags[i].d_un.d_val & DF_1_PIE))
			return true;
	}
	return false;
}

bool elf_file__tls_offset(const struct elf_file *file, const struct elf_symbol *symbol,
			  int64_t *offset)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);
	const Elf64_Phdr *tls = elf_image__segment_of_type(image, PT_TLS);

	if (!symbol->is_thread_local || !tls || symbol->address >= tls->p_memsz ||
	    !is_executable(file))
		return false;
	*offset = (int64_t)(symbol->address + (uint64_t)arch_tls_start(tls));
	return true;
}
