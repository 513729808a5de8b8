#include "target/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "target/arch.h"
#include "target/debug_file.h"
#include "target/eh_frame.h"
#include "target/elf_contents.h"
#include "target/elf_private.h"
#include "target/mini_debug.h"
#include "target/symbol_table.h"
#include "util/search.h"

#define MAX_SEARCHED_SIZE (1 << 20)
/* Besides its tables. This bounds the descriptors that one user's files can take, too. */
#define BYTES_PER_FILE (64 << 10)

struct elf_file {
	size_t references;
	char *path;
	int root_fd; /* the target's, if split DWARF may have to be looked for in it; or -1 */
	struct elf_image *parts[ELF_PART_COUNT];
	struct elf_budget *budget;
	uint64_t charged;

	struct symbol_table *tables[2]; /* .dynsym and then .symtab, of those that it has */
	size_t table_count;
	int symbols_error;

	bool has_functions;
	address_ranges functions;

	struct {
		void *data;
		void (*destroy)(void *data);
	} annexes[ELF_ANNEX_COUNT];
};

static uid_t owner_of(const struct elf_file *file)
{
	return file->parts[ELF_PART_MAIN]->status.st_uid;
}

static void charge(struct elf_file *file, uint64_t bytes)
{
	elf_budget__charge(file->budget, owner_of(file), (int64_t)bytes);
	file->charged += bytes;
}

bool elf_file__afford(struct elf_file *file, uint64_t bytes)
{
	if (elf_budget__spent(file->budget, owner_of(file)) >= 1)
		return false;
	charge(file, bytes);
	return true;
}

static void add_part(struct elf_file *file, enum elf_part part, struct elf_image *image)
{
	file->parts[part] = image;
	if (image)
		charge(file, BYTES_PER_FILE + image->section_count * sizeof(*image->sections) +
				     image->section_names_size);
}

static bool add_table(struct elf_file *file, enum elf_part part, uint32_t type)
{
	int err = -ENOENT;

	if (file->parts[part])
		err = symbol_table__new(file->parts[part], type, &file->tables[file->table_count]);
	if (err && err != -ENOENT)
		file->symbols_error = err;
	if (!err)
		charge(file, symbol_table__size(file->tables[file->table_count++]));
	return !err;
}

static void add_mini_debug(struct elf_file *file)
{
	struct elf_image *mini = NULL;
	uint64_t inflated = 0;
	int err = mini_debug_open(file->parts[ELF_PART_MAIN], &mini, &inflated);

	if (err && err != -ENOENT)
		file->symbols_error = err;
	charge(file, inflated);
	add_part(file, ELF_PART_MINI_DEBUG, mini);
	add_table(file, ELF_PART_MINI_DEBUG, SHT_SYMTAB);
}

/* Now or never: the target's root is gone with the target. */
static void add_debug_files(struct elf_file *file, int root_fd)
{
	struct debug_origin origin = { file->parts[ELF_PART_MAIN], file->path, root_fd };
	const struct elf_image *holder;
	uint64_t checksummed = 0;

	if (!elf_file__dwarf(file) || !elf_image__section_of_type(origin.image, SHT_SYMTAB))
		add_part(file, ELF_PART_DEBUG, debug_file_find(&origin, &checksummed));
	/* That takes no memory, but it takes time, and must end too. */
	charge(file, checksummed);
	holder = elf_file__dwarf(file);
	if (holder)
		add_part(file, ELF_PART_SHARED_DEBUG, debug_file_find_shared(&origin, holder));
	/* Split units keep their addresses here. Which files they are in, only the DWARF tells. */
	if (elf_image__has_contents(holder, ".debug_addr"))
		file->root_fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
}

struct elf_file *elf_file__new(int fd, const char *path, int root_fd, struct elf_budget *budget)
{
	struct elf_image *image = elf_image__open(fd);
	struct elf_file *file;

