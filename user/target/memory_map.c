#include "target/memory_map.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/search.h"

#define MAX_TEXT_SIZE (16 << 20)
#define CHUNK_SIZE (16 << 10)

static char *read_text(int tid)
{
	int fd = open_proc(O_RDONLY, "%d/maps", tid);
	VEC(char) text = { 0 };
	ssize_t length;

	if (fd < 0)
		return NULL;
	do {
		vec_reserve(&text, text.count + CHUNK_SIZE + 1);
		length = read(fd, text.items + text.count, CHUNK_SIZE);
		text.count += (size_t)MAX(length, 0);
	} while (length > 0 && text.count < MAX_TEXT_SIZE);
	close(fd);
	text.items[text.count] = '\0';
	if (length)
		vec_free(&text);
	return text.items;
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_region(char *at, struct region *region)
{
	struct mapped_code *place = &region->place;
	unsigned long major;

	place->start = strtoull(at, &at, 16);
	place->end = strtoull(at + (*at == '-'), &at, 16);
	if (strlen(at) < sizeof(" rwxp 0 0:0"))
		return false;
	region->is_writable = at[2] == 'w';
	region->is_executable = at[3] == 'x';
	region->is_shared = at[4] == 's';
	place->offset = strtoull(at + sizeof(" rwxp"), &at, 16);
	major = strtoul(at, &at, 16);
	place->device = makedev(major, strtoul(at + (*at == ':'), &at, 16));
	place->inode = strtoull(at, &at, 10);
	place->path = at + strspn(at, " ");
	return true;
}

bool memory_map__read(struct memory_map *map, const struct process *process)
{
	struct region region;

	*map = (struct memory_map){ 0 };
	if (process->pidfd < 0)
		return false;
	for_live_thread(tid, process) {
		free(map->text);
		map->text = read_text(tid);
	}
	for (char *rest = map->text, *line; (line = strsep(&rest, "\n"));) {
		if (parse_region(line, &region))
			vec_push(&map->regions, region);
	}
	return map->regions.count && !process__has_ended(process);
}

void memory_map__clear(struct memory_map *map)
{
	vec_free(&map->regions);
	free(map->text);
	map->text = NULL;
}

const struct region *memory_map__find(const struct memory_map *map, uint64_t address)
{
	size_t before = count_up_to(&map->regions, place.start, address);

	return before && address < map->regions.items[before - 1].place.end
		       ? &map->regions.items[before - 1]
		       : NULL;
}
