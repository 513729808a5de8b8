/*
 * The injected library is mapped by three system calls and no dynamic linker: code, data, and zeroes.
 * So addresses equal offsets in the file, and there are no relocations.
 */
ENTRY(gctrace_enter)

PHDRS {
	code PT_LOAD FILEHDR PHDRS FLAGS(5);
	data PT_LOAD FLAGS(6);
	unwind PT_GNU_EH_FRAME;
}

SECTIONS {
	. = SIZEOF_HEADERS;
	.text : { *(.text .text.*) } :code
	.detours : { *(.detours) }
	.rodata : { *(.rodata .rodata.*) }
	.stapsdt.base : { *(.stapsdt.base) }
	.eh_frame_hdr : { *(.eh_frame_hdr) } :code :unwind
	.eh_frame : { *(.eh_frame) } :code

	. = ALIGN(4096);
	.probes : { *(.probes) } :data
	.bss : ALIGN(4096) { *(.bss .bss.* COMMON) } :data

	.pointers : { *(.data .data.* .rela.*) }
	ASSERT(SIZEOF(.pointers) == 0, "initialized data may hold pointers, which nothing relocates")
	/DISCARD/ : { *(.note.gnu.* .note.GNU-stack .comment .dyn* .hash .gnu.hash .got.plt) }
}
