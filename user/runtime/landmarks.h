/* Knowing code that has no symbol by the data that it refers to. */
#pragma once

#include "target/decoder.h"

/* The fixed address that the instruction reads, writes or loads into a register; or 0. */
uint64_t fixed_address_of(const cs_insn *insn);
/* Whether the instruction there loads the address of a string that starts with the text. */
bool loads_text(struct decoder *decoder, uint64_t address, const char *text);
