#include "runtime/v8/large_pages.h"

#include <fcntl.h>

#include "util/text.h"

/* The function that does the copying must stay out of it, and so has a section of its own. */
#define MOVER_SECTION "lpstub"
#define MAX_TEXT_SIZE (2 << 20)

/* Node takes underscores for dashes, and a value after a space or as the next argument. */
static bool turns_it_on(char *words)
{
	static const char option[] = "--use-largepages";

	for (char *at = words; (at = strchr(at, '_'));)
		*at = '-';
	for (const char *at = words; (at = strstr(at, option));) {
		at += strlen(option);
		at += strspn(at, "= \"");
		if (text_starts_with(at, "on") || text_starts_with(at, "silent"))
			return true;
	}
	return false;
}

/* Of the strings in a file of /proc, those with that prefix. */
static bool is_asked_for_in(int tid, const char *name, const char *prefix)
{
	char *text = xcalloc(1, MAX_TEXT_SIZE + 1);
	FILE *stream = open_proc_stream(open_proc(O_RDONLY, "%d/%s", tid, name));
	size_t size = stream ? fread(text, 1, MAX_TEXT_SIZE, stream) : 0;
	bool is_asked_for;

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strlen(text + at);
		if (!text_starts_with(text + at, prefix))
			memset(text + at, ' ', length);
		text[at + length] = at + length < size ? ' ' : '\0';
	}
	is_asked_for = turns_it_on(text);
	if (stream)
		fclose(stream);
	free(text);
	return is_asked_for;
}

static bool has_huge_pages(void)
{
	FILE *setting = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
	char line[64];
	bool has_them = setting && fgets(line, sizeof(line), setting) && !strstr(line, "[never]");

	if (setting)
		fclose(setting);
	return has_them;
}

const char *node_option_that_moves_code(const struct runtime_process *process)
{
	bool is_asked_for = false;

	if (!elf_file__has_section(process->file, MOVER_SECTION) || !has_huge_pages())
		return NULL;
	for_live_thread(tid, process->process)
		is_asked_for = is_asked_for_in(tid, "cmdline", "") ||
			       is_asked_for_in(tid, "environ", "NODE_OPTIONS=");
	return is_asked_for ? "--use-largepages" : NULL;
}
