/* A process's memory, in pages, as its last thread left it: /proc forgets that at once. */
#pragma once

struct final_footprint {
	__u64 mapped; /* 0 until a thread has ended */
	__s64 anonymous;
	__s64 shared;
	__u64 main_stack;
	__s64 most_threads; /* as any of them ended */
};
