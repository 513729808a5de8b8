#include "cli/invoker.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_id(const char *variable, uint32_t *id)
{
	const char *text = getenv(variable);
	unsigned long long value;
	char *end;

	if (!text || !isdigit((unsigned char)*text))
		return false;
	value = strtoull(text, &end, 10);
	*id = (uint32_t)value;
	/* To the kernel, the ID with all bits set means "leave it as it is": root. */
	return !*end && value < UINT32_MAX;
}

bool invoker__find(struct invoker *invoker)
{
	uint32_t uid, gid;

	if (geteuid() || !read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid) || !uid)
		return false;
	*invoker = (struct invoker){ uid, gid };
	return true;
}

int invoker__become(void)
{
	const struct passwd *user;
	struct invoker invoker;

	if (!invoker__find(&invoker))
		return 0;
	user = getpwuid(invoker.uid);
	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	if ((user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL)) ||
	    setgid(invoker.gid) || setuid(invoker.uid))
		return -errno;
	return 0;
}
