/* Keeps one elf_file for each file on disk, and a few that nothing maps any more. */
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/elf_image.h"
#include "target/elf_private.h"
#include "util/clock.h"
#include "util/vec.h"

/* Enough for the programs and libraries of a build. */
#define MAX_IDLE_FILES 64
#define MAX_IDLE_BYTES (UINT64_C(64) << 20)
#define MAX_SPENT_WITH_IDLE 0.5
/* Longer than a minutely job's rest. An open file keeps its file system from being unmounted. */
#define MAX_IDLE_NS (90 * NS_PER_S)

struct cached_file {
	struct elf_file *file; /* a reference */
	uint64_t used_ns;
};

struct elf_cache {
	VEC(struct cached_file) files; /* the most recently opened last */
	struct elf_file *vdso;
	struct elf_budget *budget;
};

struct elf_cache *elf_cache__new(void)
{
	struct elf_cache *cache = xcalloc(1, sizeof(*cache));

	cache->budget = elf_budget__new();
	return cache;
}

void elf_cache__free(struct elf_cache *cache)
{
	if (!cache)
		return;
	vec_for_each(cached, &cache->files)
		elf_file__put(cached->file);
	vec_free(&cache->files);
	elf_file__put(cache->vdso);
	elf_budget__put(cache->budget);
	free(cache);
}

/* An inode that we hold open cannot be another file's by now, but it may have been written to. */
static struct elf_file *look_up(struct elf_cache *cache, dev_t device, ino_t inode,
				const struct timespec *changed)
{
	for (size_t i = cache->files.count; i--;) {
		struct elf_file *file = cache->files.items[i].file;
		const struct stat *status = &elf_file__part(file, ELF_PART_MAIN)->status;
		struct stat now;

		if (status->st_ino != inode || status->st_dev != device)
			continue;
		if (!changed && fstat(elf_file__fd(file), &now))
			continue;
		if (memcmp(&status->st_ctim, changed ?: &now.st_ctim, sizeof(*changed)) != 0)
			continue;
		vec_remove(&cache->files, i);
		vec_push(&cache->files, (struct cached_file){ file, now_ns() });
		return elf_file__get(file);
	}
	return NULL;
}

/* Deleted or written to. A file system that has stalled is not asked. */
static bool is_outdated(const struct elf_file *file)
{
	const struct timespec *changed = &elf_file__part(file, ELF_PART_MAIN)->status.st_ctim;
	struct statx now;

	return statx(elf_file__fd(file), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		     STATX_NLINK | STATX_CTIME, &now) ||
	       !now.stx_nlink || now.stx_ctime.tv_sec != changed->tv_sec ||
	       now.stx_ctime.tv_nsec != changed->tv_nsec;
}

size_t elf_cache__sweep(struct elf_cache *cache, uint64_t now_ns)
{
	size_t before = cache->files.count, idle = 0;
	uint64_t idle_bytes = 0;

	for (size_t i = cache->files.count; i--;) {
		struct cached_file *cached = &cache->files.items[i];
		struct elf_file *file = cached->file;
		uid_t owner = elf_file__part(file, ELF_PART_MAIN)->status.st_uid;

		if (elf_file__is_shared(file)) {
			cached->used_ns = now_ns;
		} else if (idle < MAX_IDLE_FILES &&
			   idle_bytes + elf_file__cost(file) <= MAX_IDLE_BYTES &&
			   now_ns < cached->used_ns + MAX_IDLE_NS &&
			   elf_budget__spent(cache->budget, owner) <= MAX_SPENT_WITH_IDLE &&
			   !is_outdated(file)) {
			idle++;
			idle_bytes += elf_file__cost(file);
		} else {
			vec_remove(&cache->files, i);
			elf_file__put(file);
		}
	}
	return before - cache->files.count;
}

struct elf_file *elf_cache__open(struct elf_cache *cache, int fd, const char *path, int root_fd)
{
	struct elf_file *file = NULL;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (!fstat(fd, &status))
		file = look_up(cache, status.st_dev, status.st_ino, &status.st_ctim);
	if (file) {
		close(fd);
		return file;
	}
	elf_cache__sweep(cache, now_ns());
	file = elf_file__new(fd, path, root_fd, cache->budget);
	if (file)
		vec_push(&cache->files, (struct cached_file){ elf_file__get(file), now_ns() });
	return file;
}

struct elf_file *elf_cache__find(struct elf_cache *cache, dev_t device, ino_t inode)
{
	return look_up(cache, device, inode, NULL);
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

struct elf_file *elf_cache__vdso(struct elf_cache *cache)
{
	int fd = cache->vdso ? -1 : copy_vdso();

	if (fd >= 0)
		cache->vdso = elf_file__new(fd, "[vdso]", -1, cache->budget);
	return elf_file__get(cache->vdso);
}
