/*
 * What gctrace copies into a target: the library, and the stub that a borrowed thread runs. The stub
 * starts with a struct stub_frame on top of the stack, and needs nothing more of gctrace. It leaves
 * without sigreturn, which would make the kernel forget how much of a timed sleep is left.
 */
#include <sys/syscall.h>

#include "inject/stub.h"

#define SIG_SETMASK 2
#define MFD_CLOEXEC 1
#define FUTEX_WAIT_PRIVATE 128
#define ENOSPC 28
#define READ_WRITE 3
#define READ_EXECUTE 5
#define PRIVATE_FIXED 0x12
#define PRIVATE_ANONYMOUS_NORESERVE 0x4022

.macro	system number
	mov	$\number, %eax
	syscall
.endm

.macro	set_signal_mask place
	mov	$SIG_SETMASK, %edi
	lea	\place(%rsp), %rsi
	xor	%edx, %edx
	mov	$8, %r10d
	system	SYS_rt_sigprocmask
.endm

.macro	vector_state instruction
	mov	$VECTOR_STATE_MASK, %eax
	xor	%edx, %edx
	\instruction (%rsp)
.endm

	.section .rodata
	.globl	stub_code, stub_code_end, library_image, library_image_end

	.balign	8
stub_code:
	set_signal_mask STUB_ALL_SIGNALS
	vector_state xsave64
	cld
	mov	STUB_BASE(%rsp), %rbx
	test	%rbx, %rbx
	jnz	.Lenter

	/* A file is what a probe can be set on. This one needs no file system. */
	lea	STUB_NAME(%rsp), %rdi
	mov	$MFD_CLOEXEC, %esi
	system	SYS_memfd_create
	mov	%rax, %rbx
	test	%rax, %rax
	js	.Lfail
	mov	%eax, %ebp

	mov	%ebp, %edi
	mov	STUB_IMAGE(%rsp), %rsi
	mov	STUB_IMAGE_SIZE(%rsp), %rdx
	system	SYS_write
	mov	$-ENOSPC, %rbx
	cmp	%rax, %rdx
	jne	.Lclose

	xor	%edi, %edi
	mov	STUB_WHOLE_SIZE(%rsp), %rsi
	mov	$READ_WRITE, %edx
	mov	$PRIVATE_ANONYMOUS_NORESERVE, %r10d
	or	$-1, %r8
	xor	%r9d, %r9d
	system	SYS_mmap
	mov	%rax, %rbx
	test	%rax, %rax
	js	.Lclose

	/* Its code comes last, so that whoever finds that finds all of it. */
	mov	STUB_CODE_SIZE(%rsp), %r9
	lea	(%rbx,%r9), %rdi
	mov	STUB_DATA_SIZE(%rsp), %rsi
	mov	$PRIVATE_FIXED, %r10d
	mov	%ebp, %r8d
	system	SYS_mmap
	test	%rax, %rax
	js	.Lunmap
	mov	%rbx, %rdi
	mov	%r9, %rsi
	mov	$READ_EXECUTE, %edx
	xor	%r9d, %r9d
	system	SYS_mmap
	test	%rax, %rax
	jns	.Lclose

.Lunmap:
	mov	%rbx, %rdi
	mov	%rax, %rbx
	mov	STUB_WHOLE_SIZE(%rsp), %rsi
	system	SYS_munmap
.Lclose:
	mov	%ebp, %edi
	system	SYS_close
	test	%rbx, %rbx
	jns	.Lenter
.Lfail:
	mov	%rbx, STUB_FAILURE(%rsp)
	lea	STUB_ALL_SIGNALS(%rsp), %rdi
	mov	$FUTEX_WAIT_PRIVATE, %esi
	mov	(%rdi), %edx
	lea	STUB_LINGER(%rsp), %r10
	system	SYS_futex
	jmp	.Lleave

.Lenter:
	add	STUB_ENTRY(%rsp), %rbx
	lea	STUB_REQUEST(%rsp), %rdi
	call	*%rbx
.Lleave:
	vector_state xrstor64
	set_signal_mask STUB_SIGNAL_MASK
	mov	STUB_RESUME(%rsp), %rsp
.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
	pop	%\register
.endr
	popfq
	ret	$RED_ZONE
	.balign	8
stub_code_end:

	.balign	8
library_image:
	.incbin	"injected.elf"
library_image_end:

	.section .note.GNU-stack, "", @progbits
