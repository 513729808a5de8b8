/*
 * What gctrace probes in itself. Neither can start with a landing pad, so this file must not carry
 * the note that turns branch target identification on.
 */
	.text
	.balign 4
	.globl probed_emulated, probed_stepped
probed_emulated:
	adr x0, .
	ret
probed_stepped:
	mov x0, x1
	ret

	.section .note.GNU-stack, "", %progbits
