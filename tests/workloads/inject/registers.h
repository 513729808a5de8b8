#pragma once

#include <stdint.h>

/* Spins with known values in its registers, flags, red zone, errno and signal mask, or fails. */
void spin_and_check(uint64_t seed, uint64_t turns);
