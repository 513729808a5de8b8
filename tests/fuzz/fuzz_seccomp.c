/* A seccomp filter, and a system call to judge by it. */
#include "fuzz.h"
#include "inject/seccomp.h"

FUZZ(input)
{
	struct system_call call = { .number = input__number(&input, 1) };
	struct sock_filter *filter;

	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++)
		call.arguments[i] = (uint32_t)input__number(&input, 1) - 1;
	filter = xmemdup(input.bytes, input.size, input.size);
	filter_allows(filter, input.size / sizeof(*filter), &call);
	free(filter);
}
