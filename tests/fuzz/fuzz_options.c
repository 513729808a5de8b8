/* The command line of a trace, which is never run, and each word of it as a value with a unit. */
#include "cli/dry_run.h"
#include "cli/trace_request.h"
#include "cli/usage.h"
#include "fuzz.h"
#include "util/units.h"

#define MAX_WORDS 12

WRAP(dry_run);
WRAP(error__print);
WRAP(print_and_flush);

int wrap_dry_run(const struct trace_options *options)
{
	(void)options;
	return 0;
}

void wrap_error__print(const struct error *error)
{
	assert(error->cause[0]);
}

int wrap_print_and_flush(const char *text)
{
	(void)text;
	return 0;
}

static int run_nothing(void *context)
{
	(void)context;
	return 0;
}

static void parse_as_values(const char *word)
{
	struct moment moment;
	struct error error;
	uint64_t number;
	double share;

	if (!parse_duration("-d", word, &number, &error))
		format_duration((double)number);
	if (!parse_size("--interval", word, &number, &error))
		format_size((double)number);
	if (!parse_percent("--budget", word, &share, &error))
		format_percent(share);
	if (!parse_moment("--since", word, &moment, &error))
		format_timestamp(moment.ns);
}

FUZZ(input)
{
	static const struct tracing_command command = { "gctrace", "", .has_log = true,
							.run = run_nothing };
	char *words[MAX_WORDS + 1] = { xstrdup("gctrace") };
	struct trace_request request;
	int count = 1;

	for (; input.size && count < MAX_WORDS; count++) {
		words[count] = input__text(&input);
		parse_as_values(words[count]);
	}
	optind = 0;
	run_tracing_command(&command, &request, count, words);
	while (count--)
		free(words[count]);
}
