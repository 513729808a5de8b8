/*
 * Where in a function a probe can go. A breakpoint in the middle of an instruction would corrupt
 * the target, so every address here comes from decoding forwards from the function's start.
 * Only function_exits__find() and code_find_exits() may be called outside the file's parser.
 */
#pragma once

#include "gctrace/registers.h"
#include "target/elf_file.h"
#include "util/vec.h"

struct code_location {
	uint64_t address;
	bool stepped; /* the kernel must single-step it, at 5 to 50 times the cost */
	bool barred;  /* the kernel would refuse a probe there, or the target would never get past
			 one */
};

/* A place that each call of a function passes exactly once, before it has done anything. */
struct entry_location {
	struct code_location location;
	int frame_size;			/* how far the stack pointer has moved by then */
	uint8_t holder[REGISTER_COUNT]; /* which register now has each wanted register's value */
	uint64_t echo;			/* a place just after it, whose trap costs the same; or 0 */
};

typedef VEC(struct code_location) code_locations;

/* One that ends at 0 is empty. */
static inline void range__widen(struct address_range *range, uint64_t start, uint64_t end)
{
	range->start = range->end ? MIN(range->start, start) : start;
	range->end = MAX(range->end, end);
}

/*
 * `wanted` has a bit for each DWARF register that the probe reads. Falls back on the entry
 * itself.
 */
void code_find_entry(struct elf_file *file, uint64_t function, register_set wanted,
		     struct entry_location *entry);

/* False unless decoding its function shows that an instruction starts at the address. */
bool code_location_at(struct elf_file *file, uint64_t address, struct code_location *location);
/* The same, in a function whose bounds come from a runtime's own table. */
bool code_location_within(struct elf_file *file, struct address_range function, uint64_t address,
			  struct code_location *location);

/* How a function ends, with the parts of it that lie elsewhere and the functions that it jumps to.
 */
struct function_exits {
	code_locations returns;
	code_locations fills; /* jumps to memset, which will return its first argument */
	code_locations jumps; /* to other code that is not followed */
	VEC(char *) imports;  /* the names of such code, where it is another file's */
	bool escapes;	      /* by one of those jumps, or by a branch */
};

/*
 * Unless `is_exhaustive`, a helper with many callers is not followed, since its returns would trap
 * all the time. False, with no exits, if the function cannot be decoded with certainty.
 */
bool function_exits__find(struct function_exits *exits, struct elf_file *file, uint64_t function,
			  bool is_exhaustive);
void function_exits__clear(struct function_exits *exits);

enum exits {
	EXITS_ALL,	 /* it can only leave by these returns */
	EXITS_SOME_JUMP, /* some are jumps to code that cannot be followed, and come early */
	EXITS_UNKNOWN,	 /* it cannot be decoded, or one cannot be probed; none were added */
};

/* Appends the returns of a function and of the functions that it ends by jumping to. */
enum exits code_find_exits(struct elf_file *file, uint64_t function, code_locations *exits);

/*
 * The instructions that the file's direct calls of a function return to. False, with none, if it is
 * jumped to, or if one of them is also reached by another way, which may be a hot one.
 */
bool code_find_return_locations(struct elf_file *file, uint64_t function,
				code_locations *locations);
/* Spans the function, the file's functions that it calls, and those that they call. */
struct address_range code_span_of_calls(struct elf_file *file, uint64_t function);

/*
 * Where the kernel would have to step over a function's entry or its returns, these find emulated
 * instructions that are passed at the same moment. `probe points` must be empty, and stays so on
 * failure.
 */

/* The branches that it takes last. One call may pass several. */
bool code_find_last_branches(struct elf_file *file, uint64_t function, code_locations *locations);
/* The direct calls of it from nearby code, or places just after them that others may pass too. */
bool code_find_callers(struct elf_file *file, uint64_t function, bool after,
		       code_locations *locations);
bool code_has_many_callers(struct elf_file *file, uint64_t function);
