#include "sandbox/origin.h"

#include <elf.h>
#include <errno.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <pwd.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/alloc.h"
#include "util/reopen.h"
#include "util/user_file.h"

/* Whoever ran gctrace, also through sudo. */
static struct {
	uid_t user;
	char *home; /* NULL without sudo */
} invoker;

int origin__check_handle(const struct origin *origin, int handle)
{
	struct stat status;
	int err = -ENOENT;

	if (handle < 0)
		return -errno;
	/* Overlay file systems report another device, and may use the inode's high bits. */
	if (!stat_cached(handle, "", &status))
		err = -errno;
	else if (S_ISREG(status.st_mode) && (uint32_t)status.st_ino == (uint32_t)origin->inode)
		return handle;
	close(handle);
	return err;
}

int origin__find_handle(const struct origin *origin, bool may_wait)
{
	/* The kernel's name for a file has no links in it, so any that is there now was planted. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS |
					   (may_wait ? 0 : RESOLVE_CACHED) };
	int handle = origin__check_handle(origin, (int)syscall(SYS_openat2, origin->root_fd,
							       origin->path, &how, sizeof(how)));

	/* Before Linux 5.12, there is no RESOLVE_CACHED. */
	if (!may_wait && (handle == -EAGAIN || handle == -EINVAL))
		return -EAGAIN;
	if (handle == -EMFILE || handle == -ENFILE)
		return -EMFILE;
	return handle >= 0 ? handle : origin->is_forbidden ? -EACCES : -ENOENT;
}

/* So that a parser which has been taken over cannot read the owner's other files. */
static int keep_if_elf(int fd)
{
	char magic[SELFMAG];

	if (fd < 0 || (pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG)))
		return fd;
	close(fd);
	return -ENOEXEC;
}

static int open_file(const struct origin *origin)
{
	int fd = reopen_for_reading(origin->handle);

	if (fd < 0)
		return -errno;
	/* With capabilities on our executable, anyone may start a broker and name a file. */
	return getauxval(AT_SECURE) ? keep_if_elf(fd) : fd;
}

static int open_for(uid_t user, int root_fd, const char *path)
{
	struct stat status;

	return keep_if_elf(user_file_open(root_fd, path, 0, user, &status));
}

static void find_invoker(void)
{
	const char *name = getenv("SUDO_USER");
	const struct passwd *entry = name && !geteuid() ? getpwnam(name) : NULL;

	invoker.user = entry ? entry->pw_uid : geteuid();
	invoker.home = entry ? xstrdup(entry->pw_dir) : NULL;
}

/* What gdb or debuginfod-find has downloaded. A cache is its user's, who is believed. */
static int open_cached(int root_fd, const char *id)
{
	const struct {
		uid_t user;
		const char *base;
		const char *name;
	} caches[] = {
		{ invoker.user, getenv("DEBUGINFOD_CACHE_PATH"), "." },
		{ invoker.user, getenv("XDG_CACHE_HOME"), "debuginfod_client" },
		{ geteuid(), getenv("HOME"), ".cache/debuginfod_client" },
		{ geteuid(), getenv("HOME"), ".debuginfod_client_cache" },
		{ invoker.user, invoker.home, ".cache/debuginfod_client" },
		{ invoker.user, invoker.home, ".debuginfod_client_cache" },
	};
	int fd = -ENOENT;

	for (size_t i = 0; i < ARRAY_SIZE(caches) && fd < 0; i++) {
		char *path;

		if (!caches[i].base)
			continue;
		path = xasprintf("%s/%s/%s/debuginfo", caches[i].base, caches[i].name, id);
		fd = open_for(caches[i].user, root_fd, path);
		free(path);
	}
	return fd;
}

static int open_by_id(const struct origin *origin, const char *id)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int root_fd, fd;
	char *path;

	if (strlen(id) < 2 || id[strspn(id, "0123456789abcdef")])
		return -EINVAL;
	pthread_once(&once, find_invoker);
	root_fd = open("/", O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return -errno;
	path = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
	fd = open_for(origin->owner, root_fd, path);
	fd = fd < 0 ? open_cached(root_fd, id) : fd;
	free(path);
	close(root_fd);
	return fd;
}

static int open_one(const struct origin *origin, uint64_t how, const char *name)
{
	switch (how) {
	case OPEN_FILE:
		return open_file(origin);
	/*
	 * Anyone can forge a build ID, and the symbols say where probes go in every process that
	 * maps the file. So believe only those who could have changed the file itself.
	 */
	case OPEN_IN_ROOT:
		return open_for(origin->owner, origin->root_fd, name);
	case OPEN_BY_ID:
		return open_by_id(origin, name);
	default:
		return -EINVAL;
	}
}

void candidates__add(struct message *candidates, enum opening how, const char *name)
{
	message__put_text(candidates, name);
	message__put_number(candidates, how);
}

int origin__open(const struct origin *origin, struct message *candidates)
{
	int fd = -ENOENT;

	for (const char *name; fd < 0 && (name = message__take_text(candidates));)
		fd = open_one(origin, message__take_number(candidates), name);
	return fd;
}
