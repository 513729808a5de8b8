/* Reading /proc, by a number that may since have become another's. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "util/error.h"
#include "util/vec.h"

typedef VEC(int) pid_list;

/* All that are visible in our PID namespace. */
void list_processes(pid_list *pids);
void list_threads(int pid, pid_list *threads);

/* The path is relative to /proc. */
PRINTF_LIKE(2, 3) int open_proc(int flags, const char *format, ...);
/* Takes open_proc()'s result; NULL if that failed. */
FILE *open_proc_stream(int fd);

/* All of /proc/TID/status; or "". The caller frees it. */
char *read_thread_status(int tid);
/* The last number on one of its lines, such as "TracerPid:"; -1 if there is none. */
long status_number(const char *status, const char *label);
long thread_status_number(int tid, const char *label);
/* The start of a file in /proc/TID; or "". Returns `text`. */
char *read_proc(int tid, const char *name, char *text, size_t size);
/* As ps shows it: R, S, Z. 0 once it is gone. */
char thread_state(int tid);
/* Whether it has few threads, and each waits in a system call or has exited. */
bool process_is_asleep(int pid);
bool status_shows_shadow_stack(const char *status);
bool thread_has_shadow_stack(int tid);
