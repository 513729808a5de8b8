/* Keeps one elf_file for each file on disk, and a few that nothing maps any more. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/cgroup.h"
#include "target/elf_private.h"
#include "target/elf_queue.h"
#include "util/clock.h"
#include "util/user_file.h"

/* Enough for the programs and libraries of a build. */
#define MAX_IDLE_FILES 64
#define MAX_IDLE_BYTES (UINT64_C(64) << 20)
#define MAX_SPENT_WITH_IDLE 0.5
/* Longer than a minutely job's rest. An open file keeps its file system from being unmounted. */
#define MAX_IDLE_NS (90 * NS_PER_S)
/* What failed for a passing reason is tried again when it is asked for after so long. */
#define RETRY_NS NS_PER_S
#define MAX_PARSER_MEMORY (UINT64_C(2) << 30)
#define LOOK_AGAIN_MS 100

struct cached_file {
	struct elf_file *file; /* a reference */
	dev_t device;
	ino_t inode;
	struct timespec changed;
	bool is_by_path; /* it had no handle, so those three are only the mapping's word */
	uint64_t used_ns;
};

struct elf_cache {
	VEC(struct cached_file) files; /* the most recently opened last */
	struct elf_file *vdso;
	struct elf_budget *budget;
	bool is_unconfined;

	elf_preparer *prepare;
	void *context;
	struct elf_queue *queue; /* NULL unless files are read in the background */
};

struct elf_cache *elf_cache__new_unconfined(void)
{
	struct elf_cache *cache = xcalloc(1, sizeof(*cache));

	cache->budget = elf_budget__new();
	cache->is_unconfined = true;
	return cache;
}

struct elf_cache *elf_cache__new(void)
{
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	uint64_t group = (uint64_t)cgroup__memory_limit(getpid()) ?: UINT64_MAX;
	struct elf_cache *cache = elf_cache__new_unconfined();

	cache->is_unconfined = false;
	sandbox_prepare(MIN(MIN(machine / 4, group / 2), MAX_PARSER_MEMORY));
	return cache;
}

int elf_cache__read_in_background(struct elf_cache *cache, elf_preparer *prepare, void *context)
{
	cache->prepare = prepare;
	cache->context = context;
	cache->queue = elf_queue__new(prepare, context);
	return elf_queue__fd(cache->queue);
}

void elf_cache__await(struct elf_cache *cache)
{
	struct pollfd settled = { elf_queue__fd(cache->queue), POLLIN, 0 };
	eventfd_t count;

	while (elf_queue__is_busy(cache->queue)) {
		poll(&settled, 1, LOOK_AGAIN_MS);
		eventfd_read(settled.fd, &count);
	}
}

void elf_cache__free(struct elf_cache *cache)
{
	if (!cache)
		return;
	elf_queue__free(cache->queue);
	vec_for_each(cached, &cache->files)
		elf_file__put(cached->file);
	vec_free(&cache->files);
	elf_file__put(cache->vdso);
	elf_budget__put(cache->budget);
	free(cache);
}

/* One that the broker has found by its path is from then on known like any other. */
static void learn_identity(struct cached_file *cached)
{
	const struct elf_file *file = cached->file;
	struct stat status;

	if (cached->is_by_path && elf_file__is_settled(file) && file->origin.handle >= 0 &&
	    stat_cached(file->origin.handle, "", &status))
		*cached = (struct cached_file){ cached->file, status.st_dev, status.st_ino,
						status.st_ctim, .used_ns = cached->used_ns };
}

/* An inode that we hold cannot be another file's by now, but it may have been written to. */
static bool has_changed(const struct cached_file *cached, struct stat *now)
{
	return !stat_cached(cached->file->origin.handle, "", now) ||
	       memcmp(&now->st_ctim, &cached->changed, sizeof(cached->changed)) != 0;
}

static bool deserves_retry(const struct cached_file *cached, uint64_t now)
{
	int err = elf_file__error(cached->file);

	return err && err != -ENOEXEC && err != -E2BIG && err != -EFAULT &&
	       now > cached->file->settled_ns + RETRY_NS;
}

static struct elf_file *look_up(struct elf_cache *cache, dev_t device, ino_t inode, bool is_by_path)
{
	uint64_t now = now_ns();

	for (size_t i = cache->files.count; i--;) {
		struct cached_file cached;
		struct stat status;

		learn_identity(&cache->files.items[i]);
		cached = cache->files.items[i];
		if (cached.inode != inode || cached.device != device ||
		    (cached.is_by_path ? !is_by_path : has_changed(&cached, &status)) ||
		    deserves_retry(&cached, now))
			continue;
		cached.used_ns = now;
		vec_remove(&cache->files, i);
		vec_push(&cache->files, cached);
		return elf_file__get(cached.file);
	}
	return NULL;
}

