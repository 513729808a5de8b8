#include "target/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "util/text.h"

#define FEW_THREADS 16

int open_proc(int flags, const char *format, ...)
{
	char path[96] = "/proc/";
	va_list args;

	va_start(args, format);
	vsnprintf(path + strlen(path), sizeof(path) - strlen(path), format, args);
	va_end(args);
	return open(path, flags | O_CLOEXEC);
}

char *read_proc(int tid, const char *name, char *text, size_t size)
{
	int fd = open_proc(O_RDONLY, "%d/%s", tid, name);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	text[MAX(length, 0)] = '\0';
	if (fd >= 0)
		close(fd);
	return text;
}

FILE *open_proc_stream(int fd)
{
	return fd < 0 ? NULL : fdopen(fd, "r");
}

char *read_thread_status(int tid)
{
	FILE *stream = open_proc_stream(open_proc(O_RDONLY, "%d/status", tid));
	char *status = NULL;
	size_t size = 0;
	bool is_read;

	if (!stream)
		return xstrdup("");
	/* Its list of groups can be of any length. */
	is_read = getdelim(&status, &size, '\0', stream) > 0;
	fclose(stream);
	if (is_read)
		return status;
	free(status);
	return xstrdup("");
}

long status_number(const char *status, const char *label)
{
	for (const char *line = status, *end; (end = strchr(line, '\n')); line = end + 1) {
		if (text_starts_with(line, label))
			return strtol(memrchr(line, '\t', (size_t)(end - line))
					      ?: line + strlen(label),
				      NULL, 10);
	}
	return -1;
}

long thread_status_number(int tid, const char *label)
{
	char *status = read_thread_status(tid);
	long number = status_number(status, label);

	free(status);
	return number;
}

char thread_state(int tid)
{
	char stat[128];
	const char *name_end = strrchr(read_proc(tid, "stat", stat, sizeof(stat)), ')');

	return name_end && name_end[1] ? name_end[2] : '\0';
}

bool process_is_asleep(int pid)
{
	pid_list threads = { 0 };
	bool is_asleep = thread_status_number(pid, "Threads:") <= FEW_THREADS;

	if (is_asleep)
		list_threads(pid, &threads);
	vec_for_each(tid, &threads)
		is_asleep = is_asleep && strchr("SZ", thread_state(*tid));
	vec_free(&threads);
	return is_asleep;
}

static void list_numbers(int directory_fd, pid_list *numbers)
{
	DIR *directory = directory_fd < 0 ? NULL : fdopendir(directory_fd);
	struct dirent *entry;

	if (!directory)
		return;
	while ((entry = readdir(directory))) {
		int number = (int)strtol(entry->d_name, NULL, 10);

		if (number > 0)
			vec_push(numbers, number);
	}
	closedir(directory);
}

void list_processes(pid_list *pids)
{
	list_numbers(open_proc(O_RDONLY | O_DIRECTORY, "."), pids);
}

void list_threads(int pid, pid_list *threads)
{
	list_numbers(open_proc(O_RDONLY | O_DIRECTORY, "%d/task", pid), threads);
}

bool status_shows_shadow_stack(const char *status)
{
	return strstr(status, "\nx86_Thread_features:\tshstk");
}

bool thread_has_shadow_stack(int tid)
{
	char *status = read_thread_status(tid);
	bool has_one = status_shows_shadow_stack(status);

	free(status);
	return has_one;
}
