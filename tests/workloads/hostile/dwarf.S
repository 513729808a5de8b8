/* A few MiB of valid DWARF 4 for library.c, on which libdw would spend gigabytes or minutes. */
#define UNIT_CODE 1
#define NAMESPACE_CODE 2
#define ARRAY_CODE 3
#define LEAF_CODE 4

	.section .debug_abbrev, "", @progbits
#ifdef ABBREVIATIONS
	/* Each unit has to get past all of these to find its own. */
	code = 10
	.rept 20000
	.uleb128 code
	.byte 0x34, 0, 0, 0
	code = code + 1
	.endr
#endif
	/* With children, stmt_list, low_pc and high_pc. */
	.byte UNIT_CODE, 0x11, 1, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0, 0
	.byte NAMESPACE_CODE, 0x39, 1, 0, 0
	.byte ARRAY_CODE, 0x01, 1, 0, 0
	/* With 60 flags, which take no room. */
	.byte LEAF_CODE, 0x34, 0
	.fill 60, 2, 0x193f
	.byte 0, 0, 0

	.macro unit
	.long 2f - 1f
1:	.short 4
	.long 0
	.byte 8, UNIT_CODE
	.long 0
	.quad entry - 256
	.long 512
#ifdef NESTING
	/* No entry says where its sibling is, so each level skips all the leaves again. */
	.fill 120, 1, NAMESPACE_CODE
	.byte ARRAY_CODE
	.fill 8000000, 1, LEAF_CODE
	.fill 121, 1, 0
#endif
	.byte 0
2:
	.endm

	.section .debug_info, "", @progbits
	unit
#ifdef ABBREVIATIONS
	.rept 20000
	unit
	.endr
#endif
#ifdef ZEROES
	/* For -gz: some KiB in the file. */
	.zero 40 << 20
#endif

	.section .debug_line, "", @progbits
	.long 2f - 1f
1:	.short 4
	.long 2f - 3f
3:	.byte 1, 1, 1, -5, 14, 1
	/* One long directory, and files in it. */
	.fill 4000, 1, 'd'
	.byte 0, 0
#ifdef PATHS
	.rept 200000
	.byte 'f', 0, 1, 0, 0
	.endr
#endif
	.byte 0
2:

	.section .note.GNU-stack, "", @progbits
