/* The accounts of running processes. */
#include "agent/books.h"

#include <math.h>

#include "profile/sites.h"

#define KIB ((size_t)1 << 10)
#define PRUNE_EVERY_NS NS_PER_HOUR
#define CROWDED_PRUNE_EVERY_NS (600 * NS_PER_S)

/* With the limits in meter.c, a profile stays below what Pyroscope accepts. */
static const struct profile_limits book_limits = {
	.string_bytes = 1024 * KIB,
	.frames = 24 * KIB,
	.stacks = 320 * KIB,
	.sites = 16 * KIB, /* of pauses */
};

void books__init(struct books *books, const struct book_options *options,
		 const struct profile *traced)
{
	*books = (struct books){ .options = *options,
				 .profile = profile__new_with(&book_limits),
				 .pruned_ns = now_ns() };
	books->copier = (struct copier){ .from = traced, .into = books->profile };
}

static void account__free(struct account *account)
{
	vec_for_each(tap, &account->taps)
		site_table__clear(&tap->seen);
	vec_free(&account->taps);
	free(account);
}

void books__clear(struct books *books)
{
	hashmap_for_each(entry, &books->accounts)
		account__free(entry->pointer);
	hashmap__clear(&books->accounts);
	vec_for_each(service, &books->services)
		service__free(*service);
	vec_free(&books->services);
	copier__clear(&books->copier);
	profile__free(books->profile);
}

static void leave_service(struct account *account)
{
	if (account->service && !--account->service->running)
		account->service->entry->end_ns = now_ns();
}

static void join_service(struct books *books, struct account *account)
{
	struct service *service = books__service_for(books, account->process);

	leave_service(account);
	account->service = service;
	account->comm = copier__string(&books->copier, account->process->comm);
	service->running++;
	service->entry->instances++;
	service->entry->end_ns = 0;
	vec_for_each(tap, &account->taps) {
		tap->meter = NULL;
		tap->owed = (struct weight){ 0 };
	}
}

static struct account *find_account(const struct books *books,
				    const struct process_profile *process)
{
	return hashmap__pointer(&books->accounts, (uintptr_t)process);
}

/* A process that renames itself goes on in another service. */
static struct account *account_of(struct books *books, const struct process_profile *process)
{
	struct account *account = find_account(books, process);

	if (!account) {
		account = xmalloc(sizeof(*account));
		*account = (struct account){ .process = process,
					     .joined_ns = process->start_ns,
					     .until_ns = process->start_ns };
		hashmap__insert(&books->accounts, (uintptr_t)process)->pointer = account;
	}
	if (!account->service || account->comm != copier__string(&books->copier, process->comm))
		join_service(books, account);
	return account;
}

void books__on_pause(struct books *books, const struct pause_report *report)
{
	service__add_pause(account_of(books, report->process)->service, books, report);
}

/* The CPU clock of a process that has ended cannot be read a last time. */
static bool may_have_run(const struct process_profile *process, uint64_t since_cpu_ns)
{
	return process->cpu_ns > since_cpu_ns || process->end_ns;
}

/* Most of a host's processes never have, and need no series. */
static bool has_allocated(const struct process_profile *process)
{
	vec_for_each(heap, &process->heaps) {
		if ((*heap)->bytes > 0 || (isnan((*heap)->bytes) && may_have_run(process, 0)))
			return true;
	}
	return false;
}

static uint64_t growth(uint64_t *before, uint64_t now)
{
	uint64_t more = now - MIN(*before, now);

	*before += more;
	return more;
}

static void carry_times(struct books *books, struct account *account)
{
	const struct process_profile *process = account->process;
	struct service *service = account->service;
	struct copier *copier = &books->copier;
	uint64_t stopped_ns = growth(&account->stopped_ns, process->stopped_ns);

	service->entry->traced_ns += growth(&account->until_ns, process->end_ns ?: now_ns());
	service->entry->cpu_ns += growth(&account->cpu_ns, process->cpu_ns);
	service->entry->late_ns += growth(&account->late_ns, process->late_ns);
	service->entry->has_unseen_pauses |= process->has_unseen_pauses;
	service->stopped_ns += stopped_ns;
	if (stopped_ns)
		crowding__widen(&service->crowding, process_profile__crowding(process));
	vec_for_each(runtime, &process->runtimes)
		process_profile__add_runtime(
			service->entry,
			(struct runtime_profile){ copier__string(copier, runtime->name),
						  copier__string(copier, runtime->version) });
}

