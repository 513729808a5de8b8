/*
 * A JIT reuses addresses, so a name is right only if all that follows it in the file has been read.
 * Where that would cost too much, it is the older part that is left out. What follows may also be
 * newer than the sample, and lines carry no times: those read together get the file's.
 */
#include "stack/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "profile/diagnose.h"
#include "stack/code_names.h"
#include "util/clock.h"
#include "util/user_file.h"

#define MAX_MEMORY (32 << 20)
#define MAX_MAPS 1024
/* A map is kept at least this long, so that a crowd cannot have them all read again and again. */
#define MIN_IDLE_NS (10 * NS_PER_S)
/* A file's times are those of the last tick. */
#define TICK_NS (20 * NS_PER_MS)
#define CHUNK_SIZE 65536
#define TAIL_SIZE 64

struct perf_map {
	int pid;
	uint64_t since_ns;
	struct process_identity identity; /* its PID is 0 if that could not be found out */
	uint64_t read_ns;
	uint64_t allowance;

	dev_t device;
	ino_t inode;
	uint64_t written_ns;  /* the latest that the lines at hand can have been written */
	uint64_t offset;      /* up to which it has been read */
	bool is_in_line;      /* whose rest is to be skipped */
	char tail[TAIL_SIZE]; /* before the offset, to notice that it was written anew */
	struct code_names names;
};

struct perf_maps {
	struct profile *profile;
	VEC(struct perf_map) maps;
};

struct perf_maps *perf_maps__new(struct profile *profile)
{
	struct perf_maps *maps = xcalloc(1, sizeof(*maps));

	maps->profile = profile;
	return maps;
}

void perf_maps__free(struct perf_maps *maps)
{
	if (!maps)
		return;
	vec_for_each(map, &maps->maps)
		code_names__clear(&map->names);
	vec_free(&maps->maps);
	free(maps);
}

