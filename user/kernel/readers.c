#include "kernel/readers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/clock.h"

/* The cause may have been a lack of memory or descriptors, and an agent runs for months. */
#define RETRY_NS (60 * NS_PER_S)

struct reader {
	const struct reader_image *image;
	unsigned int wanted; /* a bit for each enum dispatcher */
	unsigned int loaded;
	int err;
	uint64_t failed_ns;
};

/* One of a reader's own, kept for the handlers that are loaded later. */
struct kept_map {
	char *name;
	int fd;
};

struct readers {
	struct reader all[MAX_READERS];
	unsigned int required;

	/* One load runs at a time, and until it is joined it has the rest to itself. */
	struct reader *loading;
	unsigned int dispatchers;
	int err;
	pthread_t thread;
	int done_fd;
	const struct bpf_object *common;
	int table_fds[DISPATCHER_COUNT];
	VEC(struct kept_map) maps;
};

/* Negative if there is none. */
static int find_map(const struct readers *readers, const char *name)
{
	vec_for_each(map, &readers->maps) {
		if (!strcmp(map->name, name))
			return map->fd;
	}
	return bpf_object__find_map_fd_by_name(readers->common, name);
}

int readers__share_maps(const struct readers *readers, struct bpf_object *object)
{
	struct bpf_map *map;
	int err = 0;

	bpf_object__for_each_map(map, object) {
		int fd = find_map(readers, bpf_map__name(map));

		if (!err && fd >= 0 && !bpf_map__is_internal(map))
			err = bpf_map__reuse_fd(map, fd);
	}
	return err;
}

static int keep_new_maps(struct readers *readers, const struct bpf_object *object)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		int fd;

		if (bpf_map__is_internal(map) || find_map(readers, bpf_map__name(map)) >= 0)
			continue;
		fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return -errno;
		vec_push(&readers->maps, (struct kept_map){ xstrdup(bpf_map__name(map)), fd });
	}
	return 0;
}

/* The tables hold on to the handlers, so the object need not stay open. */
static int load_handlers(struct readers *readers, struct bpf_object *object)
{
	uint32_t number = (uint32_t)(readers->loading - readers->all);
	struct bpf_program *handlers[DISPATCHER_COUNT] = { 0 }, *program;
	int err;

	bpf_object__for_each_program(program, object) bpf_program__set_autoload(program, false);
	for (int i = 0; i < DISPATCHER_COUNT; i++) {
		if (!(readers->dispatchers & 1U << i))
			continue;
		handlers[i] = bpf_object__find_program_by_name(
			object, i == DISPATCH_FAULTS ? "handle_page" : "handle_probe");
		bpf_program__set_autoload(handlers[i], true);
		if (i == DISPATCH_MULTI)
			bpf_program__set_expected_attach_type(handlers[i], ATTACH_UPROBE_MULTI);
	}
	err = readers__share_maps(readers, object) ?: bpf_object__load(object);
	err = err ?: keep_new_maps(readers, object);
	for (int i = 0; !err && i < DISPATCHER_COUNT; i++) {
		if (handlers[i])
			err = bpf_map_update_elem(readers->table_fds[i], &number,
						  &(int){ bpf_program__fd(handlers[i]) }, BPF_ANY);
	}
	return err;
}

static void *run_load(void *argument)
{
	struct readers *readers = argument;
	const struct reader_image *image = readers->loading->image;
	struct bpf_object *object = bpf_object__open_mem(image->bytes, image->size, NULL);

	readers->err = object ? load_handlers(readers, object) : -errno;
	bpf_object__close(object);
	eventfd_write(readers->done_fd, 1);
	return NULL;
}

static void end_load(struct readers *readers, int err)
{
	struct reader *reader = readers->loading;

	reader->loaded |= err ? 0 : readers->dispatchers;
	reader->err = err;
	reader->failed_ns = now_ns();
	readers->loading = NULL;
}

static void start_load(struct readers *readers, struct reader *reader)
{
	sigset_t all, usual;
	int err;

	readers->loading = reader;
	readers->dispatchers = reader->wanted & ~reader->loaded;
	/* These two are one program, which can be loaded in only one way at a time. */
	if (readers->dispatchers & 1U << DISPATCH_MULTI)
		readers->dispatchers &= ~(1U << DISPATCH_PERF);
	/* A signal would end the verifier's work, and must wake the loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	err = -pthread_create(&readers->thread, NULL, run_load, readers);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (err)
		end_load(readers, err);
}

static void start_next(struct readers *readers)
{
	for (int i = 0; i < MAX_READERS && !readers->loading; i++) {
		struct reader *reader = &readers->all[i];

		if (reader->wanted & ~reader->loaded && !reader->err)
			start_load(readers, reader);
	}
}

struct readers *readers__new(const struct bpf_object *common)
{
	int done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	struct readers *readers;

	if (done_fd < 0)
		return NULL;
	readers = xcalloc(1, sizeof(*readers));
	readers->common = common;
	readers->done_fd = done_fd;
	return readers;
}

void readers__free(struct readers *readers)
{
	if (!readers)
		return;
	if (readers->loading)
		pthread_join(readers->thread, NULL);
	vec_for_each(map, &readers->maps) {
		free(map->name);
		close(map->fd);
	}
	vec_free(&readers->maps);
	close(readers->done_fd);
	free(readers);
}

void readers__set_table(struct readers *readers, enum dispatcher dispatcher,
			const struct bpf_map *table)
{
	readers->table_fds[dispatcher] = bpf_map__fd(table);
}

void readers__require(struct readers *readers, enum dispatcher dispatcher)
{
	readers->required |= 1U << dispatcher;
}

static bool has_handlers(struct readers *readers, struct reader *reader, unsigned int dispatchers)
{
	reader->wanted |= dispatchers;
	start_next(readers);
	return !(dispatchers & ~reader->loaded);
}

int readers__request(struct readers *readers, const struct reader_image *image)
{
	for (int i = 0; i < MAX_READERS; i++) {
		struct reader *reader = &readers->all[i];

		if (!reader->image)
			reader->image = image;
		if (reader->image != image)
			continue;
		if (has_handlers(readers, reader, readers->required))
			return i;
		return reader->err ?: -EINPROGRESS;
	}
	return -ENOSPC;
}

int readers__load(struct readers *readers, const struct reader_image *image)
{
	int number;

	while ((number = readers__request(readers, image)) == -EINPROGRESS)
		readers__await(readers);
	return number;
}

bool readers__can_serve(struct readers *readers, unsigned int number, enum dispatcher dispatcher)
{
	return has_handlers(readers, &readers->all[number], 1U << dispatcher);
}

int readers__fd(const struct readers *readers)
{
	return readers->done_fd;
}

void readers__advance(struct readers *readers)
{
	eventfd_t count;

	for (struct reader *reader = readers->all; reader < readers->all + MAX_READERS; reader++) {
		if (reader->err && now_ns() - reader->failed_ns > RETRY_NS)
			*reader = (struct reader){ reader->image, .loaded = reader->loaded };
	}
	if (!readers->loading || eventfd_read(readers->done_fd, &count))
		return;
	pthread_join(readers->thread, NULL);
	end_load(readers, readers->err);
	start_next(readers);
}

void readers__await(struct readers *readers)
{
	while (readers->loading) {
		poll(&(struct pollfd){ .fd = readers->done_fd, .events = POLLIN }, 1, -1);
		readers__advance(readers);
	}
}
