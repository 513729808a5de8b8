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
 * The very file that is mapped, even if its name is gone or is another file's by now. No file
 * system is waited for, but as elf_cache__open() does. If NULL, errno is the file's error, or
 * EACCES where we may not read it, or EMFILE where descriptors have run out.
 */
struct elf_file *process__open_code(const struct process *process, struct elf_cache *files,
				    const struct mapped_code *code);
