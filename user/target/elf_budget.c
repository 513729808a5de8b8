#include "target/elf_budget.h"

#include "util/alloc.h"
#include "util/hashmap.h"

struct elf_budget {
	size_t references;
	uint64_t total;
	struct hashmap by_owner;
};

struct elf_budget *elf_budget__new(void)
{
	return elf_budget__get(xcalloc(1, sizeof(struct elf_budget)));
}

struct elf_budget *elf_budget__get(struct elf_budget *budget)
{
	budget->references++;
	return budget;
}

void elf_budget__put(struct elf_budget *budget)
{
	if (--budget->references)
		return;
	hashmap__clear(&budget->by_owner);
	free(budget);
}

double elf_budget__spent(const struct elf_budget *budget, uid_t owner)
{
	const struct hashmap_entry *own = hashmap__find(&budget->by_owner, owner);

	if (!owner)
		return 0;
	return MAX((double)budget->total / ELF_BUDGET_OF_ALL,
		   own ? (double)own->value / ELF_BUDGET_OF_USER : 0);
}

void elf_budget__charge(struct elf_budget *budget, uid_t owner, int64_t bytes)
{
	if (!owner)
		return;
	budget->total += bytes;
	if (!(hashmap__insert(&budget->by_owner, owner)->value += bytes))
		hashmap__remove(&budget->by_owner, owner);
}
