/* The side of an elf_file that reads its bytes. This runs in its parser. */
#include <errno.h>

#include "sandbox/parser.h"
#include "target/debug_file.h"
#include "target/elf_contents.h"
#include "target/elf_private.h"
#include "target/mini_debug.h"
#include "target/symbol_table.h"
#include "util/search.h"

/* Besides its tables. This bounds the descriptors that one user's files can take, too. */
#define BYTES_PER_FILE (64 << 10)
#define MAX_SEARCHED_SIZE (1 << 20)

struct neighbours {
	char before[MAX_MESSAGE_TEXT + 1];
	char after[MAX_MESSAGE_TEXT + 1];
};

static bool add_table(struct elf_file *file, enum elf_part part, uint32_t type)
{
	int err = -ENOENT;

	if (file->parts[part])
		err = symbol_table__new(file->parts[part], type, &file->tables[file->table_count]);
	if (err && err != -ENOENT)
		file->summary.symbols_error = err;
	if (!err)
		file->summary.cost += symbol_table__count(file->tables[file->table_count++]) *
				      sizeof(struct indexed_symbol);
	return !err;
}

static void add_mini_debug(struct elf_file *file)
{
	int err = mini_debug_open(file->parts[ELF_PART_MAIN], &file->parts[ELF_PART_MINI_DEBUG]);

	if (err && err != -ENOENT)
		file->summary.symbols_error = err;
	add_table(file, ELF_PART_MINI_DEBUG, SHT_SYMTAB);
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
	return (struct debug_origin){ file->parts[ELF_PART_MAIN], &file->origin };
}

static void add_debug_files(struct elf_file *file)
{
	struct debug_origin origin = elf_file__origin(file);
	const struct elf_image *holder;

	if (!elf_file__dwarf(file) || !elf_image__section_of_type(origin.image, SHT_SYMTAB))
		file->parts[ELF_PART_DEBUG] = debug_file_find(&origin);
	holder = elf_file__dwarf(file);
	if (holder)
		file->parts[ELF_PART_SHARED_DEBUG] = debug_file_find_shared(&origin, holder);
	/* Split units keep their addresses here. Which files they are in, only the DWARF tells. */
	file->summary.needs_root = file->parts[ELF_PART_DEBUG] ||
				   file->parts[ELF_PART_SHARED_DEBUG] ||
				   elf_image__has_contents(holder, ".debug_addr");
}

static int open_main_part(struct elf_file *file)
{
	const struct timespec *first = &file->origin.modified;
	struct elf_image *image;
	struct message itself = { 0 };
	char *path;
	int fd;

	candidates__add(&itself, OPEN_FILE, "");
	fd = parser_open(&file->origin, &itself, &path);
	message__clear(&itself);
	free(path);
	if (fd < 0)
		return fd;
	image = elf_image__open(fd);
	if (!image)
		return -ENOEXEC;
	/* A second parser must not answer for other contents than the first has indexed. */
	if ((first->tv_sec || first->tv_nsec) &&
	    memcmp(first, &image->modified, sizeof(*first)) != 0) {
		elf_image__close(image);
		return -ESTALE;
	}
	image->path = xstrdup(file->origin.path);
	file->parts[ELF_PART_MAIN] = image;
	return 0;
}

int elf_file__parse(struct elf_file *file)
{
	int err = open_main_part(file);

	if (err)
		return err;
	add_debug_files(file);
	add_table(file, ELF_PART_MAIN, SHT_DYNSYM);
	if (!add_table(file, ELF_PART_DEBUG, SHT_SYMTAB) &&
	    !add_table(file, ELF_PART_MAIN, SHT_SYMTAB))
		add_mini_debug(file);
	for (int part = 0; part < ELF_PART_COUNT; part++)
		file->summary.has_part[part] = file->parts[part];
	file->summary.has_dwarf = elf_file__dwarf(file);
	file->summary.cost += BYTES_PER_FILE;
	return 0;
}

void elf_file__index_symbols(struct elf_file *file)
{
	size_t count = 0;

	pthread_mutex_lock(&file->lock);
	if (!file->symbols.slots) {
		for (size_t i = 0; i < file->table_count; i++)
			count += symbol_table__add_to(file->tables[i], NULL);
		symbol_index__init(&file->symbols, count);
		for (size_t i = 0; i < file->table_count; i++)
			symbol_table__add_to(file->tables[i], &file->symbols);
	}
	pthread_mutex_unlock(&file->lock);
}

