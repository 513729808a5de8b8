/* An operand in AT&T's syntax: %rdi, $5 or -8(%rbp). */
#include "gctrace/registers.h"
#include "target/usdt.h"

/* By width: 8, 4, 2 and 1 bytes. */
static const char *const register_names[][4] = {
	[DWARF_RAX] = { "rax", "eax", "ax", "al" },
	[DWARF_RDX] = { "rdx", "edx", "dx", "dl" },
	[DWARF_RCX] = { "rcx", "ecx", "cx", "cl" },
	[DWARF_RBX] = { "rbx", "ebx", "bx", "bl" },
	[DWARF_RSI] = { "rsi", "esi", "si", "sil" },
	[DWARF_RDI] = { "rdi", "edi", "di", "dil" },
	[DWARF_RBP] = { "rbp", "ebp", "bp", "bpl" },
	[DWARF_RSP] = { "rsp", "esp", "sp", "spl" },
	[DWARF_R8] = { "r8", "r8d", "r8w", "r8b" },
	[DWARF_R9] = { "r9", "r9d", "r9w", "r9b" },
	[DWARF_R10] = { "r10", "r10d", "r10w", "r10b" },
	[DWARF_R11] = { "r11", "r11d", "r11w", "r11b" },
	[DWARF_R12] = { "r12", "r12d", "r12w", "r12b" },
	[DWARF_R13] = { "r13", "r13d", "r13w", "r13b" },
	[DWARF_R14] = { "r14", "r14d", "r14w", "r14b" },
	[DWARF_R15] = { "r15", "r15d", "r15w", "r15b" },
};

/* `text` must be a register's name followed by just `tail`. */
static bool parse_register(const char *text, const char *tail, uint8_t *reg)
{
	for (size_t number = 0; number < ARRAY_SIZE(register_names); number++) {
		for (size_t width = 0; width < ARRAY_SIZE(register_names[0]); width++) {
			const char *name = register_names[number][width];
			size_t length = strlen(name);

			if (!strncmp(text, name, length) && !strcmp(text + length, tail)) {
				*reg = (uint8_t)number;
				return true;
			}
		}
	}
	return false;
}

void usdt_parse_operand(const char *text, struct usdt_arg *arg)
{
	char *end;

	if (text[0] == '%') {
		if (parse_register(text + 1, "", &arg->reg))
			arg->kind = USDT_ARG_REGISTER;
	} else if (text[0] == '$') {
		arg->value = (int64_t)strtoull(text + 1, &end, 0);
		if (end > text + 1 && !*end)
			arg->kind = USDT_ARG_CONSTANT;
	} else {
		arg->value = strtoll(text, &end, 0);
		if (!strncmp(end, "(%", 2) && parse_register(end + 2, ")", &arg->reg))
			arg->kind = USDT_ARG_MEMORY;
	}
}
