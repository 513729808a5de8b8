/*
 * Reads files in the background, each on a thread that only waits for its parser. Only a few of one
 * owner's or one file system's are read at once, so that neither holds up the others.
 */
#pragma once

#include "target/elf_file.h"

struct elf_queue;

struct elf_queue *elf_queue__new(elf_preparer *prepare, void *context);
/* Files that are not settled by then fail. */
void elf_queue__free(struct elf_queue *queue);
/* Takes a reference of its own. */
void elf_queue__add(struct elf_queue *queue, struct elf_file *file);
/* An eventfd, which counts the files that have settled. */
int elf_queue__fd(const struct elf_queue *queue);
/* Whether a file is being read, other than one that has stalled. */
bool elf_queue__is_busy(struct elf_queue *queue);
