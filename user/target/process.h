/* A running process, seen through /proc. */
#pragma once

#include <stdbool.h>
#include <time.h>

#include "target/elf_file.h"
#include "util/error.h"
#include "util/vec.h"

#define COMM_SIZE 16

struct process {
	int pid;
	int tid;     /* a live thread: once the first has exited, its /proc entry is empty */
	int pidfd;   /* readable once the process has ended */
	int root_fd; /* its root directory, which outlives it; or -1 */
	clockid_t cpu_clock;
};

/* An executable mapping, as the kernel describes it. */
struct mapped_code {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode; /* 0 if no file is behind it */
	const char *path;
};

struct process_identity {
	int own_pid; /* as its own namespace numbers it */
	uid_t user;  /* that owns the files which it makes */
};

typedef VEC(int) pid_list;

/* All that are visible in our PID namespace. */
void list_processes(pid_list *pids);

/* All of /proc/TID/status; or "". The caller frees it. */
char *read_thread_status(int tid);
/* The last number on one of its lines, such as "TracerPid:"; -1 if there is none. */
long status_number(const char *status, const char *label);
long thread_status_number(int tid, const char *label);
/* The start of a file in /proc/TID; or "". Returns `text`. */
char *read_proc(int tid, const char *name, char *text, size_t size);
/* As ps shows it: R, S, Z. 0 once it is gone. */
char thread_state(int tid);
bool status_shows_shadow_stack(const char *status);
bool thread_has_shadow_stack(int tid);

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
bool process__has_seccomp(const struct process *process);
/* In bytes. To pass it raises a signal that kills. */
uint64_t process__file_size_limit(const struct process *process);
/* Points `tid` at a live thread. False if there is none. */
bool process__find_thread(struct process *process);
void process__read_comm(const struct process *process, char comm[COMM_SIZE]);
void process__list_threads(const struct process *process, pid_list *threads);
void process__list_children(const struct process *process, pid_list *children);

/* All of it or nothing. It fails once the process has ended or called exec. */
bool process__read(const struct process *process, uint64_t address, void *buffer, size_t size);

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
