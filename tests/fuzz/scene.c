#include "scene.h"

#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

#include "runtime/plan.h"
#include "target/memory_cache.h"

/* Of a larger heap, each part has only its share of the large blocks, so that a walk is quick. */
#define MAX_WHOLE_PAGES 4096
#define LARGE_READ (2 * SCENE_PAGE)

static struct elf_cache *files;
static struct scene *current;
static unsigned int current_part, part_count;

/* A hash map's entries are packed, and the scenes live on in them. */
const char *leak_options(void) __asm__("__lsan_default_options");

const char *leak_options(void)
{
	return "use_unaligned=1";
}

WRAP(process__read);
WRAP(memory_cache__read);
WRAP(snapshot__load);

bool wrap_process__read(const struct process *process, uint64_t address, void *buffer, size_t size)
{
	(void)process;
	if (current->pages.count > MAX_WHOLE_PAGES && size >= LARGE_READ &&
	    address / size % part_count != current_part)
		return false;
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % SCENE_PAGE;
		size_t part = MIN(size - done, SCENE_PAGE - offset);
		const char *page = hashmap__pointer(&current->pages, address + done - offset);

		if (!page)
			return false;
		memcpy((char *)buffer + done, page + offset, part);
		done += part;
	}
	damage__apply(MEMORY_SPACE, address, buffer, size);
	return true;
}

/* Without the cache, damage falls on the very bytes that are used. */
bool wrap_memory_cache__read(struct memory_cache *memory, uint64_t address, void *buffer,
			     size_t size)
{
	return wrap_process__read(memory->process, address, buffer, size);
}

bool wrap_snapshot__load(const struct snapshot *snapshot, uint64_t address, uint64_t *value)
{
	if (!real_snapshot__load(snapshot, address, value))
		return false;
	damage__apply(MEMORY_SPACE, address, value, sizeof(*value));
	return true;
}

static void add_mapping(struct scene *scene, const struct record *record, const char *path)
{
	struct mapping mapping = {
		record->numbers[0],
		record->numbers[1],
		record->numbers[2],
		.file = elf_cache__open(files, open(path, O_RDONLY), path, -1),
	};

	address_space__add(&scene->space, &mapping);
	elf_file__put(mapping.file);
}

static void add_memory(struct scene *scene, uint64_t address, const char *bytes, size_t size)
{
	struct hashmap_entry *page = hashmap__insert(&scene->pages, address - address % SCENE_PAGE);

	page->pointer = page->pointer ?: xcalloc(1, SCENE_PAGE);
	memcpy((char *)page->pointer + address % SCENE_PAGE, bytes, size);
}

static void add_record(struct scene *scene, const struct record *record, void *bytes)
{
	switch (record->type) {
	case RECORD_RUNTIME:
		address_space__clear(&scene->space);
		for (const struct runtime *const *runtime = builtin_runtimes; *runtime; runtime++)
			scene->runtime =
				strcmp((*runtime)->name, bytes) ? scene->runtime : *runtime;
		break;
	case RECORD_MAPPING:
		add_mapping(scene, record, bytes);
		break;
	case RECORD_MEMORY:
		add_memory(scene, record->numbers[0], bytes, record->size);
		break;
	case RECORD_SAMPLE:
		vec_push(&scene->samples, bytes);
		return;
	default:
		if (!record->size)
			break;
		free((void *)scene->arguments);
		scene->arguments = bytes;
		return;
	}
	free(bytes);
}

static void find_instance(struct scene *scene)
{
	static const struct process nobody = { .pidfd = -1, .root_fd = -1 };
	uint64_t bias;

	vec_for_each(mapping, &scene->space.mappings) {
		if (!mapping->file || !mapping__bias(mapping, &bias))
			continue;
		vec_for_each(plan, builtin_plan_for_file(mapping->file)) {
			if (plan->runtime == scene->runtime)
				scene->instance = (struct runtime_process){
					&nobody, &scene->space,		mapping->file,
					bias,	 .facts = &plan->facts, .own_facts = plan->own_facts
				};
		}
	}
}

static struct scene *load(const char *path)
{
	struct scene *scene = xcalloc(1, sizeof(*scene));
	FILE *file = fopen(path, "re");
	struct record record;

	while (file && fread(&record, sizeof(record), 1, file)) {
		char *bytes = xmalloc(record.size);

		if (fread(bytes, 1, record.size, file) != record.size)
			errx(1, "%s is cut short", path);
		add_record(scene, &record, bytes);
	}
	if (file)
		fclose(file);
	find_instance(scene);
	if (!scene->instance.file)
		errx(1, "the runtime of %s is gone; remove the seeds to have them made anew", path);
	return scene;
}

/* Each is loaded when it is first chosen. */
static struct scene *choose(const char *pattern, uint8_t number)
{
	static struct scene *scenes[UINT8_MAX + 1];
	static glob_t paths;

	if (!paths.gl_pathc && glob(pattern, 0, NULL, &paths))
		errx(1, "there is no %s; `make fuzz` captures those, as root", pattern);
	files = files ?: elf_cache__new_unconfined();
	number %= paths.gl_pathc;
	scenes[number] = scenes[number] ?: load(paths.gl_pathv[number]);
	return scenes[number];
}

void scenes__fuzz(const char *pattern, unsigned int parts, struct input input,
		  bool (*play)(struct scene *scene, unsigned int part))
{
	uint64_t *reads;

	current = choose(pattern, input__number(&input, 1));
	current_part = input__number(&input, 1) % parts;
	part_count = parts;
	reads = &current->reads[current_part];
	/* The first time fills the files' caches, and the second counts the reads that remain. */
	for (int round = *reads ? 2 : 0; round < 2; round++) {
		damage__begin((struct input){ 0 }, 0);
		if (!play(current, current_part))
			errx(1, "a scene of %s gives nothing even undamaged",
			     current->runtime->name);
		*reads = damage__end() + 1;
	}
	damage__begin(input, *reads);
	play(current, current_part);
	damage__end();
}
