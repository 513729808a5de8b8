/* __u64 and its like, for the headers that the BPF programs share with user space. */
#pragma once

#ifdef __bpf__
#include "vmlinux.h"
#else
#include <linux/types.h>
#endif
