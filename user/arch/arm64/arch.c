#include "target/arch.h"

#include <linux/audit.h>

#include "util/alloc.h"

#define THREAD_CONTROL_BLOCK_SIZE 16

const struct arch arch = {
	.elf_machine = EM_AARCH64,
	.audit_arch = AUDIT_ARCH_AARCH64,
	.steps_over_nop = true,
};

/* The block follows the thread control block, at which the thread pointer points. */
int64_t arch_tls_start(const Elf64_Phdr *tls)
{
	uint64_t padding = (tls->p_vaddr - THREAD_CONTROL_BLOCK_SIZE) & (MAX(tls->p_align, 1) - 1);

	return (int64_t)(THREAD_CONTROL_BLOCK_SIZE + padding);
}

/* xpaclri knows how wide this machine's addresses are, and is a nop where nothing can sign them. */
uint64_t arch_code_address(uint64_t return_address)
{
	register uint64_t link __asm__("x30") = return_address;

	__asm__("hint #7" : "+r"(link));
	return link;
}
