/* Node's --use-largepages, which copies its code to anonymous memory as it starts. */
#pragma once

#include "runtime/runtime.h"

const char *node_option_that_moves_code(const struct runtime_process *process);
