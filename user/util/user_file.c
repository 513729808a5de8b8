/*
 * Asking the kernel would take CAP_SETUID, which the agent does without. So modes are compared
 * here, and on the safe side: what only a group or an ACL allows counts as closed.
 */
#include "util/user_file.h"

#include <errno.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/reopen.h"
#include "util/text.h"

bool path_of_descriptor(int fd, char path[PATH_MAX])
{
	char link[48];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	length = readlink(link, path, PATH_MAX - 1);
	if (length > 0)
		path[length] = '\0';
	return length > 0;
}

bool stat_cached(int fd, const char *path, struct stat *status)
{
	struct statx known;

	if (statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &known))
		return false;
	*status = (struct stat){
		.st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
		.st_ino = known.stx_ino,
		.st_mode = known.stx_mode,
		.st_nlink = known.stx_nlink,
		.st_uid = known.stx_uid,
		.st_ctim = { known.stx_ctime.tv_sec, known.stx_ctime.tv_nsec },
	};
	return true;
}

static bool is_open_to(uid_t user, const struct stat *status)
{
	return status->st_uid == user ||
	       status->st_mode & (S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH);
}

/* Goes down the file's true path, whatever links led to it, and must arrive at the same file. */
static bool is_within_reach(int root_fd, int handle, const struct stat *file, uid_t user)
{
	char root[PATH_MAX], path[PATH_MAX], *rest;
	struct stat status = { 0 };
	bool is_open = true;
	int at;

	if (!path_of_descriptor(root_fd, root) || !path_of_descriptor(handle, path) ||
	    !text_starts_with(path, root))
		return false;
	at = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
	for (char *name = strtok_r(path + strlen(root), "/", &rest); name && at >= 0 && is_open;
	     name = strtok_r(NULL, "/", &rest)) {
		int next = openat(at, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		close(at);
		at = next;
		is_open = at >= 0 && !fstat(at, &status) && is_open_to(user, &status);
	}
	if (at >= 0)
		close(at);
	return is_open && status.st_dev == file->st_dev && status.st_ino == file->st_ino;
}

int user_file_open(int root_fd, const char *path, int flags, uid_t user, struct stat *status)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	int fd;

	if (handle < 0)
		return -ENOENT;
	if (fstat(handle, status) || !S_ISREG(status->st_mode))
		fd = -EINVAL;
	else if (status->st_uid && status->st_uid != user)
		fd = -EPERM;
	else if (status->st_uid != user && !is_within_reach(root_fd, handle, status, user))
		fd = -EACCES;
	else if ((fd = reopen_for_reading(handle)) < 0)
		fd = -ENOENT;
	close(handle);
	return fd;
}
