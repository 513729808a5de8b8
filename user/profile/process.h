/*
 * Entries for processes, apart from any profile's list of them: for folding processes by program,
 * merging profiles, and reading recordings. The tracer needs only profile.h.
 */
#pragma once

#include "profile/copier.h"

/* An entry that stands for no process yet, for others to be absorbed into. */
struct process_profile *process_profile__new(uint32_t comm);
void process_profile__free(struct process_profile *process);

/* These find the entry or add it. Past a limit, further names share STRING_OVERFLOW. */
struct heap_profile *process_profile__heap(struct process_profile *process, uint32_t runtime);
struct pause_profile *process_profile__kind(struct process_profile *process, uint32_t runtime,
					    uint32_t kind, bool is_gc);
void process_profile__add_runtime(struct process_profile *process, struct runtime_profile runtime);
void process_profile__remove_heap(struct process_profile *process, size_t index);
/* The timeline must hold none of its pauses. */
void process_profile__remove_kind(struct process_profile *process, size_t index);
/* Leaves each kind as if none of its pauses had been added. */
void process_profile__forget_pauses(struct process_profile *process);
struct pause_record pause__record(const struct pause *pause, struct pause_profile *kind);
/* Lists the pause if it is among the longest. */
void process_profile__rank_pause(struct process_profile *process,
				 const struct pause_record *record);

/* The entry into which a program's processes are folded, once too many have retired. */
struct process_profile *profile__program(struct profile *profile, uint32_t comm);

/*
 * In merge.c: adds all that is known of a process of the copier's source. A total that either does
 * not know is not known after. A census is kept only if the copier has a profile to copy into, and
 * only while the entry stands for one process.
 */
void process_profile__absorb(struct process_profile *into, const struct process_profile *from,
			     struct copier *copier);
/* The same, to a new entry of the copier's other profile. */
struct process_profile *process_profile__copy(const struct process_profile *from,
					      struct copier *copier);
/* The same pause, as one of `into`, which has absorbed its process. */
struct pause_record pause_record__copy(const struct pause_record *record,
				       struct process_profile *into, struct copier *copier);
