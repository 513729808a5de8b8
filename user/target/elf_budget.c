#include "target/elf_budget.h"

#include <pthread.h>
#include <stdatomic.h>

#include "util/alloc.h"
#include "util/hashmap.h"

struct elf_budget {
	atomic_size_t references;
	pthread_mutex_t lock;
	uint64_t total;
	struct hashmap by_owner;
};

struct elf_budget *elf_budget__new(void)
{
	struct elf_budget *budget = xcalloc(1, sizeof(*budget));

	pthread_mutex_init(&budget->lock, NULL);
	return elf_budget__get(budget);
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
	pthread_mutex_destroy(&budget->lock);
	free(budget);
}

double elf_budget__spent(struct elf_budget *budget, uid_t owner)
{
	const struct hashmap_entry *own;
	double spent;

	pthread_mutex_lock(&budget->lock);
	own = hashmap__find(&budget->by_owner, owner);
	spent = MAX((double)budget->total / ELF_BUDGET_OF_ALL,
		    own ? (double)own->value / ELF_BUDGET_OF_USER : 0);
	pthread_mutex_unlock(&budget->lock);
	return owner ? spent : 0;
}

void elf_budget__charge(struct elf_budget *budget, uid_t owner, int64_t bytes)
{
	if (!owner)
		return;
	pthread_mutex_lock(&budget->lock);
	budget->total += bytes;
	if (!(hashmap__insert(&budget->by_owner, owner)->value += bytes))
		hashmap__remove(&budget->by_owner, owner);
	pthread_mutex_unlock(&budget->lock);
}
