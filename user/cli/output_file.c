#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/invoker.h"
#include "util/clock.h"
#include "util/hashmap.h"

#define LINKS_MAX 40

int output_failure(const char *path, int err, struct error *error)
{
	const char *cure = "choose another file with -o";

	if (err == -ENOENT || err == -ENOTDIR)
		cure = "create the directory, or choose another file with -o";
	else if (err == -EACCES || err == -EPERM || err == -EROFS)
		cure = "choose a place that you can write to with -o";
	else if (err == -ENOSPC || err == -EDQUOT || err == -EFBIG)
		cure = "make room, or choose a file on another disk with -o";
	else if (err == -EPIPE)
		cure = "its reader left before the end; to keep all of it, write to a file with -o";
	error__set(error, err, "cannot write %s: %s", path, strerror(-err));
	return error__cure(error, err, "%s", cure);
}

static bool is_trusted(uid_t owner)
{
	struct invoker invoker;

	return !owner || owner == geteuid() || (invoker__find(&invoker) && owner == invoker.uid);
}

static int refuse_planted(const struct output_file *file, const char *what, struct error *error)
{
	error__set(error, -EACCES, "cannot write %s: '%s' is a %s that belongs to another user",
		   file->path, file->name, what);
	return error__cure(error, -EACCES, "remove it, or choose another file with -o");
}

/* Its links are the kernel's own, and their text need not be a path: "pipe:[7]". */
static bool is_in_proc(int directory)
{
	struct statfs status;

	return !fstatfs(directory, &status) && status.f_type == PROC_SUPER_MAGIC;
}

static int enter(struct output_file *file, const char *name, int flags)
{
	int directory = openat(file->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (directory < 0)
		return -errno;
	if (file->directory >= 0)
		close(file->directory);
	file->directory = directory;
	return 0;
}

/*
 * Looks at `name`. Of a link, the owner and the text come from one descriptor, so they belong
 * together.
 */
static int examine(struct output_file *file, char target[PATH_MAX])
{
	int flags = O_PATH | O_CLOEXEC | (is_in_proc(file->directory) ? 0 : O_NOFOLLOW);
	int fd = openat(file->directory, file->name, flags);
	ssize_t length = 0;
	int err;

	file->exists = fd >= 0;
	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;
	err = fstat(fd, &file->status) ? -errno : 0;
	if (!err && S_ISLNK(file->status.st_mode))
		length = readlinkat(fd, "", target, PATH_MAX - 1);
	if (length < 0)
		err = -errno;
	else
		target[length] = '\0';
	close(fd);
	return err;
}

/* Ends at the last name, or with -ELOOP at a link that is not to be followed. */
static int walk(struct output_file *file)
{
	char path[PATH_MAX], target[PATH_MAX];
	const char *rest = path;
	int links = 0;
	int err;

	if (snprintf(path, sizeof(path), "%s", file->path) >= PATH_MAX)
		return -ENAMETOOLONG;
	err = enter(file, *path == '/' ? "/" : ".", 0);
	while (!err) {
		size_t length;

		rest += strspn(rest, "/");
		length = strcspn(rest, "/");
		if (!length || length > NAME_MAX)
			return length ? -ENAMETOOLONG : -EISDIR;
		*(char *)mempcpy(file->name, rest, length) = '\0';
		rest += length;
		err = examine(file, target);
		if (err)
			break;
		if (!file->exists || !S_ISLNK(file->status.st_mode)) {
			if (!*rest)
				break;
			err = enter(file, file->name, is_in_proc(file->directory) ? 0 : O_NOFOLLOW);
			continue;
		}
		if (!is_trusted(file->status.st_uid) || ++links > LINKS_MAX)
			return -ELOOP;
		length = strlen(target);
		if (length + strlen(rest) >= PATH_MAX)
			return -ENAMETOOLONG;
		memmove(path + length, rest, strlen(rest) + 1);
		rest = memcpy(path, target, length);
		if (*path == '/')
			err = enter(file, "/", 0);
	}
	return err;
}

int output_file__locate(struct output_file *file, const char *path, struct error *error)
{
	int err;

	*file = (struct output_file){ .path = path, .directory = AT_FDCWD };
	err = walk(file);
	if (err == -ELOOP && !is_trusted(file->status.st_uid))
		return refuse_planted(file, "symbolic link", error);
	if (err || !file->exists)
		return err ? output_failure(path, err, error) : 0;
	if (S_ISDIR(file->status.st_mode))
		return output_failure(path, -EISDIR, error);
	if (S_ISBLK(file->status.st_mode) || S_ISSOCK(file->status.st_mode))
		return output_failure(path, -ENOTSUP, error);
	file->is_stream = !S_ISREG(file->status.st_mode) || is_in_proc(file->directory);
	if (S_ISFIFO(file->status.st_mode) && !is_in_proc(file->directory) &&
	    !is_trusted(file->status.st_uid))
		return refuse_planted(file, "FIFO", error);
	return 0;
}

static int open_stream(const struct output_file *file)
{
	int flags = O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC;
	int fd = openat(file->directory, file->name,
			flags | (is_in_proc(file->directory) ? 0 : O_NOFOLLOW));
	struct stat status;

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && status.st_dev == file->status.st_dev &&
	    status.st_ino == file->status.st_ino)
		return fd;
	close(fd);
	return -ESTALE;
}

