#include "target/selector.h"

#include <fnmatch.h>

#include "target/process.h"
#include "util/text.h"

#define MIN_ID_PREFIX 4

static bool matches(const char *pattern, const char *text)
{
	/* Units have backslashes in their names. */
	return *text && (!strcmp(pattern, text) || !fnmatch(pattern, text, FNM_NOESCAPE));
}

/* The kernel keeps only the start of a name, and users type all of it. */
bool comm_matches(const char *pattern, const char *comm)
{
	return matches(pattern, comm) ||
	       (strlen(comm) == COMM_SIZE - 1 && !strncmp(pattern, comm, COMM_SIZE - 1));
}

static bool has_comm(const char *pattern, const char *comm,
		     const struct placement *placement __attribute__((unused)))
{
	return comm_matches(pattern, comm);
}

static bool is_in_cgroup(const char *path, const char *comm __attribute__((unused)),
			 const struct placement *placement)
{
	size_t length = strlen(path);

	return !strncmp(placement->cgroup, path, length) && strchr("/", placement->cgroup[length]);
}

/* Slices count, and so do units that hold others. */
static bool is_in_unit(const char *pattern, const char *comm __attribute__((unused)),
		       const struct placement *placement)
{
	char *service = xasprintf("%s.service", pattern);
	char *copy = xstrdup(placement->cgroup), *rest = copy;
	bool found = false;

	for (const char *name; !found && (name = strsep(&rest, "/"));)
		found = strchr(name, '.') && (matches(pattern, name) || matches(service, name));
	free(copy);
	free(service);
	return found;
}

static bool is_in_container(const char *pattern, const char *comm __attribute__((unused)),
			    const struct placement *placement)
{
	size_t length = strlen(pattern);

	return matches(pattern, placement->container) ||
	       (length >= MIN_ID_PREFIX && !strncmp(placement->container_id, pattern, length));
}

static bool is_excluded(const char *pattern, const char *comm, const struct placement *placement)
{
	if (*pattern == '/')
		return placement && is_in_cgroup(pattern, comm, placement);
	return has_comm(pattern, comm, placement) ||
	       (placement && (is_in_unit(pattern, comm, placement) ||
			      is_in_container(pattern, comm, placement)));
}

static const struct {
	const char *option;
	const char *cure;
	bool (*holds)(const char *pattern, const char *comm, const struct placement *placement);
} criteria[] = {
	[BY_COMM] = { "--comm", "give java, or 'python*'", has_comm },
	[BY_CGROUP] = { "--cgroup", "give /system.slice", is_in_cgroup },
	[BY_UNIT] = { "--unit", "give nginx, or user.slice", is_in_unit },
	[BY_CONTAINER] = { "--container", "give its name, or the start of its ID",
			   is_in_container },
	[EXCLUDING] = { "--exclude", "give sshd, or /user.slice", is_excluded },
};

/* With one slash before it and none after; the root is "". */
static char *normal_cgroup(const char *text)
{
	const char *path = cgroup_path_of(text);
	char *normal = xasprintf("/%s", path + strspn(path, "/"));

	for (size_t length = strlen(normal); length && normal[length - 1] == '/';)
		normal[--length] = '\0';
	return normal;
}

int selector__add(struct selector *selector, enum criterion criterion, const char *text,
		  struct error *error)
{
	bool is_path = criterion == BY_CGROUP || (criterion == EXCLUDING && *text == '/');

	if (!*text || (!is_path && criterion != BY_CONTAINER && strchr(text, '/')))
		return error__refuse(error, criteria[criterion].option, text,
				     criteria[criterion].cure);
	/* kubectl shows a container as containerd://ID. */
	if (criterion == BY_CONTAINER)
		text = lbasename(text);
	vec_push(&selector->patterns[criterion], is_path ? normal_cgroup(text) : xstrdup(text));
	return 0;
}

void selector__clear(struct selector *selector)
{
	for (int criterion = 0; criterion < CRITERION_COUNT; criterion++) {
		vec_for_each(pattern, &selector->patterns[criterion])
			free(*pattern);
		vec_free(&selector->patterns[criterion]);
	}
}

bool selector__needs_placement(const struct selector *selector)
{
	return selector->patterns[BY_CGROUP].count || selector->patterns[BY_UNIT].count ||
	       selector->patterns[BY_CONTAINER].count;
}

bool selector__is_set(const struct selector *selector)
{
	return selector->all || selector->patterns[BY_COMM].count ||
	       selector__needs_placement(selector);
}

static bool meets(const struct selector *selector, enum criterion criterion, const char *comm,
		  const struct placement *placement)
{
	vec_for_each(pattern, &selector->patterns[criterion]) {
		if (criteria[criterion].holds(*pattern, comm, placement))
			return true;
	}
	return false;
}

enum selection selector__judge(const struct selector *selector, const char *comm,
			       const struct placement *placement)
{
	for (int criterion = 0; criterion < (placement ? EXCLUDING : BY_CGROUP); criterion++) {
		if (selector->patterns[criterion].count &&
		    !meets(selector, criterion, comm, placement))
			return NOT_SELECTED;
	}
	return meets(selector, EXCLUDING, comm, placement) ? EXCLUDED : SELECTED;
}
