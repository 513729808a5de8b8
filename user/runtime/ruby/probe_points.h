/* The places where gc_enter() and gc_exit() were inlined: Ruby runs nothing between the two. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "runtime/runtime.h"

/* `flags` is their offset in the object space. It adds no probe point unless it finds enough. */
bool ruby_find_pause_points(struct decoder *decoder, uint32_t flags, struct recognition *found);