static void name_temporary(struct output_file *file)
{
	snprintf(file->temporary, sizeof(file->temporary), ".gctrace-%016" PRIx64 ".tmp",
		 hash_u64(now_ns()));
}

static int create(struct output_file *file)
{
	/* What a user has made private stays so. */
	bool keep_mode = file->exists && is_trusted(file->status.st_uid);
	mode_t mode = keep_mode ? file->status.st_mode & 0666 : 0666;
	struct invoker invoker;
	int fd = -1;

	/* A file with no name leaves nothing behind if we are killed. Naming it takes /proc. */
	if (!access("/proc/self/fd", F_OK))
		fd = openat(file->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (fd < 0) {
		name_temporary(file);
		fd = openat(file->directory, file->temporary,
			    O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	}
	if (fd < 0) {
		file->temporary[0] = '\0';
		return -errno;
	}
	/* Some file systems have no owners, and there the file is still worth having. */
	if (invoker__find(&invoker) && fchown(fd, invoker.uid, invoker.gid) && errno == EDQUOT) {
		close(fd);
		return -EDQUOT;
	}
	return fd;
}

int output_file__open(struct output_file *file, struct error *error)
{
	int fd;

	/* A rename would get around the file's own permissions. */
	if (file->exists && faccessat(file->directory, file->name, W_OK, AT_EACCESS))
		return output_failure(file->path, -errno, error);
	fd = file->is_stream ? open_stream(file) : create(file);
	if (fd < 0)
		return output_failure(file->path, fd, error);
	file->stream = fdopen(fd, "w");
	if (file->stream)
		return 0;
	close(fd);
	return output_failure(file->path, -ENOMEM, error);
}

int output_file__check(struct output_file *file, struct error *error)
{
	if (!file->is_stream)
		return output_file__open(file, error);
	if (faccessat(file->directory, file->name, W_OK, AT_EACCESS))
		return output_failure(file->path, -errno, error);
	return 0;
}

static int link_temporary(struct output_file *file)
{
	char source[48];

	snprintf(source, sizeof(source), "/proc/self/fd/%d", fileno(file->stream));
	name_temporary(file);
	if (!linkat(AT_FDCWD, source, file->directory, file->temporary, AT_SYMLINK_FOLLOW))
		return 0;
	file->temporary[0] = '\0';
	return -errno;
}

int output_file__commit(struct output_file *file, bool durable, struct error *error)
{
	int err = fflush(file->stream) ? -errno : 0;

	if (!err && !file->is_stream && durable && file->exists && fsync(fileno(file->stream)) &&
	    errno != EINVAL)
		err = -errno;
	if (!err && !file->is_stream && !file->temporary[0])
		err = link_temporary(file);
	if (fclose(file->stream) && !err)
		err = -errno;
	file->stream = NULL;
	if (!err && !file->is_stream &&
	    renameat(file->directory, file->temporary, file->directory, file->name))
		err = -errno;
	if (err)
		return output_failure(file->path, err, error);
	file->temporary[0] = '\0';
	return 0;
}

void output_file__close(struct output_file *file)
{
	if (file->stream)
		fclose(file->stream);
	if (file->temporary[0])
		unlinkat(file->directory, file->temporary, 0);
	if (file->directory >= 0)
		close(file->directory);
	*file = (struct output_file){ .directory = -1 };
}
