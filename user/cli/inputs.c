#include "cli/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "profile/recording.h"

struct profile *read_input(const char *path, const struct outputs *outputs, struct error *error)
{
	bool piped = !strcmp(path, "-");
	int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct profile *profile = NULL;

	if (fd < 0) {
		error__set(error, -errno, "cannot read %s: %s", path, strerror(errno));
		error__cure(error, -ENOENT, "check the name and the permissions of the recording");
		return NULL;
	}
	if (!outputs__spare(outputs, fd, error))
		profile = recording__read(fd, piped ? "standard input" : path, error);
	if (!piped)
		close(fd);
	return profile;
}
