/* A process's executable mappings, and the files behind them. */
#pragma once

#include "target/process.h"

/* As the kernel describes it. */
struct mapped_code {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode; /* 0 if no file is behind it */
	const char *path;
};

int process__for_each_code(const struct process *process,
			   void (*visit)(void *context, const struct mapped_code *code),
			   void *context);
/*
 * The very file that is mapped, even if its name is gone or is another file's by now. If NULL,
 * errno is EACCES where we may not read it, EMFILE where descriptors have run out, and EDQUOT
 * where its owner's budget has.
 */
struct elf_file *process__open_code(const struct process *process, struct elf_cache *files,
				    const struct mapped_code *code);
