#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

#include "cli/usage.h"

#define PID_SEPARATORS ", \t\r\n"
/* What getopt_long() returns for an operand, and for the first row that has no letter. */
#define OPERAND 1
#define FIRST_ROW 256

typedef VEC(const struct command_option *) option_rows;

/* Blanks separate too, for "$(pgrep NAME)". */
static int parse_pids(const char *option, const char *text, pid_list *pids, struct error *error)
{
	const char *at = text + strspn(text, PID_SEPARATORS);

	do {
		char *end;
		long pid = strtol(at, &end, 10);

		if (pid <= 0 || pid > INT_MAX || (*end && !strchr(PID_SEPARATORS, *end)))
			return error__refuse(
				error, option, text,
				"give process IDs, such as 4121 or 4121,4122; `pgrep -a NAME` finds them");
		vec_push(pids, (int)pid);
		at = end + strspn(end, PID_SEPARATORS);
	} while (*at);
	return 0;
}

static int parse_count(const char *option, const char *text, size_t *count, struct error *error)
{
	char *end;
	long number = strtol(text, &end, 10);

	*count = (size_t)number;
	return number > 0 && !*end
		       ? 0
		       : error__refuse(error, option, text, "give a number from 1 up, such as 20");
}

static int parse_path(const struct command_option *option, const char *text,
		      struct error *error __attribute__((unused)))
{
	vec_push(&((struct output_options *)option->value)->paths, text);
	return 0;
}

static int parse_metric_name(const struct command_option *option, const char *text,
			     struct error *error)
{
	return parse_metric(text, option->value, error);
}

static int take_option(const struct command_option *option, const char *text, struct error *error)
{
	if (option->parse)
		return option->parse(option, text, error);
	if (option->pids)
		return parse_pids(option->letter ? "-p" : option->name, text, option->pids, error);
	if (option->count)
		return parse_count(option->name, text, option->count, error);
	if (option->length_ns)
		return parse_length(option->name, text, option->length_ns, error);
	if (option->time_ns)
		return parse_duration(option->name, text, option->time_ns, error);
	if (option->share)
		return parse_percent(option->name, text, option->share, error);
	if (option->moment)
		return parse_moment(option->name, text, option->moment, error);
	if (option->text)
		*option->text = text;
	if (option->flag)
		*option->flag = true;
	return 0;
}

static int explain_mistake(const char *command, int result, const char *word)
{
	struct error error;

	if (result == ':')
		error__set(&error, -EINVAL, "%s needs a value", word);
	else if (optopt && strncmp(word, "--", 2) != 0)
		error__set(&error, -EINVAL, "%s has no option -%c", command, optopt);
	else
		error__set(&error, -EINVAL, "%s has no option %s", command, word);
	error__cure(&error, -EINVAL, "see `%s --help`", command);
	return usage_error(&error);
}

static int take_result(const struct command_syntax *syntax, const option_rows *rows, int result,
		       char **argv)
{
	struct error error;

	if (result == OPERAND && syntax->operands) {
		vec_push(syntax->operands, optarg);
		return OPTIONS_PARSED;
	}
	for (size_t i = 0; i < rows->count; i++) {
		const struct command_option *option = rows->items[i];

		if (result != (option->letter ?: FIRST_ROW + (int)i))
			continue;
		if (option->answer)
			return print_and_flush(option->answer);
		return take_option(option, optarg, &error) ? usage_error(&error) : OPTIONS_PARSED;
	}
	return explain_mistake(syntax->command, result, argv[optind - 1]);
}

static int parse_by_rows(const struct command_syntax *syntax, const option_rows *rows, int argc,
			 char **argv)
{
	struct option *options = xcalloc(rows->count + 1, sizeof(*options));
	char *letters = xcalloc(rows->count + 2, 2);
	/* A dash keeps operands and options in any order, whatever the environment says. */
	char *end = stpcpy(letters, syntax->operands ? "-:" : "+:");
	int result, status = OPTIONS_PARSED;

	for (size_t i = 0; i < rows->count; i++) {
		const struct command_option *row = rows->items[i];
		bool has_value = !row->flag && !row->answer;

		options[i] =
			(struct option){ row->name + 2, has_value ? required_argument : no_argument,
					 NULL, row->letter ?: FIRST_ROW + (int)i };
		if (row->letter)
			end += sprintf(end, "%c%s", row->letter, has_value ? ":" : "");
	}
	while (status == OPTIONS_PARSED &&
	       (result = getopt_long(argc, argv, letters, options, NULL)) != -1)
		status = take_result(syntax, rows, result, argv);
	for (int i = optind; syntax->operands && i < argc; i++)
		vec_push(syntax->operands, argv[i]);
	free(letters);
	free(options);
	return status;
}

static void add_rows(option_rows *rows, const struct command_option *table)
{
	for (; table && table->name; table++)
		vec_push(rows, table);
}

int parse_options(const struct command_syntax *syntax, int argc, char **argv)
{
	struct output_options unused, *outputs = syntax->outputs ?: &unused;
	const struct command_option for_outputs[] = {
		{ "--output", 'o', .parse = parse_path, outputs },
		{ "--format", .text = &outputs->format },
		{ "--metric", .parse = parse_metric_name, &outputs->report.metric },
		{ "--top", .count = &outputs->report.top },
		{ 0 },
	};
	const struct command_option help = { "--help", 'h', .answer = syntax->help };
	option_rows rows = { 0 };
	int status;

	vec_push(&rows, &help);
	add_rows(&rows, syntax->outputs ? for_outputs : NULL);
	for (size_t i = 0; i < ARRAY_SIZE(syntax->tables); i++)
		add_rows(&rows, syntax->tables[i]);
	status = parse_by_rows(syntax, &rows, argc, argv);
	vec_free(&rows);
	return status;
}
