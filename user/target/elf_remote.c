/* The side of an elf_file that has a parser read it, and remembers the answers. */
#include <errno.h>
#include <unistd.h>

#include "target/elf_private.h"
#include "target/symbol_table.h"
#include "util/user_file.h"

/* The loop gives up sooner, and so loses less to a file system that stalls after the first reads.
 */
#define LOOP_PATIENCE ((struct patience){ 500, 1000 })
#define MAX_HEADERS_SIZE (1 << 20)
#define MAX_INDEX_SIZE (3 * sizeof(struct indexed_symbol) * MAX_SYMBOLS)
#define BLOCK_SIZE 8192
/* Answers are forgotten past the first; or past the second, once those of all files are past the
 * third. */
#define MAX_RECENT_SIZE (4 << 20)
#define MAX_RECENT_SIZE_IF_TIGHT (256 << 10)
#define MAX_RECENT_SIZE_OF_ALL (32 << 20)

struct remembered {
	bool is_kept; /* it was asked for beforehand, for the loop's sake */
	size_t size;
	char bytes[];
};

static atomic_size_t recent_size_of_all;

/* The parser's own elf_file, which is the context of all its functions. */
static void *open_in_parser(const struct origin *origin)
{
	struct elf_file *file = elf_file__new(*origin, NULL);

	file->state = ELF_SETTLED;
	errno = -elf_file__parse(file);
	return errno ? NULL : file;
}

void elf_file__use_sandbox(struct elf_file *file, bool has_loop)
{
	file->sandbox = sandbox__new(&file->origin, open_in_parser, USUAL_PATIENCE);
	/* So that it never waits behind a lookup in DWARF. As a rule, this one is never started. */
	if (has_loop)
		file->loop_sandbox = sandbox__new(&file->origin, open_in_parser, LOOP_PATIENCE);
	file->loop = pthread_self();
}

static void put_headers(void *context, struct message *request, struct message *answer)
{
	const struct elf_file *file = context;

	(void)request;
	message__put(answer, &file->summary, sizeof(file->summary));
	elf_image__put(file->parts[ELF_PART_MAIN], answer);
}

static void put_symbols(void *context, struct message *request, struct message *answer)
{
	struct elf_file *file = context;

	(void)request;
	elf_file__index_symbols(file);
	*answer = message__borrow(file->symbols.slots,
				  file->symbols.capacity * sizeof(*file->symbols.slots));
}

int elf_file__take_index(struct elf_file *file, struct message *headers, struct message *symbols)
{
	struct elf_summary *summary = &file->summary;

	file->symbols = (struct symbol_index){ (struct indexed_symbol *)symbols->bytes,
					       symbols->size / sizeof(struct indexed_symbol) };
	message__take(headers, summary, sizeof(*summary));
	for (int part = 0; part < ELF_PART_COUNT; part++)
		normalise_bool(&summary->has_part[part]);
	normalise_bool(&summary->has_dwarf);
	normalise_bool(&summary->needs_root);
	summary->cost = MAX(MIN(summary->cost, MAX_INDEX_SIZE), headers->size + symbols->size);
	*symbols = (struct message){ 0 };
	file->parts[ELF_PART_MAIN] = elf_image__take(headers);
	return file->parts[ELF_PART_MAIN] ? 0 : -EFAULT;
}

static int fetch_index(struct elf_file *file)
{
	struct message none = { 0 }, headers, symbols;
	int err = sandbox__call(file->sandbox, put_headers, &none, &headers, MAX_HEADERS_SIZE);

	err = err ?: sandbox__call(file->sandbox, put_symbols, &none, &symbols, MAX_INDEX_SIZE);
	err = err ?: elf_file__take_index(file, &headers, &symbols);
	message__clear(&headers);
	return err;
}

static int find_handle(struct elf_file *file)
{
	int handle = sandbox__find_handle(file->sandbox);
	struct stat status;

	if (handle < 0)
		return handle;
	file->origin.handle = handle;
	if (!stat_cached(handle, "", &status))
		return -errno;
	file->origin.owner = status.st_uid;
	return 0;
}

void elf_file__index(struct elf_file *file)
{
	struct origin *origin = &file->origin;
	int err = origin->handle < 0 ? find_handle(file) : 0;

	if (!err && elf_budget__spent(file->budget, origin->owner) >= 1)
		err = -EDQUOT;
	err = err ?: file->sandbox ? fetch_index(file) : elf_file__parse(file);
	if (err) {
		elf_file__fail(file, err);
	} else {
		origin->modified = file->parts[ELF_PART_MAIN]->modified;
		file->charged = file->summary.cost;
		elf_budget__charge(file->budget, origin->owner, (int64_t)file->charged);
	}
	if (origin->root_fd >= 0 && !file->summary.needs_root) {
		close(origin->root_fd);
		origin->root_fd = -1;
	}
	elf_file__move_to(file, ELF_INDEXED);
}