	if (!image || elf_budget__spent(budget, image->status.st_uid) >= 1) {
		elf_image__close(image);
		errno = image ? EDQUOT : ENOEXEC;
		return NULL;
	}
	file = xcalloc(1, sizeof(*file));
	file->references = 1;
	file->path = xstrdup(path);
	file->root_fd = -1;
	file->budget = elf_budget__get(budget);
	add_part(file, ELF_PART_MAIN, image);
	add_debug_files(file, root_fd);
	add_table(file, ELF_PART_MAIN, SHT_DYNSYM);
	if (!add_table(file, ELF_PART_DEBUG, SHT_SYMTAB) &&
	    !add_table(file, ELF_PART_MAIN, SHT_SYMTAB))
		add_mini_debug(file);
	return file;
}

struct elf_file *elf_file__get(struct elf_file *file)
{
	if (file)
		__atomic_fetch_add(&file->references, 1, __ATOMIC_RELAXED);
	return file;
}

void elf_file__put(struct elf_file *file)
{
	if (!file || __atomic_sub_fetch(&file->references, 1, __ATOMIC_ACQ_REL))
		return;
	for (int annex = 0; annex < ELF_ANNEX_COUNT; annex++)
		elf_file__set_annex(file, annex, NULL, NULL);
	for (size_t i = 0; i < file->table_count; i++)
		symbol_table__free(file->tables[i]);
	elf_budget__charge(file->budget, owner_of(file), -(int64_t)file->charged);
	elf_budget__put(file->budget);
	for (int part = 0; part < ELF_PART_COUNT; part++)
		elf_image__close(file->parts[part]);
	if (file->root_fd >= 0)
		close(file->root_fd);
	vec_free(&file->functions);
	free(file->path);
	free(file);
}

uint64_t elf_file__cost(const struct elf_file *file)
{
	return file->charged;
}

bool elf_file__is_shared(const struct elf_file *file)
{
	return __atomic_load_n(&file->references, __ATOMIC_RELAXED) > 1;
}

const struct elf_image *elf_file__part(const struct elf_file *file, enum elf_part part)
{
	return file->parts[part];
}

const struct elf_image *elf_file__dwarf(const struct elf_file *file)
{
	for (int part = ELF_PART_MAIN; part <= ELF_PART_MINI_DEBUG; part++) {
		if (elf_image__has_contents(file->parts[part], ".debug_info"))
			return file->parts[part];
	}
	return NULL;
}

struct debug_origin elf_file__origin(const struct elf_file *file)
{
	return (struct debug_origin){ file->parts[ELF_PART_MAIN], file->path, file->root_fd };
}

