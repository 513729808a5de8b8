#include "registers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "../workload.h"

struct machine {
	uint64_t vectors[16][4];
	uint64_t red_zone[16];
	uint64_t general[6];
};

#define EACH_VECTOR(line) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" line "\n.endr\n"
#define EACH_GENERAL(line) ".irp n,8,9,10,11\n" line "\n.endr\n"

/* A leaf, so that the red zone is its own. Returns the carry flag, which `dec` leaves alone. */
bool spin(const struct machine *before, struct machine *after, uint64_t turns);
/* clang-format off */
__asm__(".text\n.type spin, @function\nspin:\n.cfi_startproc\n"
	EACH_VECTOR("vmovdqu \\n*32(%rdi), %ymm\\n; mov 512+\\n*8(%rdi), %rax; mov %rax, \\n*8-128(%rsp)")
	EACH_GENERAL("mov 640+(\\n-8)*8(%rdi), %r\\n")
	"mov 672(%rdi), %rax; mov 680(%rdi), %rcx; stc\n"
	"1: dec %rdx; jnz 1b\n"
	"mov %rax, 672(%rsi); mov %rcx, 680(%rsi)\n"
	EACH_GENERAL("mov %r\\n, 640+(\\n-8)*8(%rsi)")
	EACH_VECTOR("vmovdqu %ymm\\n, \\n*32(%rsi); mov \\n*8-128(%rsp), %rax; mov %rax, 512+\\n*8(%rsi)")
	"setc %al; vzeroupper; ret\n"
	".cfi_endproc\n.size spin, . - spin\n");
/* clang-format on */

void spin_and_check(uint64_t seed, uint64_t turns)
{
	sigset_t mask_before = { 0 }, mask_after = { 0 };
	struct machine before = { 0 }, after = { 0 };
	int number = (int)(seed % 100) + 1;

	for (size_t i = 0; i < sizeof(before); i++)
		((uint8_t *)&before)[i] = (uint8_t)next_random(&seed);
	pthread_sigmask(SIG_BLOCK, NULL, &mask_before);
	errno = number;
	if (!spin(&before, &after, turns) || memcmp(&before, &after, sizeof(before)) != 0)
		fail("a register or the red zone has changed");
	if (errno != number)
		fail("errno has changed");
	pthread_sigmask(SIG_BLOCK, NULL, &mask_after);
	if (memcmp(&mask_before, &mask_after, sizeof(uint64_t)) != 0)
		fail("the signal mask has changed");
}
