#include "runtime/custom.h"

#include <ctype.h>
#include <errno.h>

#include "util/text.h"

#define MAX_CUSTOM_POINTS 32

/* NAME=[FILE:]FIRST[,SECOND], cut up in place. */
struct description {
	char *buffer;
	const char *name;
	const char *file;
	const char *first;
	const char *second;
};

static char *trim(char *text)
{
	char *end;

	while (isspace((unsigned char)*text))
		text++;
	for (end = text + strlen(text); end > text && isspace((unsigned char)end[-1]); end--)
		end[-1] = '\0';
	return text;
}

static bool parse_description(const char *text, struct description *description)
{
	char *rest = xstrdup(text);
	char *colon;

	*description = (struct description){ .buffer = rest };
	description->name = trim(strsep(&rest, "="));
	if (!rest)
		return false;
	colon = strrchr(rest, ':');
	if (colon) {
		*colon = '\0';
		description->file = trim(rest);
		rest = colon + 1;
	}
	description->first = trim(strsep(&rest, ","));
	description->second = rest ? trim(rest) : NULL;
	return *description->name && *description->first && (!colon || *description->file) &&
	       (!rest || (*description->second && !strchr(rest, ',')));
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* Takes over the description's buffer. */
static struct custom_runtime *runtime_for(custom_runtimes *runtimes,
					  const struct description *description)
{
	struct custom_runtime *custom = NULL;

	vec_for_each(known, runtimes) {
		if (same_text((*known)->runtime.name, description->name) &&
		    same_text((*known)->runtime.user_file, description->file))
			custom = *known;
	}
	if (!custom) {
		custom = xcalloc(1, sizeof(*custom));
		custom->runtime.name = description->name;
		custom->runtime.kind = RUNTIME_USER_DEFINED;
		custom->runtime.user_file = description->file;
		vec_push(&custom->points, (struct probe_point){ 0 });
		vec_push(runtimes, custom);
	}
	vec_push(&custom->strings, description->buffer);
	return custom;
}

static int add_point(struct custom_runtime *custom, struct probe_point point, struct error *error)
{
	if (custom->points.count > MAX_CUSTOM_POINTS)
		return error__set(error, -EINVAL, "%s has more than %d functions; leave some out",
				  custom->runtime.name, MAX_CUSTOM_POINTS);
	*vec_last(&custom->points) = point;
	vec_push(&custom->points, (struct probe_point){ 0 });
	custom->runtime.user_points = custom->points.items;
	return 0;
}

static int refuse(const char *option, const char *text, struct description *description,
		  const char *form, struct error *error)
{
	free(description->buffer);
	error__set(error, -EINVAL, "%s: cannot read '%s'", option, text);
	return error__cure(error, -EINVAL,
			   "write %s; C++ and Rust names go mangled, as nm shows them", form);
}

static bool is_qualified_name(const struct description *description)
{
	return description->file && description->file[strlen(description->file) - 1] == ':';
}

int custom_runtimes__add_pause(custom_runtimes *runtimes, const char *text, struct error *error)
{
	struct description parsed;
	struct custom_runtime *custom;
	int err;

	if (!parse_description(text, &parsed) || is_qualified_name(&parsed) ||
	    same_text(parsed.first, parsed.second))
		return refuse("--pause", text, &parsed,
			      "NAME=[FILE:]BEGIN[,END], such as mygc=libgc.so:gc_begin,gc_end",
			      error);
	custom = runtime_for(runtimes, &parsed);
	if (custom->runtime.pause_kinds[0].name) {
		error__set(error, -EINVAL, "--pause: the name '%s' is used twice", parsed.name);
		return error__cure(error, -EINVAL, "give each kind of pause a name of its own");
	}
	custom->runtime.pause_kinds[0].name = "pause";
	if (!parsed.second && text_starts_with(parsed.first, USDT_PREFIX)) {
		error__set(error, -EINVAL, "--pause: a USDT probe has no return to end '%s' at",
			   text);
		return error__cure(error, -EINVAL, "name an END too: NAME=BEGIN,END");
	}
	if (!parsed.second)
		return add_point(custom, (struct probe_point){ parsed.first, .role = PAUSE_CALL },
				 error);
	err = add_point(custom, (struct probe_point){ parsed.first, .role = PAUSE_BEGIN }, error);
	return err
		       ?: add_point(custom,
				    (struct probe_point){ parsed.second, .role = PAUSE_END },
				    error);
}

int custom_runtimes__add_alloc(custom_runtimes *runtimes, const char *text, struct error *error)
{
	struct description parsed;
	const char *arg;

	arg = parse_description(text, &parsed) && !is_qualified_name(&parsed) ? parsed.second
									      : NULL;
	if (!arg || strncmp(arg, "arg", 3) != 0 || arg[3] < '0' || arg[3] >= '0' + MAX_ARGS ||
	    arg[4])
		return refuse(
			"--alloc", text, &parsed,
			"NAME=[FILE:]SYMBOL,argN with the size in arg0 to arg5, such as pool=pool_alloc,arg1",
			error);
	return add_point(runtime_for(runtimes, &parsed),
			 (struct probe_point){ parsed.first, .size = ARG(arg[3] - '0') }, error);
}

void custom_runtimes__free(custom_runtimes *runtimes)
{
	vec_for_each(custom, runtimes) {
		vec_for_each(string, &(*custom)->strings)
			free(*string);
		vec_free(&(*custom)->strings);
		vec_free(&(*custom)->points);
		free(*custom);
	}
	vec_free(runtimes);
}
