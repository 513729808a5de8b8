#include "target/arch.h"

#include <linux/audit.h>

#include "util/alloc.h"

const struct arch arch = {
	.elf_machine = EM_X86_64,
	.audit_arch = AUDIT_ARCH_X86_64,
	.can_inject = true,
};

/* The block ends, padded to its alignment, at the thread pointer. */
int64_t arch_tls_start(const Elf64_Phdr *tls)
{
	uint64_t padding = -(tls->p_vaddr + tls->p_memsz) & (MAX(tls->p_align, 1) - 1);

	return (int64_t)(0 - tls->p_memsz - padding);
}

uint64_t arch_code_address(uint64_t return_address)
{
	return return_address;
}

__asm__(".pushsection .text\n"
	".globl probed_emulated, probed_stepped\n"
	"probed_emulated: push %rbp\n pop %rbp\n ret\n"
	"probed_stepped: mov %rdi, %rax\n ret\n"
	".popsection");
