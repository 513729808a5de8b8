/* Makes a struct reader_image named NAME of the file at PATH. */
	.section .rodata
	.balign 8
	.global NAME
	.type NAME, %object
NAME:
	.quad 2f - 1f
1:	.incbin PATH
2:
	.size NAME, . - NAME

	.section .note.GNU-stack, "", %progbits
