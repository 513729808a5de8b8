/* The bytes that a process has allocated, by the same sum that the reader makes at each hit. */
#pragma once

#include "runtime/ocaml/release.h"

/* Has the reader count the first domain's bytes from now, and not from its first hit. */
void ocaml_start_counting(struct runtime_process *process);
bool ocaml_read_allocated(struct runtime_process *process, uint64_t *bytes);
/*
 * Compiled code keeps the nursery's pointer in a register, so while a domain runs, what it has
 * allocated since its last call into the runtime is missing from that count.
 */
uint64_t ocaml_read_lag(struct runtime_process *process);
