/*
 * arch/x86/kernel/uprobes.c looks at an opcode without its VEX or EVEX prefix. So it takes vmovdqu
 * for a branch and skips it, or vcmpps for a return. Linux 7.2 still does.
 */
#pragma once

#include "target/elf_file.h"

/* A segment, the longest prefix, and the opcode. */
#define MISREAD_BYTES 6

static inline bool is_misread(const uint8_t bytes[MISREAD_BYTES] __attribute__((unused)))
{
#ifdef __x86_64__
	const uint8_t *at = bytes + (bytes[0] == 0x64 || bytes[0] == 0x65 || bytes[0] == 0x67);
	int prefix_size = *at == 0xc5 ? 2 : *at == 0xc4 ? 3 : *at == 0x62 ? 4 : 0;

	switch (prefix_size ? at[prefix_size] : 0) {
	case 0x70 ... 0x7f: /* branches */
	case 0x90:	    /* nop */
	case 0x9a:	    /* far call */
	case 0x9d:	    /* popf */
	case 0xc2 ... 0xc3: /* returns */
	case 0xca ... 0xcb:
	case 0xe8 ... 0xeb: /* call and jumps */
		return true;
	default:
		break;
	}
#endif
	return false;
}

static inline bool is_misread_at(const struct elf_file *file, uint64_t offset)
{
	uint8_t bytes[MISREAD_BYTES];

	return elf_file__read_at(file, offset, bytes, sizeof(bytes)) && is_misread(bytes);
}