static bool range_by_eh_frame(struct elf_file *file, uint64_t address, struct address_range *range)
{
	size_t after;

	if (!file->has_functions)
		eh_frame_list_functions(file->parts[ELF_PART_MAIN], &file->functions);
	file->has_functions = true;
	after = count_up_to(&file->functions, start, address);
	if (!after || address >= file->functions.items[after - 1].end)
		return false;
	*range = file->functions.items[after - 1];
	return true;
}

/* `name` may be NULL. */
static bool function_by_symbol(struct elf_file *file, uint64_t address, struct address_range *range,
			       char name[MAX_MESSAGE_TEXT + 1])
{
	for (size_t i = 0; i < file->table_count; i++) {
		if (symbol_table__function_at(file->tables[i], address, range, name,
					      MAX_MESSAGE_TEXT + 1))
			return true;
	}
	return false;
}

static void find_range(void *file, struct message *request, struct message *answer)
{
	uint64_t address = message__take_number(request);
	struct address_range range;

	if (range_by_eh_frame(file, address, &range) ||
	    function_by_symbol(file, address, &range, NULL))
		message__put(answer, &range, sizeof(range));
}

bool elf_file__function_range(struct elf_file *file, uint64_t address, struct address_range *range)
{
	struct address_range found;

	if (!elf_file__recall_value(file, find_range, &address, sizeof(address), &found,
				    sizeof(found)) ||
	    address < found.start || address >= found.end)
		return false;
	*range = found;
	return true;
}

static void find_name(void *file, struct message *request, struct message *answer)
{
	uint64_t address = message__take_number(request);
	char name[MAX_MESSAGE_TEXT + 1];
	struct address_range range;

	/* Assembly often leaves the size out, and then .eh_frame may tell it. */
	if (function_by_symbol(file, address, &range, name) ||
	    (range_by_eh_frame(file, address, &range) &&
	     function_by_symbol(file, range.start, &range, name) && range.start == range.end))
		message__put_text(answer, name);
}

static void find_neighbours(void *context, struct message *request, struct message *answer)
{
	struct address_range gap = { 0, UINT64_MAX }, range;
	uint64_t address = message__take_number(request);
	struct elf_file *file = context;
	struct neighbours names;

	/* .gnu_debugdata leaves out what .dynsym has. */
	for (size_t i = 0; i < file->table_count; i++)
		symbol_table__narrow(file->tables[i], address, &gap);
	if (gap.start && function_by_symbol(file, gap.start, &range, names.before) &&
	    function_by_symbol(file, gap.end, &range, names.after)) {
		message__put_text(answer, names.before);
		message__put_text(answer, names.after);
	}
}

static bool take_name(struct message *answer, char *name, size_t size)
{
	const char *text = message__take_text(answer);

	if (text)
		*(char *)mempcpy(name, text, strnlen(text, size - 1)) = '\0';
	return text;
}

/* `second` may be NULL. */
static bool recall_names(struct elf_file *file, sandbox_function *function, uint64_t address,
			 char *first, char *second, size_t size)
{
	struct message request = message__borrow(&address, sizeof(address)), answer;
	bool is_found;

	elf_file__recall(file, function, &request, &answer, 2 * sizeof(struct neighbours));
	is_found = take_name(&answer, first, size) && (!second || take_name(&answer, second, size));
	message__clear(&answer);
	return is_found;
}

bool elf_file__function_name(struct elf_file *file, uint64_t address, char *name, size_t size)
{
	return recall_names(file, find_name, address, name, NULL, size);
}

bool elf_file__functions_around(struct elf_file *file, uint64_t address, char *before, char *after,
				size_t size)
{
	return recall_names(file, find_neighbours, address, before, after, size);
}

static void find_mention(void *file, struct message *request, struct message *answer)
{
	const char *section = message__take_text(request), *text;
	struct address_range range;
	char *bytes;
	size_t size;

	if (!elf_file__section_range(file, section, &range))
		return;
	size = MIN(range.end - range.start, MAX_SEARCHED_SIZE);
	bytes = xmalloc(size);
	size = elf_file__read(file, range.start, bytes, size);
	while (!answer->size && (text = message__take_text(request)))
		message__put(answer, "", memmem(bytes, size, text, strlen(text)) != NULL);
	free(bytes);
}

bool elf_file__section_mentions(struct elf_file *file, const char *section,
				const char *const *texts)
{
	struct message request = { 0 };
	bool is_found;
	char mark;

	message__put_text(&request, section);
	while (*texts)
		message__put_text(&request, *texts++);
	is_found =
		elf_file__recall_value(file, find_mention, request.bytes, request.size, &mark, 1);
	message__clear(&request);
	return is_found;
}