bool elf_file__same_inode(const struct elf_file *a, const struct elf_file *b)
{
	struct stat first, second;

	return a == b || (!fstat(elf_file__fd(a), &first) && !fstat(elf_file__fd(b), &second) &&
			  first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

int elf_file__fd(const struct elf_file *file)
{
	return file->parts[ELF_PART_MAIN]->fd;
}

const char *elf_file__path(const struct elf_file *file)
{
	return file->path;
}

const char *elf_file__build_id(const struct elf_file *file)
{
	const char *id = file->parts[ELF_PART_MAIN]->build_id;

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
	file->annexes[annex].data = data;
	file->annexes[annex].destroy = destroy;
}

bool elf_file__symbol(struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
	for (size_t i = 0; i < file->table_count; i++) {
		if (symbol_table__find(file->tables[i], name, symbol))
			return true;
	}
	return false;
}

int elf_file__symbols_error(const struct elf_file *file)
{
	return file->symbols_error;
}

static bool range_by_eh_frame(struct elf_file *file, uint64_t address, struct address_range *range)
{
	size_t after;

	if (!file->has_functions && elf_file__afford(file, 0)) {
		eh_frame_list_functions(file->parts[ELF_PART_MAIN], &file->functions);
		charge(file, file->functions.count * sizeof(*range));
	}
	file->has_functions = true;
	after = count_up_to(&file->functions, start, address);
	if (!after || address >= file->functions.items[after - 1].end)
		return false;
	*range = file->functions.items[after - 1];
	return true;
}

static bool function_by_symbol(struct elf_file *file, uint64_t address, struct address_range *range,
			       char *name, size_t size)
{
	for (size_t i = 0; i < file->table_count; i++) {
		if (symbol_table__function_at(file->tables[i], address, range, name, size))
			return true;
	}
	return false;
}

uint64_t elf_file__symbol_address(struct elf_file *file, const char *name)
{
	struct elf_symbol symbol;

	return elf_file__symbol(file, name, &symbol) ? symbol.address : 0;
}

bool elf_file__function_range(struct elf_file *file, uint64_t address, struct address_range *range)
{
	return range_by_eh_frame(file, address, range) ||
	       (function_by_symbol(file, address, range, NULL, 0) && address < range->end);
}

bool elf_file__function_name(struct elf_file *file, uint64_t address, char *name, size_t size)
{
	struct address_range range;

	if (function_by_symbol(file, address, &range, name, size))
		return true;
	/* Assembly often leaves the size out, and then .eh_frame may tell it. */
	return range_by_eh_frame(file, address, &range) &&
	       function_by_symbol(file, range.start, &range, name, size) &&
	       range.start == range.end;
}

bool elf_file__functions_around(struct elf_file *file, uint64_t address, char *before, char *after,
				size_t size)
{
	struct address_range gap = { 0, UINT64_MAX }, range;

	/* .gnu_debugdata leaves out what .dynsym has. */
	for (size_t i = 0; i < file->table_count; i++)
		symbol_table__narrow(file->tables[i], address, &gap);
	return gap.start && function_by_symbol(file, gap.start, &range, before, size) &&
	       function_by_symbol(file, gap.end, &range, after, size);
}

bool elf_file__has_section(struct elf_file *file, const char *name)
{
	return elf_image__section(file->parts[ELF_PART_MAIN], name);
}

const char *elf_file__section_at(struct elf_file *file, uint64_t address)
{
	const struct elf_image *image = file->parts[ELF_PART_MAIN];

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
	const Elf64_Shdr *section = elf_image__section(file->parts[ELF_PART_MAIN], name);

	if (!section || !(section->sh_flags & SHF_ALLOC))
		return false;
	*range = (struct address_range){ section->sh_addr, section->sh_addr + section->sh_size };
	return range->start <= range->end;
}

bool elf_file__section_mentions(struct elf_file *file, const char *section, const char *text)
{
	struct address_range range;
	bool found;
	char *bytes;
	size_t size;

	if (!elf_file__section_range(file, section, &range))
		return false;
	size = MIN(range.end - range.start, MAX_SEARCHED_SIZE);
	bytes = xmalloc(size);
	found = memmem(bytes, elf_file__read(file, range.start, bytes, size), text, strlen(text));
	free(bytes);
	return found;
}

static bool is_loaded_from(const struct elf_image *image, const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_offset < (uint64_t)image->status.st_size;
}

/* How many bytes of the file are loaded from the address on. */
static uint64_t locate(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const struct elf_image *image = file->parts[ELF_PART_MAIN];

	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];
		uint64_t size = MIN(segment->p_filesz, image->status.st_size - segment->p_offset);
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
	const struct elf_image *image = file->parts[ELF_PART_MAIN];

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
	const struct elf_image *image = file->parts[ELF_PART_MAIN];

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
	const struct elf_image *image = file->parts[ELF_PART_MAIN];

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
	return size && elf_image__read(file->parts[ELF_PART_MAIN], offset, buffer, size) ? size : 0;
}

/* An interpreter does not tell: libc has one, and a static PIE has none. */
static bool is_executable(const struct elf_image *image)
{
	const Elf64_Phdr *segment = elf_image__segment_of_type(image, PT_DYNAMIC);
	Elf64_Dyn tags[256];
	size_t count;

	if (image->header.e_type == ET_EXEC)
		return true;
	count = segment ? MIN(ARRAY_SIZE(tags), segment->p_filesz / sizeof(*tags)) : 0;
	if (!count || !elf_image__read(image, segment->p_offset, tags, count * sizeof(*tags)))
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
	const struct elf_image *image = file->parts[ELF_PART_MAIN];
	const Elf64_Phdr *tls = elf_image__segment_of_type(image, PT_TLS);

	if (!symbol->is_thread_local || !tls || symbol->address >= tls->p_memsz ||
	    !is_executable(image))
		return false;
	*offset = (int64_t)(symbol->address + (uint64_t)arch_tls_start(tls));
	return true;
}
