#include "sandbox/confine.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/alloc.h"

/* Distributions give it to no account. As nobody, it could be signalled by nobody's processes. */
#define UNUSED_ID 65533

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

/* Of an argument, this loads the lower half. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define ALLOW(name) SKIP_UNLESS(BPF_JEQ, SYS_##name, 1), RETURN(SECCOMP_RET_ALLOW)
/* Not a kill: libraries try calls that they can do without, and each version other ones. */
#define REFUSE RETURN(SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_BITS(argument, bits) LOAD(args[argument]), SKIP_UNLESS(BPF_JSET, bits, 1), REFUSE

static const struct sock_filter filter[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
	RETURN(SECCOMP_RET_KILL_PROCESS),
	LOAD(nr),
	ALLOW(recvmsg),
	ALLOW(sendmsg),
	ALLOW(pread64),
	ALLOW(lseek),
	ALLOW(fstat),
	ALLOW(close),
	ALLOW(brk),
	ALLOW(munmap),
	ALLOW(mremap),
	ALLOW(futex),
	ALLOW(sysinfo), /* qsort() */
	ALLOW(exit_group),
	/* No new code, and no memory that the limit does not count. */
	SKIP_UNLESS(BPF_JEQ, SYS_mmap, 7),
	REFUSE_BITS(2, PROT_EXEC),
	REFUSE_BITS(3, MAP_SHARED | MAP_GROWSDOWN | MAP_HUGETLB | MAP_LOCKED),
	RETURN(SECCOMP_RET_ALLOW),
	/* Only its own. */
	SKIP_UNLESS(BPF_JEQ, SYS_prlimit64, 4),
	REFUSE_BITS(0, ~0U),
	RETURN(SECCOMP_RET_ALLOW),
	REFUSE,
};

/* The agent's unit may not change its user, and has one that is not root to begin with. */
static bool drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	setgroups(0, NULL);
	(void)!setresgid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
	(void)!setresuid(UNUSED_ID, UNUSED_ID, UNUSED_ID);
	return !syscall(SYS_capset, &header, none);
}

bool confine(void)
{
	struct sock_fprog program = { ARRAY_SIZE(filter), (struct sock_filter *)filter };
	pid_t parent = getppid();

	/* A change of user would undo the next two. */
	return drop_privileges() && !prctl(PR_SET_DUMPABLE, 0) &&
	       !prctl(PR_SET_PDEATHSIG, SIGKILL) && getppid() == parent &&
	       !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}