static bool is_worth_keeping(const struct elf_cache *cache, const struct cached_file *cached,
			     uint64_t now)
{
	struct stat status;

	return now < cached->used_ns + MAX_IDLE_NS && !deserves_retry(cached, now) &&
	       (!cached->file->charged ||
		elf_budget__spent(cache->budget, cached->file->origin.owner) <=
			MAX_SPENT_WITH_IDLE) &&
	       (cached->is_by_path || (!has_changed(cached, &status) && status.st_nlink));
}

size_t elf_cache__sweep(struct elf_cache *cache, uint64_t now_ns)
{
	size_t before = cache->files.count, idle = 0;
	uint64_t idle_bytes = 0;

	for (size_t i = cache->files.count; i--;) {
		struct cached_file *cached = &cache->files.items[i];
		struct elf_file *file = cached->file;

		if (file->references > 1) {
			cached->used_ns = now_ns;
		} else if (idle < MAX_IDLE_FILES && idle_bytes + file->charged <= MAX_IDLE_BYTES &&
			   is_worth_keeping(cache, cached, now_ns)) {
			idle++;
			idle_bytes += file->charged;
		} else {
			vec_remove(&cache->files, i);
			elf_file__put(file);
		}
	}
	sandbox_end_idle(now_ns - MIN(now_ns, MAX_IDLE_NS));
	return before - cache->files.count;
}

static void read_at_once(struct elf_cache *cache, struct elf_file *file)
{
	elf_file__index(file);
	if (cache->prepare && !file->error)
		cache->prepare(cache->context, file);
	elf_file__move_to(file, ELF_SETTLED);
}

static struct elf_file *add(struct elf_cache *cache, struct origin origin, struct timespec changed)
{
	char root_path[PATH_MAX];
	struct elf_file *file;

	elf_cache__sweep(cache, now_ns());
	origin.path = xstrndup(origin.path, MAX_MESSAGE_TEXT);
	origin.root_path =
		path_of_descriptor(origin.root_fd, root_path) ? xstrdup(root_path) : NULL;
	origin.root_fd = fcntl(origin.root_fd, F_DUPFD_CLOEXEC, 0);
	file = elf_file__new(origin, cache->budget);
	vec_push(&cache->files,
		 (struct cached_file){ elf_file__get(file), origin.device, origin.inode, changed,
				       origin.handle < 0, now_ns() });
	if (!cache->is_unconfined)
		elf_file__use_sandbox(file, cache->queue);
	if (cache->queue)
		elf_queue__add(cache->queue, file);
	else
		read_at_once(cache, file);
	return file;
}

/* Takes over the reference, which may be NULL. */
static struct elf_file *unless_failed(struct elf_file *file)
{
	int err = file ? elf_file__error(file) : 0;

	if (err)
		elf_file__put(file);
	errno = -err;
	return err ? NULL : file;
}

struct elf_file *elf_cache__open(struct elf_cache *cache, int fd, const char *path, int root_fd)
{
	struct origin origin = { fd, root_fd, .path = (char *)path };
	struct elf_file *file;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (!stat_cached(fd, "", &status) || !S_ISREG(status.st_mode)) {
		close(fd);
		errno = ENOEXEC;
		return NULL;
	}
	origin.owner = status.st_uid;
	origin.device = status.st_dev;
	origin.inode = status.st_ino;
	file = look_up(cache, origin.device, origin.inode, false);
	if (file)
		close(fd);
	return unless_failed(file ?: add(cache, origin, status.st_ctim));
}

struct elf_file *elf_cache__open_by_path(struct elf_cache *cache, const struct origin *origin)
{
	return unless_failed(look_up(cache, origin->device, origin->inode, true)
				     ?: add(cache, *origin, (struct timespec){ 0 }));
}

struct elf_file *elf_cache__find(struct elf_cache *cache, dev_t device, ino_t inode)
{
	return unless_failed(look_up(cache, device, inode, false));
}

/* Our own vDSO, as a file. It is a whole ELF image, which ends with its section headers. */
static int copy_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	size_t size;

	if (fd < 0)
		return -1;
	size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	if (write(fd, header, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

/* The kernel made it, so it needs no sandbox. */
struct elf_file *elf_cache__vdso(struct elf_cache *cache)
{
	int fd = cache->vdso ? -1 : copy_vdso();

	if (fd >= 0) {
		cache->vdso = elf_file__new((struct origin){ fd, -1, .path = xstrdup("[vdso]") },
					    cache->budget);
		read_at_once(cache, cache->vdso);
	}
	return unless_failed(elf_file__get(cache->vdso));
}
