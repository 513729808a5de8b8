#include "target/mapped_code.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/reopen.h"

#define DELETED_SUFFIX " (deleted)"

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_code(char *line, struct mapped_code *code)
{
	unsigned long major;
	char *at;

	code->start = strtoull(line, &at, 16);
	code->end = strtoull(at + (*at == '-'), &at, 16);
	if (strlen(at) < sizeof(" rwxp 0 0:0 0") || at[3] != 'x')
		return false;
	code->offset = strtoull(at + sizeof(" rwxp"), &at, 16);
	major = strtoul(at, &at, 16);
	code->device = makedev(major, strtoul(at + (*at == ':'), &at, 16));
	code->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	code->path = at + strspn(at, " ");
	return true;
}

/* Visits those that end above `*done`, and moves that along. */
static int visit_code(int tid, uint64_t *done,
		      void (*visit)(void *context, const struct mapped_code *code), void *context)
{
	FILE *maps = open_proc_stream(open_proc(O_RDONLY, "%d/maps", tid));
	struct mapped_code code;
	char *line = NULL;
	size_t size = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		if (parse_code(line, &code) && code.end > *done) {
			*done = code.end;
			visit(context, &code);
		}
	}
	free(line);
	fclose(maps);
	return 0;
}

int process__for_each_code(const struct process *process,
			   void (*visit)(void *context, const struct mapped_code *code),
			   void *context)
{
	uint64_t done = 0;
	int err = 0;

	for_live_thread(tid, process)
		err = visit_code(tid, &done, visit, context);
	return err;
}

/* As O_PATH; or -1, with errno set. */
static int open_map_file(const struct process *process, const struct mapped_code *code)
{
	int fd = -1, err = 0;

	for_live_thread(tid, process) {
		fd = open_proc(O_PATH, "%d/map_files/%" PRIx64 "-%" PRIx64, tid, code->start,
			       code->end);
		if (fd >= 0)
			return fd;
		err = errno;
	}
	errno = err;
	return -1;
}

/* Takes an O_PATH descriptor, since merely opening a device or a FIFO can block or act. */
static int reopen_if_mapped(int path_fd, const struct mapped_code *code)
{
	struct stat info;
	int fd = -1;

	if (path_fd < 0)
		return -1;
	/* Overlay file systems report another device, and may use the inode's high bits. */
	if (!fstat(path_fd, &info) && S_ISREG(info.st_mode) &&
	    (uint32_t)info.st_ino == (uint32_t)code->inode)
		fd = reopen_for_reading(path_fd);
	close(path_fd);
	return fd;
}

struct elf_file *process__open_code(const struct process *process, struct elf_cache *files,
				    const struct mapped_code *code)
{
	/* The kernel's name for a file has no links in it, so any that is there now was planted. */
	struct open_how in_root = { .flags = O_PATH | O_CLOEXEC,
				    .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	size_t length = strlen(code->path);
	struct elf_file *file;
	bool is_forbidden;
	char *path;
	int fd;

	errno = 0;
	if (!code->inode)
		return strcmp(code->path, "[vdso]") ? NULL : elf_cache__vdso(files);
	file = elf_cache__find(files, code->device, code->inode);
	if (file)
		return file;
	fd = reopen_if_mapped(open_map_file(process, code), code);
	is_forbidden = fd < 0 && (errno == EACCES || errno == EPERM);
	if (fd < 0)
		fd = reopen_if_mapped((int)syscall(SYS_openat2, process->root_fd, code->path,
						   &in_root, sizeof(in_root)),
				      code);
	if (fd < 0) {
		errno = errno == EMFILE || errno == ENFILE ? EMFILE
			: is_forbidden			   ? EACCES
							   : ENOENT;
		return NULL;
	}
	if (length > strlen(DELETED_SUFFIX) &&
	    !strcmp(code->path + length - strlen(DELETED_SUFFIX), DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	path = xstrndup(code->path, length);
	file = elf_cache__open(files, fd, path, process->root_fd);
	errno = !file && errno == EDQUOT ? EDQUOT : 0;
	free(path);
	return file;
}
