/* An operand in the assembler's syntax: x0, 5, [x1] or [sp, 12]. */
#include <ctype.h>

#include "gctrace/registers.h"
#include "target/usdt.h"

/* Returns what follows its name, or NULL. */
static const char *parse_register(const char *text, uint8_t *reg)
{
	unsigned long number;
	char *end;

	if (!strncmp(text, "sp", 2)) {
		*reg = REG_SP;
		return text + 2;
	}
	if ((text[0] != 'x' && text[0] != 'w') || !isdigit((unsigned char)text[1]))
		return NULL;
	number = strtoul(text + 1, &end, 10);
	*reg = (uint8_t)number;
	return number <= REG_LR ? end : NULL;
}

/* Whether it is a number followed by just `tail`. */
static bool parse_number(const char *text, const char *tail, int64_t *value)
{
	char *end;

	text += strspn(text, " #");
	*value = (int64_t)strtoull(text, &end, 0);
	return end > text && !strcmp(end, tail);
}

void usdt_parse_operand(const char *text, struct usdt_arg *arg)
{
	bool is_memory = text[0] == '[';
	const char *rest = parse_register(text + is_memory, &arg->reg);

	if (!rest) {
		if (!strcmp(text, "xzr") || !strcmp(text, "wzr") ||
		    parse_number(text, "", &arg->value))
			arg->kind = USDT_ARG_CONSTANT;
	} else if (!is_memory) {
		if (!*rest)
			arg->kind = USDT_ARG_REGISTER;
	} else if (!strcmp(rest, "]") ||
		   (*rest == ',' && parse_number(rest + 1, "]", &arg->value))) {
		arg->kind = USDT_ARG_MEMORY;
	}
}