static struct allocator *allocator_of(struct books *books, const struct account *account,
				      size_t tap)
{
	const struct heap_profile *heap = account->process->heaps.items[tap];
	struct allocator *allocator =
		service__allocator(account->service, copier__string(&books->copier, heap->runtime));

	if (heap->leaves_out)
		allocator->leaves_out = copier__string(&books->copier, heap->leaves_out);
	return allocator;
}

/* NULL if it has nothing to account for. */
static struct account *carry_over(struct books *books, const struct process_profile *process,
				  bool with_stacks, bool is_last)
{
	struct account *account;
	bool has_run;

	if (!find_account(books, process) && !has_allocated(process) && !process->has_unseen_pauses)
		return NULL;
	account = account_of(books, process);
	has_run = may_have_run(process, account->cpu_ns);
	carry_times(books, account);
	for (size_t i = 0; i < process->heaps.count; i++) {
		struct tap *tap;

		if (i >= account->taps.count)
			vec_push(&account->taps, (struct tap){ .paid_ns = now_ns() });
		tap = &account->taps.items[i];
		tap__count(tap, books, account->service, process->heaps.items[i], has_run);
		if (with_stacks)
			tap__share_out(tap, books, account->service, process->heaps.items[i],
				       is_last);
	}
	return account;
}

/* All that it has done so far stays with its present service. */
static struct account *close_period(struct books *books, const struct process_profile *process)
{
	struct account *account = carry_over(books, process, true, true);

	if (!account)
		return NULL;
	account__add_totals(account, &books->copier, account->service->departed, false);
	account->joined_ns = account->until_ns;
	for (size_t i = 0; i < account->taps.count; i++) {
		struct tap *tap = &account->taps.items[i];

		tap->at_joining = tap->last;
		allocator__take_over_gaps(allocator_of(books, account, i), tap);
	}
	return account;
}

void books__on_leave(struct books *books, const struct process_profile *process)
{
	struct account *account = close_period(books, process);

	if (!account)
		return;
	leave_service(account);
	hashmap__remove(&books->accounts, (uintptr_t)process);
	account__free(account);
}

void books__on_rename(struct books *books, const struct process_profile *process)
{
	close_period(books, process);
}

void books__settle(struct books *books)
{
	vec_for_each(process, &books->copier.from->processes)
		carry_over(books, *process, true, true);
}

static void update_absences(struct books *books)
{
	vec_for_each(service, &books->services) {
		(*service)->misses_pauses = false;
		vec_for_each(allocator, &(*service)->allocators)
			allocator__begin_update(allocator);
	}
	hashmap_for_each(entry, &books->accounts) {
		const struct account *account = entry->pointer;

		account->service->misses_pauses |= account->process->has_unseen_pauses;
		for (size_t i = 0; i < account->taps.count; i++)
			allocator__add_running(allocator_of(books, account, i),
					       &account->taps.items[i],
					       account->process->heaps.items[i]);
	}
}

void books__update(struct books *books, bool with_stacks)
{
	uint64_t unpruned_ns = now_ns() - books->pruned_ns;

	vec_for_each(process, &books->copier.from->processes)
		carry_over(books, *process, with_stacks, false);
	update_absences(books);
	books__drop_expired(books);
	if (with_stacks && unpruned_ns > (books__fullness(books) > CROWDED ? CROWDED_PRUNE_EVERY_NS
									   : PRUNE_EVERY_NS))
		books__prune(books);
}

void books__on_renewal(struct books *books)
{
	copier__clear(&books->copier);
	hashmap_for_each(entry, &books->accounts) {
		struct account *account = entry->pointer;

		vec_for_each(tap, &account->taps)
			site_table__clear(&tap->seen);
	}
}