static int hex_digit(char letter)
{
	if (letter >= '0' && letter <= '9')
		return letter - '0';
	letter |= 'a' - 'A';
	return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* With the blanks that must follow it. */
static bool take_number(const char **text, const char *end, uint64_t *number)
{
	const char *at = *text, *digits;

	if (end - at > 2 && at[0] == '0' && at[1] == 'x')
		at += 2;
	for (*number = 0, digits = at; at < end && hex_digit(*at) >= 0; at++) {
		if (*number >> 60)
			return false;
		*number = *number << 4 | (uint64_t)hex_digit(*at);
	}
	for (*text = at; *text < end && (**text == ' ' || **text == '\t');)
		++*text;
	return at > digits && *text > at;
}

static void add_line(struct perf_map *map, const char *line, const char *end)
{
	uint64_t start, size;

	end -= end > line && end[-1] == '\r';
	if (take_number(&line, end, &start) && take_number(&line, end, &size))
		code_names__add(&map->names, start, size, line,
				MIN((size_t)(end - line), PERF_MAP_MAX_NAME), map->written_ns);
}

/* Returns how much it took. A line that is still being written is left for the next time. */
static size_t add_lines(struct perf_map *map, const char *chunk, size_t size)
{
	const char *line = chunk, *end;

	for (; (end = memchr(line, '\n', size - (size_t)(line - chunk))); line = end + 1) {
		if (!map->is_in_line)
			add_line(map, line, end);
		map->is_in_line = false;
	}
	if (line > chunk || size < CHUNK_SIZE)
		return (size_t)(line - chunk);
	if (!map->is_in_line)
		add_line(map, chunk, chunk + size);
	map->is_in_line = true;
	return size;
}

static void keep_within_memory(struct perf_maps *maps)
{
	for (;;) {
		struct perf_map *largest = NULL;
		size_t total = 0;

		vec_for_each(map, &maps->maps) {
			total += code_names__memory(&map->names);
			if (!largest ||
			    code_names__memory(&map->names) > code_names__memory(&largest->names))
				largest = map;
		}
		if (total <= MAX_MEMORY)
			return;
		code_names__drop_older_half(&largest->names);
		diagnose_perf_map_too_many_entries(about_process(maps->profile, largest->pid));
	}
}

static void read_tail(int fd, uint64_t offset, char tail[TAIL_SIZE])
{
	size_t size = MIN(offset, TAIL_SIZE);

	memset(tail, 0, TAIL_SIZE);
	if (pread(fd, tail, size, (off_t)(offset - size)) != (ssize_t)size)
		memset(tail, 0xff, TAIL_SIZE);
}

static void start_at(struct perf_map *map, uint64_t offset)
{
	map->names.has_lost_entries |= map->offset || offset;
	code_names__clear(&map->names);
	map->offset = offset;
	map->is_in_line = offset > 0;
}

/* No earlier than the file's last change, by the clock of the samples. */
static double last_written_ns(const struct stat *status)
{
	double age_ns =
		(double)clock_ns(CLOCK_REALTIME) -
		((double)status->st_mtim.tv_sec * NS_PER_S + (double)status->st_mtim.tv_nsec);

	return MAX((double)now_ns() - MAX(age_ns, 0) + TICK_NS, 0);
}

static void read_on(struct perf_maps *maps, struct perf_map *map, int fd, const struct stat *status)
{
	uint64_t size = (uint64_t)status->st_size;
	char chunk[CHUNK_SIZE];

	read_tail(fd, map->offset, chunk);
	if (status->st_dev != map->device || status->st_ino != map->inode || size < map->offset ||
	    memcmp(chunk, map->tail, TAIL_SIZE))
		start_at(map, 0);
	map->device = status->st_dev;
	map->inode = status->st_ino;
	map->written_ns = MIN((uint64_t)last_written_ns(status), now_ns());
	if (size - map->offset > map->allowance) {
		start_at(map, size - map->allowance);
		diagnose_perf_map_too_large(about_process(maps->profile, map->pid));
	}
	map->allowance -= size - map->offset;
	while (map->offset < size) {
		ssize_t got = pread(fd, chunk, MIN(size - map->offset, sizeof(chunk)),
				    (off_t)map->offset);
		size_t taken = got > 0 ? add_lines(map, chunk, (size_t)got) : 0;

		if (!taken)
			break;
		map->offset += taken;
		keep_within_memory(maps);
	}
	read_tail(fd, map->offset, map->tail);
}

/* PIDs come round again, and in containers are the same at each start. */
static bool is_left_over(const struct perf_map_user *user, const struct stat *status)
{
	double written_ns = last_written_ns(status);

	return written_ns < (double)user->born_ns ||
	       process__started_after(user->process, (uint64_t)written_ns);
}

static int open_map(struct perf_maps *maps, struct perf_map *map, const struct perf_map_user *user,
		    struct stat *status)
{
	char path[48];
	int fd;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", map->identity.own_pid);
	fd = user_file_open(user->process->root_fd, path, O_NOFOLLOW, map->identity.user, status);
	if (fd == -ENOENT)
		return -1;
	if (fd == -EINVAL || status->st_nlink > 1)
		diagnose_perf_map_refused(about_process(maps->profile, map->pid), -EINVAL);
	else if (fd == -EPERM || fd == -EACCES)
		diagnose_perf_map_refused(about_process(maps->profile, map->pid), fd);
	else if (map->offset || !is_left_over(user, status))
		return fd;
	if (fd >= 0)
		close(fd);
	/* What it says from now on may override any name that it gave. */
	start_at(map, 0);
	return -1;
}

static void refresh(struct perf_maps *maps, struct perf_map *map, const struct perf_map_user *user)
{
	uint64_t now = now_ns();
	struct stat status;
	int fd;

	map->allowance += (now - map->read_ns) / (NS_PER_S / PERF_MAP_BYTES_PER_S);
	map->allowance = MIN(map->allowance, PERF_MAP_MAX_BACKLOG);
	map->read_ns = now;
	fd = map->identity.own_pid ? open_map(maps, map, user, &status) : -1;
	if (fd < 0)
		return;
	read_on(maps, map, fd, &status);
	close(fd);
}

/* NULL while there are too many in use. */
static struct perf_map *map_of(struct perf_maps *maps, const struct perf_map_user *user)
{
	struct perf_map *place = NULL;

	vec_for_each(map, &maps->maps) {
		if (map->pid == user->process->pid && map->since_ns == user->since_ns)
			return map;
		if (!place || map->read_ns < place->read_ns)
			place = map;
	}
	if (maps->maps.count < MAX_MAPS) {
		vec_push(&maps->maps, (struct perf_map){ 0 });
		place = vec_last(&maps->maps);
	} else if (!place || (place->offset && now_ns() - place->read_ns < MIN_IDLE_NS)) {
		return NULL;
	}
	code_names__clear(&place->names);
	*place = (struct perf_map){ .pid = user->process->pid,
				    .since_ns = user->since_ns,
				    .allowance = PERF_MAP_MAX_BACKLOG };
	if (!process__identify(user->process, &place->identity))
		place->identity = user->earlier_identity;
	return place;
}

const char *perf_maps__find(struct perf_maps *maps, const struct perf_map_user *user,
			    uint64_t address)
{
	struct perf_map *map = map_of(maps, user);
	const char *name;

	if (!map)
		return NULL;
	if (user->time_ns >= map->read_ns)
		refresh(maps, map, user);
	name = code_names__find(&map->names, address, user->time_ns);
	return name && name[0] ? name : NULL;
}
