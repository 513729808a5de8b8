/*
 * What the ELF files of users other than root may cost together. Each table has a limit of its own,
 * but a sparse file is free to make, and a process can map thousands.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ELF_BUDGET_OF_USER (UINT64_C(512) << 20)
#define ELF_BUDGET_OF_ALL (UINT64_C(1) << 30)

struct elf_budget;

/* It is counted by reference, since files may outlive their cache. */
struct elf_budget *elf_budget__new(void);
struct elf_budget *elf_budget__get(struct elf_budget *budget);
void elf_budget__put(struct elf_budget *budget);

/* The larger of the shares that are spent: of that owner's, and of all. From 1 on, none is left. */
double elf_budget__spent(struct elf_budget *budget, uid_t owner);
/* A negative amount gives it back. */
void elf_budget__charge(struct elf_budget *budget, uid_t owner, int64_t bytes);