int elf_file__ask(struct elf_file *file, sandbox_function *function, const struct message *request,
		  struct message *answer, size_t limit)
{
	struct message borrowed = message__borrow(request->bytes, request->size);

	*answer = (struct message){ 0 };
	if (!elf_file__is_indexed(file))
		return file->error ?: -EAGAIN;
	if (file->sandbox)
		return sandbox__call(elf_file__is_on_loop(file) ? file->loop_sandbox
								: file->sandbox,
				     function, request, answer, limit);
	pthread_mutex_lock(&file->lock);
	function(file, &borrowed, answer);
	pthread_mutex_unlock(&file->lock);
	return 0;
}

void elf_file__forget_answers(struct elf_file *file, bool all)
{
	struct hashmap kept = { 0 };

	hashmap_for_each(entry, &file->answers) {
		struct remembered *remembered = entry->pointer;

		if (remembered->is_kept && !all)
			hashmap__insert(&kept, entry->key)->pointer = remembered;
		else
			free(remembered);
	}
	hashmap__clear(&file->answers);
	file->answers = kept;
	recent_size_of_all -= file->recent_size;
	file->recent_size = 0;
}

static struct remembered *remember(struct elf_file *file, uint64_t key,
				   const struct message *answer)
{
	size_t size = sizeof(struct remembered) + answer->size;
	struct remembered *remembered = xmalloc(size);
	bool is_tight = recent_size_of_all > MAX_RECENT_SIZE_OF_ALL;

	*remembered = (struct remembered){ file->state != ELF_SETTLED, answer->size };
	if (answer->size)
		memcpy(remembered->bytes, answer->bytes, answer->size);
	if (file->recent_size > (is_tight ? MAX_RECENT_SIZE_IF_TIGHT : MAX_RECENT_SIZE))
		elf_file__forget_answers(file, false);
	size += 2 * sizeof(struct hashmap_entry);
	file->recent_size += size;
	recent_size_of_all += size;
	return hashmap__insert(&file->answers, key)->pointer = remembered;
}

/* Returns with the file locked; NULL if it could not be asked. */
static const struct remembered *lock_answer(struct elf_file *file, sandbox_function *function,
					    const struct message *request, size_t limit)
{
	uint64_t key = hash_bytes(request->bytes ?: "", request->size) + (uintptr_t)function;
	const struct remembered *found;
	struct message answer;
	int err;

	pthread_mutex_lock(&file->lock);
	found = hashmap__pointer(&file->answers, key);
	if (found)
		return found;
	pthread_mutex_unlock(&file->lock);
	err = elf_file__ask(file, function, request, &answer, limit);
	pthread_mutex_lock(&file->lock);
	found = hashmap__pointer(&file->answers, key);
	if (!found && !err)
		found = remember(file, key, &answer);
	message__clear(&answer);
	return found;
}

void elf_file__recall(struct elf_file *file, sandbox_function *function,
		      const struct message *request, struct message *answer, size_t limit)
{
	const struct remembered *found;

	if (!file->sandbox) {
		elf_file__ask(file, function, request, answer, limit);
		return;
	}
	*answer = (struct message){ 0 };
	found = lock_answer(file, function, request, limit);
	if (found)
		message__put(answer, found->bytes, found->size);
	pthread_mutex_unlock(&file->lock);
}

bool elf_file__recall_value(struct elf_file *file, sandbox_function *function, const void *request,
			    size_t request_size, void *value, size_t size)
{
	struct message question = message__borrow(request, request_size), answer;
	bool is_there;

	elf_file__recall(file, function, &question, &answer, size);
	is_there = message__take(&answer, value, size);
	message__clear(&answer);
	return is_there;
}

static void read_block(void *context, struct message *request, struct message *answer)
{
	const struct elf_image *image = elf_file__part(context, ELF_PART_MAIN);
	uint64_t start = message__take_number(request);
	size_t size = MIN(image->size - MIN(start, image->size), BLOCK_SIZE);
	char bytes[BLOCK_SIZE];

	if (elf_image__read(image, start, bytes, size))
		message__put(answer, bytes, size);
}

bool elf_file__read_at(const struct elf_file *constant, uint64_t offset, void *buffer, size_t size)
{
	struct elf_file *file = (struct elf_file *)constant; /* only what it remembers changes */
	bool is_read = true;

	if (!file->sandbox)
		return elf_image__read(elf_file__part(file, ELF_PART_MAIN), offset, buffer, size);
	for (size_t done = 0, part; done < size && is_read; done += part) {
		uint64_t into = (offset + done) % BLOCK_SIZE, start = offset + done - into;
		struct message request = message__borrow(&start, sizeof(start));
		const struct remembered *block =
			lock_answer(file, read_block, &request, BLOCK_SIZE);

		part = MIN(size - done, BLOCK_SIZE - into);
		is_read = block && into + part <= block->size;
		if (is_read)
			memcpy((char *)buffer + done, block->bytes + into, part);
		pthread_mutex_unlock(&file->lock);
	}
	return is_read;
}
