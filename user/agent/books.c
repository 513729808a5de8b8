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
	vec_for_each(tap, &account->taps)
		tap->meter = NULL;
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
		*account = (struct account){ .process = process, .until_ns = process->start_ns };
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

/* Most of a host's processes never have, and need no series. */
static bool has_allocated(const struct process_profile *process)
{
	vec_for_each(heap, &process->heaps) {
		if (fmax((*heap)->bytes, (*heap)->bytes_low) > 0)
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
	service->stopped_ns += stopped_ns;
	if (stopped_ns)
		crowding__widen(&service->crowding, process_profile__crowding(process));
	vec_for_each(runtime, &process->runtimes)
		process_profile__add_runtime(
			service->entry,
			(struct runtime_profile){ copier__string(copier, runtime->name),
						  copier__string(copier, runtime->version) });
}

static void carry_over(struct books *books, const struct process_profile *process, bool with_stacks,
		       bool is_last)
{
	struct account *account;

	if (!find_account(books, process) && !has_allocated(process))
		return;
	account = account_of(books, process);
	carry_times(books, account);
	for (size_t i = 0; i < process->heaps.count; i++) {
		if (i >= account->taps.count)
			vec_push(&account->taps, (struct tap){ .paid_ns = now_ns() });
		tap__count(&account->taps.items[i], books, account->service,
			   process->heaps.items[i]);
		if (with_stacks)
			tap__share_out(&account->taps.items[i], books, process->heaps.items[i],
				       is_last);
	}
}

void books__on_leave(struct books *books, const struct process_profile *process)
{
	struct account *account;

	carry_over(books, process, true, true);
	account = find_account(books, process);
	if (!account)
		return;
	leave_service(account);
	hashmap__remove(&books->accounts, (uintptr_t)process);
	account__free(account);
}

void books__on_rename(struct books *books, const struct process_profile *process)
{
	carry_over(books, process, true, true);
}

void books__settle(struct books *books)
{
	vec_for_each(process, &books->copier.from->processes)
		carry_over(books, *process, true, true);
}

void books__update(struct books *books, bool with_stacks)
{
	uint64_t unpruned_ns = now_ns() - books->pruned_ns;

	vec_for_each(process, &books->copier.from->processes)
		carry_over(books, *process, with_stacks, false);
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
