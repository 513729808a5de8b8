/* A running process, held by its pidfd. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "target/elf_file.h"
#include "target/proc.h"
#include "util/error.h"

#define COMM_SIZE 16

struct process {
	int pid;
	int tid;     /* the thread that was last found alive: see for_live_thread() */
	int pidfd;   /* readable once the process has ended */
	int root_fd; /* its root directory, which outlives it; or -1 */
	clockid_t cpu_clock;
};

struct process_identity {
	int own_pid; /* as its own namespace numbers it */
	uid_t user;  /* that owns the files which it makes */
};

/* On failure the process is left as one that has ended, which is safe to use and to close. */
int process__open(struct process *process, int pid);
void process__close(struct process *process);

/* Says why a process that the user named cannot be traced, given process__open()'s result. */
int process__check(const struct process *process, int open_error, struct error *error);

bool process__has_ended(const struct process *process);
/* Whether it is known to have started after that time, and so has taken over another's PID. */
bool process__started_after(const struct process *process, uint64_t time_ns);
/* Of all its threads; 0 once it has ended. */
uint64_t process__cpu_ns(const struct process *process);
/* The CPU time of the children that it has waited for, and of theirs. */
uint64_t process__reaped_cpu_ns(const struct process *process);
/* In bytes; 0 once it has ended. */
uint64_t process__resident_size(const struct process *process);
/* Whether the file is its executable. */
bool process__runs(const struct process *process, const struct elf_file *file);
/* False, with all zeroes, once it has been reaped. */
bool process__identify(const struct process *process, struct process_identity *identity);
/* For what is copied from its memory: a sandbox with no file, which counts as its user's. */
struct sandbox *process__new_sandbox(const struct process *process, sandbox_setup *setup);
bool process__has_seccomp(const struct process *process);
/* In bytes. To pass it raises a signal that kills. */
uint64_t process__file_size_limit(const struct process *process);
void process__read_comm(const struct process *process, char comm[COMM_SIZE]);
void process__list_children(const struct process *process, pid_list *children);

/*
 * The kernel gives a process's memory, mappings and files only through a live thread, and any
 * thread may exit at any time, the first one too. This runs its body with one, and again with
 * another if that one has exited by the body's end. Break out where the result is plainly good.
 */
#define for_live_thread(thread, process)                                                           \
	for (int thread = (process)->tid, tries_ = 0; thread;                                      \
	     thread = process__next_thread(process, thread, tries_++))
/* A thread in place of `tid`, if that has exited; else 0. */
int process__next_thread(const struct process *process, int tid, int tries);
/* Points `tid` at a live thread. False if there is none. */
bool process__find_thread(struct process *process);
/* False from the moment that it begins to exit. */
bool process__has_live_thread(const struct process *process, int tid);
/* Gives one that has begun to exit a moment to let go of the memory. */
void process__await_thread_exit(const struct process *process, int tid);

/* All of it or nothing. It fails once the process has ended or called exec. */
bool process__read(const struct process *process, uint64_t address, void *buffer, size_t size);
