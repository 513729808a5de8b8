#include "target/mapped_code.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/text.h"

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

static struct elf_file *open_new(const struct process *process, struct elf_cache *files,
				 const struct mapped_code *code, struct origin *origin)
{
	int handle = origin__check_handle(origin, open_map_file(process, code));
	struct process_identity identity;

	origin->is_forbidden = handle == -EACCES || handle == -EPERM;
	if (handle < 0)
		handle = origin__find_handle(origin, false);
	if (handle >= 0)
		return elf_cache__open(files, handle, origin->path, process->root_fd);
	if (handle == -EAGAIN) {
		process__identify(process, &identity);
		origin->owner = identity.user;
		return elf_cache__open_by_path(files, origin);
	}
	errno = -handle;
	return NULL;
}

struct elf_file *process__open_code(const struct process *process, struct elf_cache *files,
				    const struct mapped_code *code)
{
	struct origin origin = { -1, process->root_fd, .device = code->device,
				 .inode = code->inode };
	size_t length = strlen(code->path);
	struct elf_file *file;

	errno = 0;
	if (!code->inode)
		return strcmp(code->path, "[vdso]") ? NULL : elf_cache__vdso(files);
	file = elf_cache__find(files, code->device, code->inode);
	if (file || errno)
		return file;
	if (text_ends_with(code->path, DELETED_SUFFIX))
		length -= strlen(DELETED_SUFFIX);
	origin.path = xstrndup(code->path, length);
	file = open_new(process, files, code, &origin);
	free(origin.path);
	return file;
}
