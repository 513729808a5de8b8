/*
 * Functions whose instructions are awkward to probe. Each takes a size and a word that holds 0, and
 * returns the size plus 1 unless a probe has done it harm.
 */
	.arch armv8.3-a

	.macro function name
	.globl \name
	.type \name, %function
\name:
	.cfi_startproc
	.endm

	.macro end name
	.cfi_endproc
	.size \name, . - \name
	.endm

	.text
	.balign 4

function landing_pad
	bti c
	cbz x1, 1f
	add x0, x0, #1
1:	ret
end landing_pad

/* The kernel refuses retaa. */
function signed_return
	paciasp
	.cfi_negate_ra_state
	add x0, x0, #1
	retaa
end signed_return

/* Its constant reads as a ret. */
function literal_pool
	bti c
	ldr w2, 1f
	movz w3, #0xd65f, lsl #16
	movk w3, #0x03c0
	cmp w2, w3
	cinc x0, x0, eq
	ret
1:	.word 0xd65f03c0
end literal_pool

function to_literal_first
	bti c
	b literal_first
end to_literal_first

function literal_first
	ldr x2, 1f
	add x0, x0, x2
	ret
	.balign 8
1:	.quad 1
end literal_first

function to_exclusive_first
	bti c
	b exclusive_first
end to_exclusive_first

function exclusive_first
	ldxr x2, [x1]
	stxr w3, x2, [x1]
	cbnz w3, exclusive_first
	add x0, x0, #1
	ret
end exclusive_first

	.data
	.space 65536

	/* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0

	.section .note.GNU-stack, "", %progbits
